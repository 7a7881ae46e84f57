"""The representations that a study can name, and sweeps over their settings."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    field_validator,
)

from patchyard.methods.arrays import Floats
from patchyard.methods.representations import gabor, network, pixels, sparse, texture_shape
from patchyard.methods.representations.base import Representation
from patchyard.methods.representations.combined import Combined
from patchyard.studies.datasets import Scenes
from patchyard.studies.fields import Several, Source, resolve
from patchyard.studies.problems import describe, suggestion

MAX_SWEEP = 1000
PLUG_INS = "patchyard.features"  # the group of entry points


def _scenes_table(value: Any) -> Any:
    return {"images": value} if isinstance(value, str) else value


class SparseFeatures(sparse.Sparse):
    """Sparse codes of every patch, by a dictionary learned from natural scenes."""

    scenes: Annotated[
        Scenes, BeforeValidator(_scenes_table, json_schema_input_type=str | Scenes)
    ] = Scenes(images="builtin:olshausen")
    """The images to learn from: any image source, or a table with its reading keys."""
    codes: bool = False
    """Keep the scenes' patches and codes in the store: 1.9 GB at the default settings."""

    @field_validator("sweep")
    @classmethod
    def _resolve_scenes(cls, sweep: dict[str, list[Any]], info: ValidationInfo) -> Any:
        if "scenes" not in sweep:
            return sweep
        return sweep | {"scenes": [resolve(str(path), info) for path in sweep["scenes"]]}


def _model_path(model: str, info: ValidationInfo) -> str:
    """A name such as "facebook/dinov2-small" is on the hub, unless the study has such a folder."""
    path = resolve(model, info)
    named = re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model) and not model.lower().endswith(".onnx")
    if named and not Path(path).exists():
        return model
    if "://" in path:
        raise ValueError("a model must be on the hub or on a disk; the run copies it to workers")
    return path


class NetworkFeatures(network.Network):
    """A layer of a neural network. It needs the extra `patchyard[networks]`."""

    model: Annotated[str, Field(min_length=1), AfterValidator(_model_path)]
    """A name on the Hugging Face hub, a folder from `save_pretrained`, or an .onnx file."""
    outputs: Source | None = None
    """A table with the columns `output`, from 0, and `class`, for a classifier's own answer."""
    prompts: Several[Annotated[str, Field(pattern=r"\{\}")]] | None = None
    """For an image-text model's own answer: texts with `{}` for a class's name, which are averaged.
    Default: "a photo of a {}."."""
    class_names: dict[str, str] = {}
    """The words for a class in those, such as { f = "woman" }. Default: its label."""

    @field_validator("sweep")
    @classmethod
    def _resolve_paths(cls, sweep: dict[str, list[Any]], info: ValidationInfo) -> Any:
        finders = {"model": _model_path, "outputs": resolve}
        return {
            key: [finders[key](str(each), info) for each in values] if key in finders else values
            for key, values in sweep.items()
        }


class Precomputed(Representation):
    """Features from elsewhere, such as a neural network's embeddings."""

    reads = "file"

    type: Literal["precomputed"] = "precomputed"
    path: Source | dict[str, Source]
    """An array or table with one row per image, or a table of them by dataset."""
    variable: str | None = None
    """The array to read, in a file with several."""
    order: Literal["natural", "alphabetical"] | None = None
    """That of rows which name no image file: "natural" has 2.png before 10.png, and "alphabetical"
    is Python's `sorted` of the paths. An array of images has only its own order."""
    blank_chunks: bool = False
    """The chunks that a Zarr or HDF5 array lacks were not lost, and hold its fill value."""

    @field_validator("augment")
    @classmethod
    def _has_no_views(cls, augment: Any) -> Any:
        if augment:
            raise ValueError("precomputed features cannot be made for other views; remove the key")
        return augment

    def encode(self, images: Floats) -> Floats:
        return images.reshape(len(images), -1)


_BuiltIn = (
    pixels.Pixels
    | gabor.Gabor
    | SparseFeatures
    | texture_shape.TextureShape
    | NetworkFeatures
    | Combined
    | Precomputed
)
_TYPES = {kind.model_fields["type"].default: kind for kind in get_args(_BuiltIn)}


@cache
def representation_type(name: str) -> type[Representation] | None:
    """The class of a built-in type, or of one that an installed package registers."""
    if name in _TYPES:
        built_in: type[Representation] = _TYPES[name]
        return built_in
    entry = next(iter(entry_points(group=PLUG_INS, name=name)), None)
    if entry is None:
        return None
    try:
        kind = entry.load()
    except Exception as error:
        raise ValueError(f"the plug-in {entry.value} does not load: {error!r}") from error
    sound = isinstance(kind, type) and issubclass(kind, Representation)
    if not sound or kind.model_fields["type"].default != name:
        raise ValueError(f'{entry.value} must be a Representation whose type is "{name}"')
    if kind.learns_from == "scenes" or kind.reads not in ("images", "faces"):
        raise ValueError(f"{entry.value} can read only images or faces of a dataset")
    plug_in: type[Representation] = kind
    return plug_in


def _any_type(value: Any, built_in: Any, info: ValidationInfo) -> Any:
    name = value.get("type") if isinstance(value, dict) else getattr(value, "type", None)
    if not isinstance(name, str) or name in _TYPES:
        return built_in(value)
    if (kind := representation_type(name)) is None:
        hint = suggestion(name, [*_TYPES, *entry_points(group=PLUG_INS).names])
        raise ValueError(f'there is no type "{name}". {hint} If a package adds it, install that')
    try:
        return kind.model_validate(value, context=info.context)
    except ValidationError as error:
        raise ValueError(" ".join(describe(error, value, kind))) from None


Features = SerializeAsAny[
    Annotated[_BuiltIn, Field(discriminator="type"), WrapValidator(_any_type)]
]


def _suffix(value: Any) -> str:
    if isinstance(value, list):
        return "_".join(map(_suffix, value))
    text = str(value).lower() if isinstance(value, bool) else re.split("[/:]", str(value))[-1]
    return re.sub(r"[^A-Za-z0-9_.-]", "_", text)


def swept_name(name: str, values: Iterable[Any]) -> str:
    return "-".join([name, *map(_suffix, values)])


def expand(name: str, section: Representation) -> list[tuple[str, dict[str, Any]]]:
    """The name and keys of every combination in a section's sweep; itself, if it has none."""
    combinations = prod(map(len, section.sweep.values()))
    if not 1 <= combinations <= MAX_SWEEP:
        raise ValueError(
            f"features.{name}.sweep has {combinations:,} combinations; give 1 to {MAX_SWEEP:,}"
        )
    fixed = section.model_dump(exclude={"sweep"}, exclude_unset=True) | {"type": section.type}
    return [
        (swept_name(name, row), fixed | dict(zip(section.sweep, row, strict=True)))
        for row in product(*section.sweep.values())
    ]
