"""Users' images: listed and checked on the driver, and decoded batch by batch in workers."""

from patchyard.storage.images.collection import Batch, Collection, Skipped
from patchyard.storage.images.matrix import Matrix, match_rows, open_matrix, shuffled_column
from patchyard.storage.images.opening import open_collection

__all__ = [
    "Batch",
    "Collection",
    "Matrix",
    "Skipped",
    "match_rows",
    "open_collection",
    "open_matrix",
    "shuffled_column",
]
