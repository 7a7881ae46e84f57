"""From a table's stimuli to a collection's images."""

import logging
from functools import cached_property

from patchyard.storage.images import Collection
from patchyard.storage.names import AmbiguousName, NameIndex, UnknownName, row_number
from patchyard.storage.problems import quoted
from patchyard.storage.tables.cells import plain
from patchyard.storage.trials.opaque import OPAQUE, opaque_names
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Answers

log = logging.getLogger(__name__)


class StimulusIndex:
    """Finds the image of each stimulus, once for all files."""

    def __init__(self, section: Answers, collection: Collection | None, seed: int) -> None:
        self._section, self._collection, self._seed = section, collection, seed
        self._index = NameIndex(collection.names if collection else ())
        self._found: dict[str, tuple[str, int]] = {}

    def find(self, cell: str, remedy: str) -> tuple[str, int]:
        """The image's name and row; without a collection, the cell itself and -1."""
        if self._collection is None:
            return plain(cell).replace("\\", "/"), -1
        if cell not in self._found:
            row = self._row(self._collection, cell, remedy)
            self._found[cell] = self._collection.names[row], row
        return self._found[cell]

    def _row(self, collection: Collection, cell: str, remedy: str) -> int:
        base = self._section.stimulus_base
        counted = collection.numbered or base is not None
        template = self._section.stimulus_name
        try:
            if counted:
                return row_number(cell, base or 0, len(collection))
            try:
                return self._index.find(template.replace("{}", cell))
            except UnknownName:
                return self._index.find(template.replace("{}", plain(cell)))
        except UnknownName as error:
            if opaque := OPAQUE.fullmatch(cell):
                if opaque[1] in self._opaque:
                    return self._opaque[opaque[1]]
                remedy = (
                    "If the experiment page saved it, use the seed and the image files that the "
                    "page was made from."
                )
            elif isinstance(error, AmbiguousName):
                remedy = 'Give its folder or extension, in the table or with "stimulus_name".'
            elif plain(cell).isdigit():
                remedy = (
                    'Check "stimulus_base".'
                    if counted
                    else 'Build the name with "stimulus_name", restore leading zeros that a '
                    'spreadsheet dropped, or set "stimulus_base" if it counts the images.'
                )
            raise InputError(f"stimulus {quoted(cell)} {error}. {remedy}") from None

    @cached_property
    def _opaque(self) -> dict[str, int]:
        assert self._collection is not None
        return {name: row for row, name in enumerate(opaque_names(self._collection, self._seed))}

    def warn_if_base_is_unsure(self) -> None:
        """Numbers from 1 that are read as from 0 would pair each answer with the wrong image."""
        if self._collection and self._collection.numbered and self._section.stimulus_base is None:
            rows = [row for cell, (_, row) in self._found.items() if not OPAQUE.fullmatch(cell)]
            if rows and min(rows) > 0:
                log.warning(
                    f"{self._section.files[0]}: stimuli are taken to count the images from 0, "
                    'though none is 0. Set "stimulus_base" to 0 or 1 to settle it.'
                )
