"""What a representation reads for each row of a dataset: its image, its face, or a file's row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from patchyard.methods.representations.base import Representation
from patchyard.storage.cache import Array, CachedArray, fingerprint
from patchyard.storage.readers.images import (
    Matrix,
    match_columns,
    match_rows,
    open_matrix,
    shuffled_column,
)
from patchyard.storage.results.definitions import CONTENT
from patchyard.studies.errors import InputError
from patchyard.studies.features import Precomputed
from patchyard.studies.wording import quoted
from patchyard.tasks.images.decoding import Images, copying_units, with_channels
from patchyard.tasks.images.distorted import DistortedArray, ImageArray
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, Stage, per_unit

Take = Callable[[Array], tuple[Array, ...]]
"""From rows to the arguments of `encode`. It is called in workers."""


@dataclass(frozen=True)
class Source:
    take: Take
    stage: Stage
    shape: tuple[int, int]
    """Of one image. A file's row is one line of pixels."""
    definition: Mapping[str, Any]
    """The representation's settings, with any file as a hash."""
    landmarks: bool = False


def plan_source(
    planner: Planner, images: Images, name: str, settings: Representation, like: str | None = None
) -> Source:
    """`like` is the dataset that these images are compared with."""
    if isinstance(images.array, DistortedArray):
        _check_sees_distortion(images, name, settings)
    if settings.reads == "file":
        assert isinstance(settings, Precomputed)
        return _file(planner, images, name, settings, like)
    definition = settings.model_dump(mode="json", exclude={"sweep"})
    if settings.sees_colour:
        images = images.in_colour
        return Source(partial(_take_colour, images.array), images.stage, images.shape, definition)
    if settings.reads == "images":
        return Source(partial(_take, images.array), images.stage, images.shape, definition)
    if images.faces is None:
        raise InputError(
            f'features.{name} needs prepared faces. Set prepare = "face" in '
            f"datasets.{images.name}, or leave these features out of its analyses."
        )
    landmarks = images.faces.points is not None
    return Source(images.faces.take, images.stage, images.shape, definition, landmarks)


def _check_sees_distortion(images: Images, name: str, settings: Representation) -> None:
    """Neither a file of the clean images' features would, nor the landmarks of clean faces."""
    has_own = images.of is not None and isinstance(getattr(settings, "path", None), dict)
    if settings.reads == "faces" or (settings.reads == "file" and not has_own):
        raise InputError(
            f"features.{name} is of the type {quoted(settings.type)}, which cannot see the "
            f'distortions of datasets.{images.name}. Leave it out of that analysis\'s "features".'
        )


def _open(planner: Planner, dataset: str, name: str, settings: Precomputed) -> Matrix:
    path = settings.path.get(dataset) if isinstance(settings.path, dict) else settings.path
    if path is None:
        raise InputError(f'features.{name}.path has no array for "{dataset}". Add one.')
    opening = partial(open_matrix, path, settings.variable, blank_chunks=settings.blank_chunks)
    return planner.opened((path, settings.variable, settings.blank_chunks), opening)


def _file(
    planner: Planner, images: Images, name: str, settings: Precomputed, like: str | None
) -> Source:
    matrix = _open(planner, images.name, name, settings)
    count, width = matrix.shape
    match = partial(_rows_of, images, matrix, f"features.{name}: {matrix.array.file}", settings)
    order = planner.opened((matrix, settings.order, images.name), match)
    content = planner.content(matrix.files, matrix.reading)
    seconds = 1e-5 + 4e-9 * width * GIGABYTE
    rows = per_unit(seconds, 16 * width)
    stage = planner.stage("precomputed", 2, [], content, rows, matrix.seekable)
    array = stage.entry.array("features", (count, width), rows)
    units = copying_units(
        replace(matrix, hashes=planner.hashes), array, np.asarray, seconds, matrix.reader_bytes
    )
    definition = {"type": settings.type, "array": {CONTENT: content}}
    stage = stage.doing("read embeddings", units, [array])
    take: Take = partial(_take, array)
    if not np.array_equal(order, np.arange(count)):
        definition["rows"] = {CONTENT: fingerprint(order)}
        stage = planner.stage("rows by name", 1, [stage], order)
        take = partial(_take_named, array, order)
    columns = match_columns(matrix, _open(planner, like, name, settings)) if like else None
    if columns is not None:
        definition["columns"] = {CONTENT: fingerprint(columns)}
        stage = planner.stage("columns by name", 1, [stage], columns)
        take = partial(_take_columns, take, columns)
    return Source(take, stage, (1, width), definition)


def _rows_of(images: Images, matrix: Matrix, file: str, settings: Precomputed) -> Array:
    """Each image's row: by name if the file names any of them, and otherwise by `order`."""
    if (rows := match_rows(matrix, images.collection)) is not None:
        return rows
    if len(matrix) != len(images):
        shared = isinstance(settings.path, str)
        remedy = ", or one array for each dataset as path = { NAME = ... }" if shared else ""
        raise InputError(
            f"{file} has {len(matrix):,} rows, but datasets.{images.name} has {len(images):,} "
            f"images. Give one row for each image{remedy}."
        )
    names = images.collection.names
    if settings.order is None and not images.collection.numbered:
        raise InputError(
            f"{file} names none of the image files of datasets.{images.name}. Save names such as "
            f"{quoted(names[0])} with its rows, as text and not pickled. Or say in which order "
            'they are: order = "natural" has 2.png before 10.png, and "alphabetical" is that of '
            "Python's sorted."
        )
    if settings.order is None and (column := shuffled_column(matrix)) is not None:
        raise InputError(
            f"{file}: the column {quoted(column)} numbers the rows in another order than theirs. "
            f"Sort them by it or, if they are in the order of datasets.{images.name} already, set "
            'order = "natural".'
        )
    if settings.order == "alphabetical" and not images.collection.numbered:
        return np.argsort(np.argsort(np.array(names, object)))
    return np.arange(len(images))


def _take(array: ImageArray, rows: Array) -> tuple[Array]:
    return (array.take(rows),)


def _take_named(array: CachedArray, order: Array, rows: Array) -> tuple[Array]:
    return (array.take(order[rows]),)


def _take_columns(take: Take, columns: Array, rows: Array) -> tuple[Array]:
    (features,) = take(rows)
    return (features.take(columns, axis=1),)


def _take_colour(array: ImageArray, rows: Array) -> tuple[Array]:
    return (with_channels(array.take(rows)),)
