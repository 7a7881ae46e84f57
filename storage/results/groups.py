"""One group of the results store: the driver creates it, and workers fill in whole chunks."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from math import prod
from typing import Any

import numpy as np
import zarr
from numpy.typing import ArrayLike, NDArray
from zarr.codecs import ZstdCodec
from zarr.core.buffer.cpu import Buffer

from patchyard.storage.files.locations import METADATA, Location
from patchyard.storage.results.variables import Schema, Variable

RELEASE = version("patchyard")
INVENTORY = "inventory"  # an attribute: the number and total size of each variable's files
_CHUNK_VALUES = 1 << 20


@dataclass(frozen=True)
class Layout:
    """A group as it is created. Variables that are neither known nor pending are left out."""

    path: str
    schema: Schema
    definition: Mapping[str, Any]
    """All that decides the results; see `storage.results.definitions`."""
    known: Mapping[str, ArrayLike]
    """Variables that the driver writes at once. They give their dimensions' sizes."""
    pending: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Variables that workers write, each with its chunk's size along the dimensions it splits."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """The sizes of the other dimensions."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    extra: Mapping[str, Variable] = field(default_factory=dict)
    """Variables that the study names, such as swept settings."""

    @cached_property
    def variables(self) -> dict[str, Variable]:
        declared = {**self.schema.variables, **self.extra}
        return {name: declared[name] for name in (*self.known, *self.pending)}

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        sizes = dict(self.sizes)
        for name, values in self.known.items():
            sizes.update(zip(self.variables[name].axes, np.shape(values), strict=True))
        return {
            name: tuple(int(sizes[axis]) for axis in variable.axes)
            for name, variable in self.variables.items()
        }

    @property
    def nbytes(self) -> int:
        """The size before compression, near enough."""
        return sum(4 * prod(shape) for shape in self.shapes.values())


def read_attributes(node: Location) -> dict[str, Any] | None:
    """The attributes of a Zarr node, or None if there is none."""
    try:
        return dict(json.loads((node / METADATA).read())["attributes"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


def write_attributes(node: Location, attrs: Mapping[str, Any]) -> None:
    """Make a node a Zarr group with these attributes, in one atomic write."""
    files: dict[str, Any] = {}
    zarr.create_group(files, attributes=dict(attrs))
    (node / METADATA).write(files[METADATA].to_bytes())


def _as_stored(values: ArrayLike, dtype: Any) -> NDArray[Any]:
    return np.asarray(values, np.dtypes.StringDType() if dtype is str else dtype)


@dataclass(frozen=True)
class Group:
    """A handle on a group, small enough to send to workers."""

    store: Location
    path: str

    @property
    def location(self) -> Location:
        return self.store / self.path

    @property
    def attrs(self) -> dict[str, Any]:
        return read_attributes(self.location) or {}

    def create(self, layout: Layout) -> None:
        """Replace the group. Its own metadata comes last, so a half-made group is no group."""
        self.location.delete_node()
        files: dict[str, Any] = {}
        for name in layout.variables:
            _create_array(files, name, layout)
        for key in sorted(files.keys() - {METADATA}):
            (self.location / key).write(files[key].to_bytes())
        coordinates = [name for name, each in layout.variables.items() if each.coordinate]
        attrs = {**layout.attrs, "complete": False, "release": RELEASE}
        attrs["definition"] = json.dumps(layout.definition)
        if coordinates:
            attrs["coordinates"] = " ".join(coordinates)
        write_attributes(self.location, attrs)

    def files(self) -> dict[str, dict[str, int]]:
        """The size of each file of each variable."""
        found: dict[str, dict[str, int]] = {}
        for path, size in self.location.walk():
            variable, _, name = path.partition("/")
            if name and not name.startswith("."):
                found.setdefault(variable, {})[name] = size
        return found

    def finish(self) -> None:
        inventory = {name: [len(own), sum(own.values())] for name, own in self.files().items()}
        finished = {"complete": True, INVENTORY: json.dumps(inventory, sort_keys=True)}
        write_attributes(self.location, self.attrs | finished)

    def write(self, name: str, values: ArrayLike, /, **region: int | slice) -> None:
        """Write whole chunks of a variable, at these indices of these dimensions."""
        folder = self.location / name
        files: dict[str, Any] = {METADATA: Buffer.from_bytes((folder / METADATA).read())}
        array = zarr.open_array(files, mode="r+", zarr_format=3)
        index = _index(array, region)
        for part, size, chunk in zip(index, array.shape, array.chunks, strict=True):
            start, stop = part.indices(size)[:2] if isinstance(part, slice) else (part, part + 1)
            # Two writers in one chunk would lose data silently.
            if start % chunk or (stop % chunk and stop != size):
                raise RuntimeError(f"{self.path}/{name}: {region} is not whole chunks")
        array[index] = np.asarray(values, array.dtype)
        for key in files.keys() - {METADATA}:
            (folder / key).write(files[key].to_bytes())

    def read(self, name: str, /, **region: int | slice) -> NDArray[Any]:
        store = self.store.zarr(read_only=True)
        array = zarr.open_array(store, path=f"{self.path}/{name}", mode="r", zarr_format=3)
        return np.asarray(array[_index(array, region)])


def _index(array: Any, region: Mapping[str, int | slice]) -> tuple[int | slice, ...]:
    axes = array.metadata.dimension_names or ()
    if region.keys() - set(axes):
        raise RuntimeError(f"{tuple(region)} are not among the dimensions {axes}")
    return tuple(region.get(axis, slice(None)) for axis in axes)


def _create_array(files: dict[str, Any], name: str, layout: Layout) -> None:
    variable, shape = layout.variables[name], layout.shapes[name]
    split = layout.pending.get(name, {})
    chunks = [
        max(1, min(size, int(split.get(axis, size))))
        for axis, size in zip(variable.axes, shape, strict=True)
    ]
    if name in layout.known and chunks:
        chunks[0] = max(1, min(chunks[0], _CHUNK_VALUES // prod(chunks[1:])))
    attrs = {"long_name": variable.meaning} | ({"units": variable.unit} if variable.unit else {})
    array = zarr.create_array(
        files,
        name=name,
        shape=shape,
        chunks=tuple(chunks),
        dtype=variable.stored_type,
        fill_value=variable.missing,
        compressors=ZstdCodec(checksum=True),
        dimension_names=variable.axes,
        attributes=dict(attrs),
        chunk_key_encoding={"name": "default", "separator": "."},
    )
    if name in layout.known and 0 not in shape:
        array[...] = _as_stored(layout.known[name], variable.stored_type)
