"""MATLAB files up to version 7, whose variables can only be read whole."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.io

from patchyard.storage.files.locations import Location
from patchyard.storage.readers.arrays.base import FileArray

_COMPRESSED = 15
_TYPES = {"double": "f8", "single": "f4", "logical": "u1", "char": "U1", "cell": "O"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class MatArray(FileArray):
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


def open_mat(file: Location) -> list[FileArray]:
    arrays: list[FileArray] = []
    with file.open() as stream:
        header, end = stream.read(128), file.size()
        tag = struct.Struct("<II" if header.endswith(b"IM") else ">II")
        while (place := stream.tell()) < end:
            start = stream.read(4096)
            kind, size = tag.unpack_from(start)
            if stream.seek(place + tag.size + size) > end:
                raise EOFError("it ends inside a variable")
            start = start[: tag.size + size]
            if kind == _COMPRESSED:
                start = zlib.decompressobj().decompress(start[tag.size :], 4096)
            _, size = tag.unpack_from(start)  # which a cell array's shape does not tell
            try:
                ((name, shape, kind),) = scipy.io.whosmat(io.BytesIO(header + start))
            except TypeError:  # a string, a table or another object, which has no shape
                continue
            if not name.startswith("__"):
                dtype = np.dtype(_TYPES.get(kind, "V1"))
                arrays.append(MatArray(file, name, shape, dtype, shape, size, from_matlab=True))
    return arrays
