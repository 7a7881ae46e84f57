"""From a table's stimuli to a collection's images."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import pandas as pd

from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.names import (
    AmbiguousName,
    NameIndex,
    UnknownName,
    folders_of,
    row_number,
    unwrap,
)
from patchyard.storage.readers.tables.cells import plain
from patchyard.storage.readers.trials.opaque import OPAQUE, opaque_names
from patchyard.storage.readers.trials.tally import Tally
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Answers
from patchyard.studies.wording import quoted, some

Surround = tuple[str, str]
"""What a cell says besides a file's name: its folders, and the attributes of an <img> tag."""


class StimulusIndex:
    """Finds the image of each stimulus, once for all files."""

    def __init__(self, section: Answers, collection: Collection | None, seed: int) -> None:
        self.section, self._collection, self._seed = section, collection, seed
        self._index = NameIndex(collection.names, collection.files) if collection else NameIndex(())
        self._found: dict[str, tuple[str, int]] = {}

    def find(self, cell: str, remedy: str) -> tuple[str, int]:
        """The image's name and row; without a collection, the cell itself and -1."""
        if self._collection is None:
            return plain(self._captured(cell, remedy)).replace("\\", "/"), -1
        if cell not in self._found:
            row = self._row(self._collection, self._captured(cell, remedy), remedy)
            self._found[cell] = self._collection.names[row], row
        return self._found[cell]

    def look_up(self, cell: str) -> tuple[str, int] | None:
        """The same for a cell that may be no stimulus, such as a page of instructions."""
        with suppress(InputError):
            return self.find(cell, "")
        return None

    def is_image(self, cell: str) -> bool:
        return self._collection is not None and self.look_up(cell) is not None

    def _captured(self, cell: str, remedy: str) -> str:
        if (pattern := self.section.stimulus_pattern) is None:
            return cell
        found = re.search(pattern, unwrap(cell)) or re.search(pattern, cell)
        if not found or not found[1]:
            raise InputError(f'"stimulus_pattern" finds nothing in {quoted(cell)}. {remedy}')
        return found[1]

    def _row(self, collection: Collection, cell: str, remedy: str) -> int:
        base = self.section.stimulus_base
        counted = collection.numbered or base is not None
        template = self.section.stimulus_name
        try:
            if counted:
                return row_number(cell, base or 0, len(collection))
            try:
                return self._index.find(template.replace("{}", cell))
            except UnknownName:
                return self._index.find(template.replace("{}", plain(cell)))
        except UnknownName as error:
            if opaque := OPAQUE.fullmatch(unwrap(cell)):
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
            elif remedy and cell.lower().count("<img") > 1:
                remedy = 'Of several pictures, pick one out with a "stimulus_pattern".'
            elif remedy and "<" not in cell and (within := self._name_within(cell)):
                remedy = (
                    f"It holds the name {quoted(within)}: pick that out with a "
                    "\"stimulus_pattern\", such as '_([^_]+)$'."
                )
            raise InputError(f"stimulus {quoted(cell)} {error}. {remedy}") from None

    def _name_within(self, cell: str) -> str | None:
        for mark in re.finditer(r"[^\w.]|_", cell[:200]):
            with suppress(UnknownName):
                self._index.find(cell[mark.end() :])
                return cell[mark.end() :]
        return None

    @cached_property
    def _opaque(self) -> dict[str, int]:
        assert self._collection is not None
        return {name: row for row, name in enumerate(opaque_names(self._collection, self._seed))}

    def check_base(self, cells: Iterable[str]) -> None:
        """Numbers from 1 that are read as from 0 would pair each answer with the wrong image."""
        if self._collection and self._collection.numbered and self.section.stimulus_base is None:
            rows = [self._found[cell][1] for cell in cells if not OPAQUE.fullmatch(unwrap(cell))]
            if rows and min(rows) > 0:
                raise InputError(
                    f"{self.section.files[0]}: the stimuli run from {min(rows):,} to {max(rows):,}"
                    f", and could count the {len(self._collection):,} images from 0 or from 1. Set "
                    "stimulus_base = 0 (as Python counts) or 1 (as MATLAB and R do)."
                )

    def strays(self, origins: pd.DataFrame, tally: Tally) -> list[str]:
        """The cells that have an image's name, but in another folder: practice/01.png, say.

        Where one sitting shows an image under two paths, they are two stimuli, and the one whose
        folders agree further with the image's own is that image.
        """
        spellings: dict[int, dict[Surround, str]] = defaultdict(dict)
        written = origins["cell"].unique().tolist() if self._collection else []
        for cell in written:
            spellings[self._found[cell][1]].setdefault(self._place(cell), cell)
        rivals = {row for row, places in spellings.items() if len(places) > 1}
        cells = [cell for cell in written if self._found[cell][1] in rivals]
        sittings = defaultdict(set)
        shown = origins.loc[origins["cell"].isin(cells), ["source", "subject", "cell"]]
        for source, subject, cell in shown.drop_duplicates().itertuples(index=False):
            sittings[source, subject, self._found[cell][1]].add(self._place(cell))
        foreign: set[Surround] = set()
        for (source, _, row), places in sittings.items():
            depth = {place: self._index.agreement(place[0], row)[0] for place in places}
            best = [place for place in places if depth[place] == max(depth.values())]
            if len(best) > 1:
                tied = some(sorted(spellings[row][place] for place in best))
                raise InputError(
                    f"{source}: {tied} fit the same "
                    'image. If they differ, put each in the dataset or leave one out with "keep". '
                    "If they are one picture, set stimulus_pattern = '([^/\\\\]+)$'."
                )
            foreign |= {place for place in places - {*best} if not self._is_own(place, row)}
        strays = [cell for cell in written if foreign and self._place(cell) in foreign]
        if strays:
            tally.warn(
                f"{some(strays, 3)} are left out: the dataset has images of those names, but "
                "from another folder. Add theirs to the dataset or, if they are the same "
                'pictures, drop the folder with "stimulus_pattern".'
            )
        self._doubt_if_merged({*written} - {*strays}, tally)
        return strays

    def _doubt_if_merged(self, cells: set[str], tally: Tally) -> None:
        """Name cells that may be other pictures than the image that they are taken for."""
        kinds: dict[int, dict[object, str]] = defaultdict(dict)
        agree: dict[bool, list[str]] = {False: [], True: []}
        for cell in sorted(cells):
            place, row, name = self._place(cell), self._found[cell][1], self._captured(cell, "")
            file, query = re.split(r"[\\/]", unwrap(name))[-1], re.findall(r"\?\w+=\w+", name)
            kinds[row].setdefault((self._is_own(place, row) or place, file, *query), cell)
            if place[0]:
                agree[self._index.agreement(place[0], row)[0] > 0].append(cell)
        remedy = "If they are different pictures, put each in the dataset. If not"
        if merged := next((own for own in kinds.values() if len(own) > 1), None):
            tally.doubt("paths", f"{some(merged.values(), 3)} fit one image. {remedy}")
        elif agree[False] and agree[True]:
            tally.doubt(
                "paths",
                f"{some(agree[False], 3)} fit images of another folder, unlike "
                f"{quoted(agree[True][0])}. {remedy}",
            )

    def _place(self, cell: str) -> Surround:
        name = self._captured(cell, "")
        tag = re.search(r"<img[^<>]*", name, re.IGNORECASE)
        looks = re.sub(r"src\s*=\s*\S+", "", tag[0]).strip(" /") if tag else ""
        return "".join(f"{folder}/" for folder in folders_of(name)), looks

    def _is_own(self, place: Surround, row: int) -> bool:
        return self._index.agreement(place[0], row)[1]
