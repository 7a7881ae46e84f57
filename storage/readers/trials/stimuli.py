"""From a table's stimuli to a collection's images."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import pandas as pd

from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.images.derived import copies_each
from patchyard.storage.readers.names import (
    AmbiguousName,
    NameIndex,
    UnknownName,
    folders_of,
    row_number,
    unwrap,
)
from patchyard.storage.readers.tables.cells import KeptCells, plain
from patchyard.storage.readers.trials.levels import check_levels, no_levels
from patchyard.storage.readers.trials.opaque import OPAQUE, opaque_names
from patchyard.storage.readers.trials.sheet import Sheet
from patchyard.storage.readers.trials.tally import Tally
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Answers
from patchyard.studies.wording import quoted, some

LACKING = "a stimulus that the dataset lacks"

Surround = tuple[str, str]
"""What a cell says besides a file's name: its folders, and the attributes of an <img> tag."""


class UnknownStimulus(InputError):
    """The dataset has no image of its name."""


class StimulusIndex:
    """Finds the image of each stimulus, once for all files.

    With `strangers`, stimuli that the collection lacks are taken as if there were none.
    """

    def __init__(
        self, section: Answers, collection: Collection | None, seed: int, *, strangers: bool = False
    ) -> None:
        self.section, self.collection, self._seed = section, collection, seed
        self._strangers = strangers
        derivation = collection and collection.derivation
        self._source = source = derivation.source if derivation else collection
        self._copies = copies_each(collection)
        self._index = NameIndex(source.names, source.files) if source else NameIndex(())
        self._rows: dict[str, int] = {}
        """In the source, of the cells that name one of its images."""
        self.exact: dict[str, int] = {}
        """The rows of the cells that name a distorted copy."""
        self._lacking: set[str] = set()
        check_levels(section, collection)

    def find(self, cell: str, remedy: str) -> tuple[str, int]:
        """The image's name and row; without a collection, the cell itself and -1.

        Where `levels` say which copy of an image was shown, this is its first: see `shown_copies`.
        """
        if self.collection is None or (self._strangers and self.lacks(cell)):
            return plain(self._captured(cell, remedy)).replace("\\", "/"), -1
        row = self._shown(cell, remedy)
        return self.collection.names[row], row

    def _shown(self, cell: str, remedy: str) -> int:
        assert self._source is not None
        if cell not in self._rows and cell not in self.exact:
            name = self._captured(cell, remedy)
            if (copy := self._copy(name)) is not None:
                self.exact[cell] = copy
            else:
                row = self._row(self._source, name, remedy)
                if self._copies > 1 and not self.section.levels:
                    raise InputError(no_levels(self.collection))
                self._rows[cell] = row
        return self.exact[cell] if cell in self.exact else self._rows[cell] * self._copies

    def _copy(self, name: str) -> int | None:
        """The row of a distorted copy with this name, or with this one on the experiment page."""
        if self.collection is self._source:
            return None
        opaque = OPAQUE.fullmatch(unwrap(name))
        return self._opaque.get(opaque[1]) if opaque else self._copy_names.get(name)

    def lacks(self, cell: str) -> bool:
        """Whether no image has this name. One that several could have is an error of its own."""
        if self.collection is not None and cell not in self._lacking:
            try:
                self._shown(cell, "")
            except InputError as error:
                if isinstance(error, UnknownStimulus):
                    self._lacking.add(cell)
        return cell in self._lacking

    def sift(self, sheet: Sheet, shown: KeptCells) -> None:
        """With `partial`, leave out the rows whose stimulus the dataset lacks."""
        if self.section.partial and not self._strangers:
            lacking = set(filter(self.lacks, {shown[row] for row in sheet.kept}))
            sheet.drop(LACKING, (row for row in sheet.kept if shown[row] in lacking))

    def look_up(self, cell: str) -> tuple[str, int] | None:
        """The same for a cell that may be no stimulus, such as a page of instructions."""
        with suppress(InputError):
            return self.find(cell, "")
        return None

    def is_image(self, cell: str) -> bool:
        return (found := self.look_up(cell)) is not None and found[1] >= 0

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
                if collection is self.collection and opaque[1] in self._opaque:
                    return self._opaque[opaque[1]]
                remedy = (
                    "If the experiment page saved it, use the seed, the image files and any "
                    "distortions that the page was made from."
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
            kind = InputError if isinstance(error, AmbiguousName) else UnknownStimulus
            raise kind(f"stimulus {quoted(cell)} {error}. {remedy}") from None

    def _name_within(self, cell: str) -> str | None:
        for mark in re.finditer(r"[^\w.]|_", cell[:200]):
            with suppress(UnknownName):
                self._index.find(cell[mark.end() :])
                return cell[mark.end() :]
        return None

    @cached_property
    def _opaque(self) -> dict[str, int]:
        assert self.collection is not None
        return {name: row for row, name in enumerate(opaque_names(self.collection, self._seed))}

    @cached_property
    def _copy_names(self) -> dict[str, int]:
        assert self.collection is not None
        return {name: row for row, name in enumerate(self.collection.names)}

    def check_base(self, cells: Iterable[str]) -> None:
        """Numbers from 1 that are read as from 0 would pair each answer with the wrong image."""
        if self._source and self._source.numbered and self.section.stimulus_base is None:
            numbers = (cell for cell in cells if not OPAQUE.fullmatch(unwrap(cell)))
            rows = [self._rows[cell] for cell in numbers if cell in self._rows]
            if rows and min(rows) > 0:
                raise InputError(
                    f"{self.section.files[0]}: the stimuli run from {min(rows):,} to {max(rows):,}"
                    f", and could count the {len(self._source):,} images from 0 or from 1. Set "
                    "stimulus_base = 0 (as Python counts) or 1 (as MATLAB and R do)."
                )

    def strays(self, origins: pd.DataFrame, tally: Tally) -> list[str]:
        """The cells that have an image's name, but in another folder: practice/01.png, say.

        Where one sitting shows an image under two paths, they are two stimuli, and the one whose
        folders agree further with the image's own is that image.
        """
        spellings: dict[int, dict[Surround, str]] = defaultdict(dict)
        written = [cell for cell in origins["cell"].unique() if cell in self._rows]
        if all(map(str.isdigit, written)) and len({*map(self._rows.get, written)}) == len(written):
            return []  # numbers have no folders
        for cell in written:
            spellings[self._rows[cell]].setdefault(self._place(cell), cell)
        rivals = {row for row, places in spellings.items() if len(places) > 1}
        cells = [cell for cell in written if self._rows[cell] in rivals]
        sittings = defaultdict(set)
        shown = origins.loc[origins["cell"].isin(cells), ["source", "subject", "cell"]]
        for source, subject, cell in shown.drop_duplicates().itertuples(index=False):
            sittings[source, subject, self._rows[cell]].add(self._place(cell))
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
            place, row, name = self._place(cell), self._rows[cell], self._captured(cell, "")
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
