"""Tables as people and their programs save them, read into columns of text."""

from patchyard.storage.readers.tables.headers import Need, NoColumns
from patchyard.storage.readers.tables.table import TextTable, read_table

__all__ = ["Need", "NoColumns", "TextTable", "read_table"]
