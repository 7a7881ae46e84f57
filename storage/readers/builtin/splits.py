"""The random splits that Cai et al. published with the Yale and ORL faces."""

import io
import zipfile

import numpy as np
from numpy.typing import NDArray

from patchyard.storage.readers.builtin.catalogue import find_builtin
from patchyard.storage.readers.builtin.fetching import fetch_builtin
from patchyard.studies.errors import InputError
from patchyard.studies.fields import BUILTIN

SPLITS = 50


def published_splits(images_source: str, shots: int) -> NDArray[np.int64]:
    """(50, training images): the rows of each split's training images, from 0."""
    if not images_source.startswith(BUILTIN) or find_builtin(images_source).kind != "cai":
        raise InputError(
            f"{images_source} has no published splits; only builtin:yale-64, builtin:yale-32 and "
            'builtin:orl-64 have. Set "splits" to a number.'
        )
    archives = fetch_builtin(images_source, f"/{shots}Train.zip")
    if not archives:
        raise InputError(
            f"{images_source} has published splits for 2 to 8 shots, not for {shots}. "
            'Change "shots", or set "splits" to a number.'
        )
    from scipy.io import loadmat

    with zipfile.ZipFile(archives[0]) as archive:
        members = {name.rpartition("/")[2]: name for name in archive.namelist()}
        contents = [archive.read(members[f"{split + 1}.mat"]) for split in range(SPLITS)]
    rows = [loadmat(io.BytesIO(content))["trainIdx"].ravel() for content in contents]
    return np.array(rows, np.int64) - 1
