"""MATLAB files up to version 7, whose variables can only be read whole."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import scipy.io

from patchyard.storage.arrays.base import Array
from patchyard.storage.locations import Location

_COMPRESSED = 15
_TYPES = {"double": "f8", "single": "f4", "logical": "u1", "char": "U1", "cell": "O"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class MatArray(Array):
    stored: int
    """Its unpacked size. MATLAB stores doubles that are small integers as single bytes."""

    @property
    def nbytes(self) -> int:
        return self.stored

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self.file.open() as stream:
            values = scipy.io.loadmat(stream, variable_names=[self.variable])[self.variable]
        if values.dtype.kind == "c":
            raise ValueError("its numbers are complex")
        yield values


def open_mat(file: Location) -> list[Array]:
    with file.open() as stream:
        sizes = list(_unpacked_sizes(stream, file.size()))
        stream.seek(0)
        variables = scipy.io.whosmat(stream)
    return [
        MatArray(file, name, shape, np.dtype(_TYPES.get(kind, "V1")), shape, size, from_matlab=True)
        for (name, shape, kind), size in zip(variables, sizes, strict=True)
    ]


def _unpacked_sizes(stream: IO[bytes], end: int) -> Iterator[int]:
    """The size in each variable's tag, which a cell array's shape does not tell."""
    tag = struct.Struct("<II" if stream.read(128).endswith(b"IM") else ">II")
    while stream.tell() < end:
        kind, size = tag.unpack(stream.read(tag.size))
        following = stream.tell() + size
        if following > end:
            raise EOFError("it ends inside a variable")
        if kind == _COMPRESSED:
            _, size = tag.unpack(zlib.decompressobj().decompress(stream.read(4096), tag.size))
        yield size
        stream.seek(following)
