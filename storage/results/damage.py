"""Finding what a finished store has lost. Zarr itself reads a missing chunk as NaN."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from math import prod
from typing import Any

from numcodecs import Zstd

from patchyard.storage.files.locations import METADATA, Location
from patchyard.storage.results.groups import INVENTORY, Group

_DECODED = 1 << 23  # bytes of a variable; a larger one is decoded only if its size has changed

# Release 1.0.0 took no inventory, and left out chunks of missing values. These never had any.
_NEVER_EMPTY = {
    "recognition": ("error", "prediction", "status", "train"),
    "predictions": ("label", "score", "status"),
    "encoded": ("encoding", "status"),
    "features": ("basis", "projection", "theta", "tau"),
    "observers": ("status", "truth_status", "subject_status", "spearman_status", "truth_test_fold"),
}


def damaged_groups(store: Location, root: Mapping[str, Any]) -> dict[str, str]:
    """The first fault of each finished group that has one."""
    faults = {
        path: next(_faults(Group(store, path), root["complete"]), "") for path in root["groups"]
    }
    return {path: fault for path, fault in faults.items() if fault}


def _faults(group: Group, promised: bool) -> Iterator[str]:
    attrs = group.attrs
    if not attrs.get("complete"):
        if promised:
            yield f"{group.location / METADATA} is missing or damaged"
        return
    files = defaultdict(dict, group.files())
    recorded = json.loads(attrs[INVENTORY]) if INVENTORY in attrs else _implied(group, files)
    suspects = []
    for variable, (count, size) in recorded.items():
        found = files[variable]
        if len(found) < count:
            yield f"{group.location / variable} lacks {count - len(found):,} of its {count:,} files"
        if size != sum(found.values()) or size < _DECODED:
            suspects += [group.location / f"{variable}/{name}" for name in found]
    with ThreadPoolExecutor(16 if group.store.disk() is None else 1) as readers:
        for file, whole in zip(suspects, readers.map(_is_whole, suspects), strict=True):
            if not whole:
                yield f"{file} is truncated or damaged"


def _implied(group: Group, files: Mapping[str, Mapping[str, int]]) -> dict[str, tuple[int, int]]:
    """The inventory of a group that has none, as far as it can be known."""
    counts = dict.fromkeys(files, 1)
    for variable in _NEVER_EMPTY.get(group.path.partition("/")[0], ()):
        if variable in files and _is_whole(file := group.location / f"{variable}/{METADATA}"):
            array = json.loads(file.read())
            sides = zip(
                array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"], strict=True
            )
            counts[variable] += prod(-(-size // chunk) for size, chunk in sides)
    return {variable: (count, sum(files[variable].values())) for variable, count in counts.items()}


def _is_whole(file: Location) -> bool:
    try:
        if file.name == METADATA:
            json.loads(file.read())
        elif file.name.partition(".")[0] == "c":
            Zstd().decode(file.read())
    except (FileNotFoundError, RuntimeError, ValueError):
        return False
    return True
