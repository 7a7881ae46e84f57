"""What a linear readout is given for each stimulus: principal components, or a baseline's."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from patchyard.methods import components
from patchyard.methods.labelled import along
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, CachedArray, slices
from patchyard.tasks.features.encoding import Encoding, keep_features
from patchyard.tasks.images.decoding import Images
from patchyard.tasks.images.statistics import plan_statistics
from patchyard.tasks.planning.later import Later, handle, later
from patchyard.tasks.planning.mapping import Job
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, GIGAFLOP

_COLUMNS = 4096  # of the features, read at once
_ROWS = 2048  # images that get their coordinates at once


@dataclass(frozen=True)
class Components:
    """Those of some stimuli, in a plan."""

    coordinates: Later[Array]
    """(stimulus, component)"""
    count: int
    """The most components that there can be."""
    features: Later[CachedArray]
    landmarks: Array
    axes: Later[Array]


def plan_components(planner: Planner, encoding: Encoding, rows: Array) -> Components:
    kept = keep_features(planner, encoding, rows)
    features, size = handle(kept.array, kept.stage), min(len(rows), _ROWS)
    drawn = generator(planner.study.seed, "landmarks").permutation(len(rows))
    marks = np.sort(drawn[: components.LANDMARKS])
    count = min(len(marks), encoding.width, components.COMPONENTS)
    seconds = encoding.width * (2 * len(marks) * GIGAFLOP + 8 * GIGABYTE) / 1e9
    memory = 40 * len(marks) * min(encoding.width, _COLUMNS) + 40 * len(marks) ** 2
    job = Job("find components", 0.05 + len(marks) * (seconds + 1e-9 * len(marks) ** 2), memory)
    axes = planner.map(find_axes, features, marks, job=job).values("axes")
    job = Job(job.step, 0.05 + seconds * size, memory, 8 * size * count, parts=["image"])
    over = {"start": range(0, len(rows), _ROWS)}
    found = planner.map(project, features, marks, axes, over=over, job=job).values("coordinates")
    return Components(found, count, features, marks, axes)


def landmark_columns(features: CachedArray, marks: Array) -> Iterator[Array]:
    return (features.take(marks, columns) for columns in slices(features.shape[1], _COLUMNS))


def _products(features: CachedArray, rows: Array, marks: Array) -> Array:
    blocks = zip(landmark_columns(features, rows), landmark_columns(features, marks), strict=True)
    return np.asarray(sum(components.centred_products(*each) for each in blocks))


def find_axes(features: CachedArray, marks: Array) -> xr.Dataset:
    axes = components.principal_axes(_products(features, marks, marks))
    return xr.Dataset(along("landmark component", axes=axes))


def project(features: CachedArray, marks: Array, axes: Array, start: int) -> xr.Dataset:
    rows = np.arange(start, min(start + _ROWS, len(features)))
    found = along("image component", coordinates=_products(features, rows, marks) @ axes)
    return xr.Dataset(found, {"image": rows})


def plan_baselines(planner: Planner, images: Images, rows: Array) -> dict[str, Later[Array]]:
    """By name, (stimulus, column): mean colour and contrast, and the class if some share one."""
    statistics = plan_statistics(planner, images.in_colour, rows)
    found = {"image-statistics": later(components.standardised, statistics)}
    if images.collection.labels:
        names, classes = np.unique(np.array(images.collection.labels)[rows], return_inverse=True)
        if 1 < len(names) < len(rows):
            found["class"] = later(components.class_columns, classes)
    return found
