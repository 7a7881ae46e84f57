"""The stages behind each representation that a study can name."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from patchyard.methods.coding.encoder import SparseEncoder
from patchyard.methods.representations.base import Fixed
from patchyard.storage.cache import Array, CachedArray, Entry, slices
from patchyard.storage.images import open_matrix
from patchyard.storage.results.definitions import CONTENT
from patchyard.storage.schema.variables import Variable
from patchyard.studies.errors import InputError
from patchyard.studies.features import Precomputed, SparseFeatures
from patchyard.studies.model import Study
from patchyard.tasks.inputs.images import Images, copying_units, plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, per_unit
from patchyard.tasks.representations.correspondence import plan_texture_shape
from patchyard.tasks.representations.dictionaries import (
    inference_seconds,
    load_dictionary,
    plan_dictionary,
)
from patchyard.tasks.representations.encoding import Encoding


def plan_encoding(
    planner: Planner, dataset: str, features: str, like: str | None = None
) -> Encoding:
    """The representation named `features`, for a dataset, which is compared with `like`."""
    settings = planner.study.representations[features]
    plan = _ENCODINGS.get(settings.type, _fixed)
    images = plan_images(planner, dataset, like)
    return planner.planned(
        ("encoding", dataset, features, like), lambda: plan(planner, images, features, settings)
    )


def sweep_coordinates(study: Study, names: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values and Variables of the coordinates that sweeps add along `features`."""
    swept = (
        key
        for name, section in study.features.items()
        for key in section.sweep
        if set(study.select(name)) & set(names)
    )
    values: dict[str, Any] = {}
    variables = {}
    for key in dict.fromkeys(swept):
        found = [getattr(study.representations[name], key, None) for name in names]
        numeric = all(isinstance(value, int | float | None) for value in found)
        texts = ["" if value is None else str(getattr(value, "images", value)) for value in found]
        values[key] = np.array(found, float) if numeric else texts
        dtype = "float64" if numeric else "str"
        variables[key] = Variable("features", dtype, f"swept {key}", coordinate=True)
    return values, variables


def _fixed(planner: Planner, images: Images, name: str, settings: Fixed) -> Encoding:
    width = settings.width(images.shape)
    encode = partial(_encode_fixed, images.array, settings)
    definition = settings.model_dump(mode="json", exclude={"sweep"})
    stage = planner.stage(settings.type, 1, [images.stage], definition)
    return Encoding(encode, width, 2e-5 + 3e-8 * width, stage, definition)


def _encode_fixed(
    images: CachedArray, settings: Fixed, rows: Array, views: int
) -> tuple[Array, Array]:
    return settings.encode(images.take(rows))[:, None], np.zeros(len(rows), int)


def _sparse(planner: Planner, images: Images, name: str, settings: SparseFeatures) -> Encoding:
    width = settings.width(images.shape)
    if not width:
        raise InputError(
            f"features.{name}: its {settings.patch}-pixel patches do not fit the "
            f'{images.shape[0]}×{images.shape[1]} images of datasets.{images.name}. Lower "patch", '
            'or raise "size".'
        )
    learned = plan_dictionary(planner, settings)
    encode = partial(_encode_sparse, images.array, settings.model_dump_json(), learned.stage.entry)
    seconds = 3e-4 + 1.2 * settings.patches(images.shape) * inference_seconds(settings.atoms)
    stage = planner.stage(settings.type, 1, [images.stage, learned.stage], learned.definition)
    return Encoding(encode, width, seconds, stage, learned.definition, settings.views)


@lru_cache(maxsize=8)
def _sparse_encoder(settings: str, dictionary: Entry) -> SparseEncoder:
    return SparseEncoder(SparseFeatures.model_validate_json(settings), load_dictionary(dictionary))


def _encode_sparse(
    images: CachedArray, settings: str, dictionary: Entry, rows: Array, views: int
) -> tuple[Array, Array]:
    encoder = _sparse_encoder(settings, dictionary)
    width = encoder.settings.width((images.shape[1], images.shape[2]))
    features = np.empty((len(rows), views, width), np.float32)
    unconverged = np.empty(len(rows), int)
    for part in slices(len(rows), 64):
        for index, image in enumerate(images.take(rows[part]), part.start):
            features[index : index + 1], unconverged[index] = encoder.encode(image[None], views)
    return features, unconverged


def _precomputed(planner: Planner, images: Images, name: str, settings: Precomputed) -> Encoding:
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
    stage = stage.doing("read embeddings", units, [array])
    definition = {"type": settings.type, "array": {CONTENT: content}}
    return Encoding(partial(_read_rows, array), width, seconds, stage, definition)


def _read_rows(array: CachedArray, rows: Array, views: int) -> tuple[Array, Array]:
    return array.take(rows)[:, None], np.zeros(len(rows), int)


# Representations that need stages of their own. Any other is Fixed.
_ENCODINGS: dict[str, Callable[[Planner, Images, str, Any], Encoding]] = {
    "sparse": _sparse,
    "precomputed": _precomputed,
    "texture-shape": plan_texture_shape,
}
