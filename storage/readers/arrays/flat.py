"""Formats that are a header and then the values: .npy, the members of .npz, and IDX."""

import gzip
import io
import struct
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any, Literal, cast

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from patchyard.storage.files import limits
from patchyard.storage.files.locations import Location
from patchyard.storage.readers.arrays.base import FileArray
from patchyard.studies.errors import InputError

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}

Packing = Literal["none", "gzip", "zip"]


@dataclass(frozen=True)
class FlatArray(FileArray):
    fortran: bool
    packing: Packing
    offset: int
    """Where the values start, in the unpacked stream."""

    def check(self) -> None:
        super().check()
        if self.packing != "none":
            limits.check_unpacked(self, self.nbytes, self.file.size())
        elif (available := self.file.size() - self.offset) < self.nbytes:
            raise InputError(
                f"{self} is truncated: shape {self.shape} needs {self.nbytes:,} bytes, and it has "
                f"{available:,}. Copy or save it again."
            )

    def seekable(self, axis: int) -> bool:
        return self.packing == "none" and super().seekable(axis)

    def _opened(self) -> AbstractContextManager[IO[bytes]]:
        return _stream(self.file, self.packing, self.variable)

    def _slice(self, stored: IO[bytes], axis: int, start: int, stop: int) -> NDArray[Any]:
        # Along the axis that changes slowest the items are a run of bytes. Any other needs all.
        first, last = (start, stop) if self.chunks[axis] == 1 else (0, self.shape[axis])
        stored.seek(self.offset + first * self._item_bytes(axis))
        content = stored.read((last - first) * self._item_bytes(axis))
        if last == self.shape[axis]:
            stored.read(1)  # a compressed stream tests its checksum at the end
        shape = (*self.shape[:axis], last - first, *self.shape[axis + 1 :])
        values = np.ndarray(shape, self.dtype, content, order="F" if self.fortran else "C")
        return super()._slice(values, axis, start - first, stop - first)


@contextmanager
def _stream(file: Location, packing: Packing, variable: str = "") -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        stream = stack.enter_context(file.open())
        if packing == "gzip":
            stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
        elif packing == "zip":
            archive = stack.enter_context(zipfile.ZipFile(stream))
            stream = stack.enter_context(archive.open(f"{variable}.npy"))
        yield stream


def _describe(file: Location, name: str, packing: Packing, stream: IO[bytes]) -> FlatArray:
    start = io.BytesIO(stream.read(1 << 14))  # NumPy would read as much as the header claims
    zeros, kind, rank = struct.unpack(">HBB", start.read(4))
    if zeros == 0 and kind in IDX_TYPES:
        shape = struct.unpack(f">{rank}I", start.read(4 * rank))
        fortran, dtype = False, np.dtype(IDX_TYPES[kind])
    else:
        start.seek(0)
        old = npy.read_magic(start) == (1, 0)
        read = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        shape, fortran, dtype = read(start)
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape is {shape}")
    chunks = (*shape[:-1], 1) if fortran else (1, *shape[1:])
    return FlatArray(
        file, name, shape, dtype, chunks, fortran, packing, start.tell(), pickled=dtype.hasobject
    )


def open_flat(file: Location, packing: Packing) -> list[FileArray]:
    """The array of a .npy or IDX file."""
    with _stream(file, packing) as stream:
        return [_describe(file, "", packing, stream)]


def open_npz(file: Location) -> list[FileArray]:
    arrays: list[FileArray] = []
    with file.open() as raw, zipfile.ZipFile(raw) as archive:
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                continue
            with archive.open(member) as stream:
                array = _describe(file, member.filename.removesuffix(".npy"), "zip", stream)
            if member.compress_type == zipfile.ZIP_STORED:
                # zipfile seeks by reading. A stored member is plain bytes after its local header.
                raw.seek(member.header_offset + 26)
                start = member.header_offset + 30 + sum(struct.unpack("<HH", raw.read(4)))
                if array.offset + array.nbytes <= member.file_size:
                    array = replace(array, packing="none", offset=start + array.offset)
            arrays.append(array)
    if not arrays:
        raise InputError(f"{file} has no NumPy array. If it is a zip, end its name in .zip.")
    return arrays
