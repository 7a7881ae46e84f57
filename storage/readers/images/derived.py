"""The copies that a derived dataset has of another's images, before any is made."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from patchyard.storage.readers.images.collection import Collection, Derivation
from patchyard.studies.datasets import Derived


def derive(source: Collection, dataset: Derived) -> Collection:
    """Each image's copies lie side by side. They keep its label, and form a group with it."""
    conditions = dataset.conditions

    def repeated(values: Sequence[str] | None) -> tuple[str, ...] | None:
        return None if values is None else tuple(each for each in values for _ in conditions)

    return replace(
        source,
        names=tuple(f"{name} [{label}]" for name in source.names for label in conditions),
        shapes=source.shapes.repeat(len(conditions), axis=0),
        labels=repeated(source.labels),
        groups=repeated(source.groups or source.names),
        rivals=repeated(source.rivals),
        numbered=False,
        landmarks=None,
        skipped=(),
        derivation=Derivation(source, conditions, dataset.columns),
    )


def image_numbers(source: Collection, sha256: Callable[[str], str]) -> NDArray[np.int64]:
    """A number for each image, from the hash of its file and from its row in an array.

    Noise is drawn from it. Names would not do: two datasets may both have a cat/1.png, and their
    shared noise would tell its class. Trials that were run depend on this: it must never change.
    """
    hashes = [sha256(url) for url in source.files]
    if source.numbered:
        whole = _number(hashes)
        return np.array([_number([whole, row]) for row in range(len(source))], np.int64)
    return np.array([_number(each) for each in hashes], np.int64)


def _number(parts: object) -> int:
    return int(hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:15], 16)


def step_columns(collection: Collection | None) -> Mapping[str, Sequence[str]]:
    """The columns of conditions that a dataset gives to trials: see `Derivation.columns`."""
    return collection.derivation.columns if collection and collection.derivation else {}


def copies_each(collection: Collection | None) -> int:
    """The number of rows that each source image has."""
    return len(collection.derivation.conditions) if collection and collection.derivation else 1
