"""What a representation reads for each row of a dataset: its image, its face, or a file's row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from patchyard.methods.representations.base import Representation
from patchyard.storage.cache import Array, CachedArray
from patchyard.storage.images import open_matrix
from patchyard.storage.results.definitions import CONTENT
from patchyard.studies.errors import InputError
from patchyard.studies.features import Precomputed
from patchyard.tasks.inputs.images import Images, copying_units
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, Stage, per_unit


@dataclass(frozen=True)
class Source:
    take: Callable[[Array], tuple[Array, ...]]
    """From rows to the arguments of `encode`. It is called in workers."""
    stage: Stage
    shape: tuple[int, int]
    """Of one image. A file's row is one line of pixels."""
    definition: Mapping[str, Any]
    """The representation's settings, with any file as a hash."""
    landmarks: bool = False


def plan_source(planner: Planner, images: Images, name: str, settings: Representation) -> Source:
    if settings.reads == "file":
        assert isinstance(settings, Precomputed)
        return _file(planner, images, name, settings)
    definition = settings.model_dump(mode="json", exclude={"sweep"})
    if settings.reads == "images":
        return Source(partial(_take, images.array), images.stage, images.shape, definition)
    if images.faces is None:
        raise InputError(
            f'features.{name} needs prepared faces. Set prepare = "face" in '
            f"datasets.{images.name}, or leave these features out of its analyses."
        )
    landmarks = images.faces.points is not None
    return Source(images.faces.take, images.stage, images.shape, definition, landmarks)


def _file(planner: Planner, images: Images, name: str, settings: Precomputed) -> Source:
    by_dataset = isinstance(settings.path, dict)
    path = settings.path.get(images.name) if isinstance(settings.path, dict) else settings.path
    if path is None:
        raise InputError(f'features.{name}.path has no array for "{images.name}". Add one.')
    matrix = planner.opened((path, settings.variable), lambda: open_matrix(path, settings.variable))
    count, width = matrix.shape
    if count != len(images):
        remedy = "" if by_dataset else ", or one array for each dataset as path = { NAME = ... }"
        raise InputError(
            f"features.{name}: {path} has {count:,} rows, but datasets.{images.name} has "
            f"{len(images):,} images. Give one row for each image{remedy}."
        )
    content = planner.content(matrix.files, matrix.reading)
    seconds = 1e-5 + 4e-9 * width * GIGABYTE
    rows = per_unit(seconds, 16 * width)
    stage = planner.stage("precomputed", 1, [], content, rows, matrix.seekable)
    array = stage.entry.array("features", (count, width), rows)
    units = copying_units(matrix, array, np.asarray, seconds, matrix.reader_bytes)
    definition = {"type": settings.type, "array": {CONTENT: content}}
    stage = stage.doing("read embeddings", units, [array])
    return Source(partial(_take, array), stage, (1, width), definition)


def _take(array: CachedArray, rows: Array) -> tuple[Array]:
    return (array.take(rows),)
