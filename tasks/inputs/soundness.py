"""Decoding a study's own images ahead of a run, to find damage that headers do not show."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from patchyard.storage.cache import slices
from patchyard.storage.images import Collection
from patchyard.storage.problems import Problems
from patchyard.studies.datasets import ImageSource
from patchyard.studies.errors import InputError
from patchyard.studies.features import SparseFeatures
from patchyard.studies.fields import BUILTIN
from patchyard.tasks.inputs.images import decoding_seconds
from patchyard.tasks.planning.planner import Planner

SECONDS = 10  # for one collection; a larger one is left to the workers
_FETCH_SECONDS = 0.05  # for each file that is not on a disk


def decode_inputs(planner: Planner) -> list[str]:
    """Raise InputError with every damaged image. Returns the sources that were too large to try."""
    untried = []
    with Problems() as problems:
        for source, collection in dict(_collections(planner)).items():
            fetching = _FETCH_SECONDS * len(collection.files) * ("://" in source)
            if len(collection) * decoding_seconds(collection) + fetching > SECONDS:
                untried.append(source)
                continue
            for rows in slices(len(collection), len(collection) if collection.numbered else 1):
                with problems.gather():
                    deque(collection.batch(rows.start, rows.stop).read(), maxlen=0)
    return untried


def _collections(planner: Planner) -> Iterator[tuple[str, Collection]]:
    representations = planner.study.representations.values()
    sources: list[ImageSource] = [*planner.study.datasets.values()]
    sources += [each.scenes for each in representations if isinstance(each, SparseFeatures)]
    for source in sources:
        if not source.images.startswith(BUILTIN):  # those have checksums
            with suppress(InputError):  # the plan tells why it does not open
                yield source.images, planner.collection(source)
