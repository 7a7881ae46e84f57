"""Knowing an image by its pixels, whatever its name, file or dataset.

Splits and folds depend on which images are copies, so workers digest them before the last plan.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from patchyard.methods.clusters import clusters_of, first_alike
from patchyard.methods.distortions.settings import effective, label_of
from patchyard.storage.cache import Array, Summary, slices
from patchyard.storage.readers.images import Batch, Collection
from patchyard.tasks.images.decoding import Images, decoding_seconds
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit, per_unit

_DIGEST_BYTES = 16


def digests(images: Iterable[Array]) -> Array:
    """A hash of each image's size and levels. Neither their type nor equal channels change it."""
    found = []
    for image in images:
        if image.ndim == 3 and (image == image[..., :1]).all():
            image = image[..., 0]
        digest = hashlib.sha256(str(image.shape).encode())
        digest.update(np.add(image, 0, dtype=np.float32, order="C").data)  # -0 + 0 is 0
        found.append(digest.digest()[:_DIGEST_BYTES])
    return np.array(found, f"S{_DIGEST_BYTES}")


def plan_digests(planner: Planner) -> dict[str, Stage]:
    """For each dataset whose copies the first plan asked about."""
    return {name: _plan(planner, name) for name in planner.compared}


def _plan(planner: Planner, name: str) -> Stage:
    collection = planner.collection(planner.study.source(name))
    channels = 3 if collection.colour else 1
    seconds = channels * decoding_seconds(collection)
    size = per_unit(seconds, _DIGEST_BYTES) if collection.seekable else len(collection)
    content = planner.content(collection.files, collection.reading)
    units = [
        Unit(
            partial(_digest, collection.batch(rows.start, rows.stop, colour=collection.colour)),
            seconds * (rows.stop - rows.start),
            2 * channels * collection.reader_bytes,
        )
        for rows in slices(len(collection), size)
    ]
    return planner.stage("digests", 1, [], content, channels, size).doing("find copies", units)


def _digest(batch: Batch) -> Summary:
    return {"digests": digests(batch.read())}


def read_digests(stages: Mapping[str, Stage]) -> dict[str, Array]:
    found = {}
    for name, stage in stages.items():
        parts = [stage.entry.summary(unit)["digests"] for unit in range(len(stage.units))]
        found[name] = np.concatenate(parts)
    return found


def originals(planner: Planner, *datasets: Images) -> Array:
    """For the images of these datasets, end to end, the place of the first with the same pixels."""
    steps = []
    for images in datasets:
        own = [label_of(effective(each)) for each in images.conditions.values()] or [""]
        steps.append(np.tile(own, len(images.source)))
    kinds, kind = np.unique(np.concatenate(steps), return_inverse=True)
    return first_alike(_sources(planner, datasets) * len(kinds) + kind)


def _sources(planner: Planner, datasets: Sequence[Images]) -> Array:
    """The same, before any distortion."""
    keys = []
    for images in datasets:
        source = images.source
        known = planner.digests_of(source.name)
        if known is None:  # until then, each image stands for itself
            known = np.char.add(f"{source.name}/", np.arange(len(source)).astype(str)).astype("S")
        keys.append(known.repeat(len(images) // len(source)))
    return first_alike(np.concatenate(keys))


def clusters(planner: Planner, *datasets: Images, by_group: bool = True) -> Array:
    """For the same images, a number that copies share, distorted or not, and so does a group."""
    original = _sources(planner, datasets)
    if not by_group:
        return clusters_of(original)
    groups: list[str] = []
    for images in datasets:
        if images.source.collection.groups is None:
            groups += [f"image {len(groups) + row}" for row in range(len(images))]
        else:
            groups += [f"group {name}" for name in images.collection.groups or ()]
    return clusters_of(original, np.array(groups))


def with_copies_grouped(planner: Planner, images: Images) -> Collection:
    """The collection, in which copies share a group. It takes the name of its first image's."""
    collection = images.collection
    if len(np.unique(originals(planner, images))) == len(images):
        return collection
    names = collection.groups or collection.names
    firsts = first_alike(clusters(planner, images))
    return replace(collection, groups=tuple(names[row] for row in firsts))
