"""The pictures of a folder or a glob."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from patchyard.storage.files import limits
from patchyard.storage.files.listing import SHEET_SUFFIX, Listing, is_hidden
from patchyard.storage.files.locations import Remote
from patchyard.storage.files.problems import Problems
from patchyard.storage.readers.images.collection import Collection, Skipped
from patchyard.storage.readers.images.pictures import Header, Pictures, read_header
from patchyard.studies.errors import InputError
from patchyard.studies.wording import quoted, some


def open_pictures(listing: Listing, problems: Problems) -> Collection:
    """Read every header. A bad picture stays in, so that its label causes no second problem."""
    folder = listing.folder
    limits.check_count(folder, len(listing.names), limits.IMAGES, "files", "Split the folder.")

    def inspect(name: str) -> Header | str:
        if is_hidden(name):
            return "hidden file"
        if name.endswith(SHEET_SUFFIX):
            return "written by patchyard check"
        try:
            name.encode()
            return read_header(folder / name) or "not an image"
        except UnicodeEncodeError:
            remedy = "Rename the file or, under an ASCII locale, set PYTHONUTF8=1."
            faults[name] = (f"{folder}: the name {quoted(name)} is not Unicode. {remedy}",)
        except InputError as error:
            faults[name] = error.problems
        return Header(0, 0, 0)

    faults: dict[str, tuple[str, ...]] = {}
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(16) as pool:
        # Threads hide a network's delay, but only slow down a disk.
        each = pool.map if isinstance(folder, Remote) else map
        found = dict(zip(listing.names, each(inspect, listing.names), strict=True))
    problems.add(*(fault for name in found for fault in faults.get(name, ())))

    headers = {name: header for name, header in found.items() if isinstance(header, Header)}
    names = tuple(headers)
    if not names:
        raise InputError(
            f"{folder} has no image among {some(listing.names, 4)}. Give PNG, JPEG, TIFF, PGM, "
            "BMP, GIF or WebP files, or the path of one .npy, .npz, .mat, IDX or Zarr array."
        )
    return Collection(
        names=names,
        shapes=np.array([header[:2] for header in headers.values()], np.int64),
        files=tuple((folder / name).url for name in names),
        reading={"kind": "pictures"},
        reader=Pictures(folder, names),
        reader_bytes=max(header.reader_bytes for header in headers.values()),
        colour=any(header.colour for header in headers.values()),
        skipped=tuple(Skipped(name, why) for name, why in found.items() if isinstance(why, str)),
    )


def only(pictures: Collection, rows: Sequence[int], reason: str) -> Collection:
    """These rows of a collection of pictures, with the others among the skipped."""
    assert isinstance(pictures.reader, Pictures)
    names = tuple(pictures.names[row] for row in rows)
    kept = set(names)
    left = [Skipped(name, reason) for name in pictures.names if name not in kept]
    return replace(
        pictures,
        names=names,
        shapes=pictures.shapes[list(rows)],
        files=tuple(pictures.files[row] for row in rows),
        reader=Pictures(pictures.reader.folder, names),
        skipped=(*pictures.skipped, *left),
    )
