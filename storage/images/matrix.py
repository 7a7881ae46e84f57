"""Embeddings that were computed elsewhere, one row an image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from patchyard.storage import limits
from patchyard.storage.arrays import Array, choose_array, open_arrays
from patchyard.storage.images.grey import finite
from patchyard.storage.locations import locate
from patchyard.studies.errors import InputError


@dataclass(frozen=True, eq=False)
class Matrix:
    """Some consecutive rows. It holds no values, and can be sent to a worker."""

    array: Array
    rows: range
    files: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        """Images and features. Further axes, such as a network's channels, are flattened."""
        return len(self), math.prod(self.array.shape[1:])

    @property
    def reading(self) -> dict[str, Any]:
        return {"kind": "matrix", "variable": self.array.variable}

    @property
    def seekable(self) -> bool:
        return self.array.seekable(0)

    @property
    def reader_bytes(self) -> int:
        return 2 * self.array.held_bytes(0) + 8 * self.shape[1]

    def batch(self, start: int, stop: int) -> "Matrix":
        return Matrix(self.array, self.rows[start:stop])

    def read(self) -> Iterator[NDArray[np.float32]]:
        items = self.array.items(0, self.rows.start, self.rows.stop)
        for row, values in zip(self.rows, items, strict=True):
            yield finite(values, f"{self.array}, row {row}").ravel()


def open_matrix(url: str, variable: str | None = None) -> Matrix:
    file = locate(url)
    arrays = open_arrays(file)
    if arrays is None:
        fault = "is not an array file" if file.is_file() else "does not exist"
        raise InputError(f"{file} {fault}. Give a .npy, .npz, .mat or Zarr array of embeddings.")
    array = choose_array(file, arrays, variable, ("embeddings", "features"))
    if len(array.shape) < 2:
        raise InputError(f"{array} has shape {array.shape}. Save it with one row for each image.")
    width = math.prod(array.shape[1:])
    limits.check_count(array, width, limits.IMAGE_PIXELS, "features", "Keep fewer of them.")
    array.check_numeric(0)
    return Matrix(array, range(array.shape[0]), array.files())
