"""Public data that a study names as `builtin:<name>`, fetched once and checked by SHA-256."""

from patchyard.storage.readers.builtin.catalogue import (
    Builtin,
    data_folder,
    find_builtin,
    list_builtin,
)
from patchyard.storage.readers.builtin.fetching import fetch_builtin, fetch_listing
from patchyard.storage.readers.builtin.splits import published_splits

__all__ = [
    "Builtin",
    "data_folder",
    "fetch_builtin",
    "fetch_listing",
    "find_builtin",
    "list_builtin",
    "published_splits",
]
