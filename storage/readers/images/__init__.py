"""Users' images: listed and checked on the driver, and decoded batch by batch in workers."""

from patchyard.storage.readers.images.collection import Batch, Collection, Scattered, Skipped
from patchyard.storage.readers.images.matrix import (
    Matrix,
    match_columns,
    match_rows,
    open_matrix,
    shuffled_column,
)
from patchyard.storage.readers.images.opening import open_collection

__all__ = [
    "Batch",
    "Collection",
    "Matrix",
    "Scattered",
    "Skipped",
    "match_columns",
    "match_rows",
    "open_collection",
    "open_matrix",
    "shuffled_column",
]
