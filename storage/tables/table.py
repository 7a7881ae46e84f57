"""Finding a table in a file by the columns that are wanted from it."""

import difflib
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patchyard.storage import limits
from patchyard.storage.locations import Location
from patchyard.storage.problems import Problems, decoding, quoted, some
from patchyard.storage.tables.cells import BadNumber, is_missing, parse_numbers, tidy
from patchyard.storage.tables.grids import Grid, open_grids
from patchyard.storage.tables.records import SPLIT
from patchyard.studies.errors import InputError
from patchyard.studies.tables import TableFormat

HEADER_ROWS = 100
"""The header lies within this many rows of the top."""

log = logging.getLogger(__name__)


class Need(NamedTuple):
    """Columns that a study key names. If it is required, a file must have one of them."""

    key: str
    columns: Sequence[str]
    required: bool = True
    spaces: bool = False
    """A cell of one space is a value, as when jsPsych records the space bar."""


@dataclass(frozen=True)
class Table:
    file: Location
    form: TableFormat
    header: list[str]
    columns: dict[str, list[str]]
    """The wanted columns that are present, by the names that they were asked for."""
    others: list[tuple[str, list[str]]]
    """The remaining columns, if they were asked for."""
    rows: list[int]
    """The number in the file of each row."""

    def where(self, index: int) -> str:
        return f"{self.file}, row {self.rows[index]}"

    def numbers(
        self, what: str, cells: dict[int, str], typical: float | None = None, remedy: str = ""
    ) -> NDArray[np.float64]:
        """The values of some cells of a column, given by row, with NaN for missing ones.

        `remedy` replaces the advice on a bad number, for a table that has no study keys.
        """
        distinct = dict.fromkeys(cells.values())
        present = [cell for cell in distinct if not is_missing(cell, self.form.missing)]
        try:
            values = parse_numbers(present, self.form.decimal, typical)
        except BadNumber as error:
            bad, fault, advice = error.args
            index = next(index for index, cell in cells.items() if cell == bad)
            raise InputError(
                f"{self.where(index)}: {what} {quoted(bad)} {fault}. {remedy or advice}."
            ) from None
        return np.array([values.get(cell, np.nan) for cell in cells.values()], np.float64)


class _Header(NamedTuple):
    grid: Grid
    names: list[str]
    row: int
    """Data start after this row."""
    matches: int


def read_table(
    file: Location, needs: Sequence[Need], form: TableFormat | None = None, *, others: bool = False
) -> Table:
    """Read the wanted columns as text. Title rows, empty rows and repeated headers are no data."""
    form = form or TableFormat()
    with decoding(file, "a table"):
        header = _find_header(file, needs, form)
        places = _places(file, header.names, needs, form)
        rest = [i for i in range(len(header.names)) if others and i not in places.values()]
        spaced = {places.get(name) for need in needs if need.spaces for name in need.columns}
        cells, rows = _read_body(file, header, sorted({*places.values(), *rest}), spaced)
    if not (form.encoding or (header.grid.encoding or "utf").startswith("utf")):
        texts = (cell for column in cells.values() for cell in column if not cell.isascii())
        if example := next(texts, None):
            log.warning(
                f"{file} is not Unicode, and is read as {header.grid.encoding}. "
                f'If {quoted(example)} is wrong, name the file\'s "encoding".'
            )
    columns = {name: cells[place] for name, place in places.items()}
    return Table(
        file, form, header.names, columns, [(header.names[i], cells[i]) for i in rest], rows
    )


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", tidy(name).casefold().lstrip("#% "))


def _find_header(file: Location, needs: Sequence[Need], form: TableFormat) -> _Header:
    found, faults = [], []
    for grid in open_grids(file, form):
        top: list[tuple[int, list[str]]] = []
        try:
            for number, row in islice(grid.rows(), HEADER_ROWS):
                if any(cells := [tidy(cell) for cell in row[: limits.TABLE_COLUMNS]]):
                    top.append((number, cells))
        except InputError as error:  # a wrong separator breaks the quoting
            faults.append(error)
        if top:
            found.append(_best_row(grid, top, needs, form.columns))
    most = max((header.matches for header in found), default=0)
    if faults and not most and all(len(header.names) < 2 for header in found):
        raise faults[0]
    if not found:
        raise InputError(f"{file} holds no table. Check that it was saved whole, or leave it out.")
    found = [header for header in found if header.matches == most]
    sheets = [header.grid.sheet for header in found if header.grid.sheet]
    if len(sheets) > 1 and (most or not any(need.required for need in needs)):
        raise InputError(f'{file}: the table could be in {some(sheets)}. Choose one with "sheet".')
    # Spaces count as the separator only if no other cuts the header.
    return max(found, key=lambda h: (len(h.names) > 1 and h.grid.separator != " ", len(h.names)))


def _best_row(
    grid: Grid, top: list[tuple[int, list[str]]], needs: Sequence[Need], given: list[str] | None
) -> _Header:
    """The row that names most required columns, or else the first full of distinct names."""
    if given:
        return _Header(grid, given, -1, sum(_width(row) == len(given) for _, row in top))
    wanted = {_loose(column) for need in needs for column in need.columns}
    required = {_loose(column) for need in needs if need.required for column in need.columns}
    usual = Counter(_width(row) for _, row in top).most_common(1)[0][0]

    def rank(row: list[str]) -> tuple[int, bool, int]:
        names = [_loose(cell) for cell in row if cell]
        full = len(names) >= max(2, usual - 1) and 2 * len(set(names)) > len(names)
        return len(required.intersection(names)), full, len(wanted.intersection(names))

    number, names = max(top, key=lambda candidate: rank(candidate[1]))
    return _Header(grid, names[: _width(names)], number, rank(names)[2])


def _width(row: list[str]) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell), default=0)


def _places(
    file: Location, names: list[str], needs: Sequence[Need], form: TableFormat
) -> dict[str, int]:
    """Where each wanted column is. An exact name comes first: Gender and gender may both be."""
    places = {}
    with Problems() as problems:
        for need in needs:
            for column in need.columns:
                found = [i for i, name in enumerate(names) if name == column]
                found = found or [i for i, n in enumerate(names) if _loose(n) == _loose(column)]
                if found:
                    places[column] = found[0]
                if len(found) > 1:
                    problems.add(
                        f"{file}: columns {found[0] + 1} and {found[1] + 1} could both be "
                        f"{quoted(column)}. Rename one of them."
                    )
            if need.required and not any(column in places for column in need.columns):
                close = difflib.get_close_matches(need.columns[0], names[:1000], 3)
                headless = (
                    "" if places or form.columns else ', or give "columns" if it has no header'
                )
                problems.add(
                    f"{file} has no column {some(need.columns)}; it has "
                    f"{some(filter(None, close + names), 12)}. Name the right one under "
                    f'"{need.key}"{headless}.'
                )
    return places


def _read_body(
    file: Location, header: _Header, places: list[int], spaced: set[int | None]
) -> tuple[dict[int, list[str]], list[int]]:
    cells: dict[int, list[str]] = {place: [] for place in places}
    rows: list[int] = []
    shared: dict[str, str] = {}  # most cells repeat, and are then tidied and held once
    width, lengths = len(header.names), Counter[int]()
    most = min(limits.TABLE_ROWS, limits.TABLE_CELLS // max(1, len(places)))
    length = 0
    for number, row in header.grid.rows():
        if number - header.row > most:
            limits.check_count(file, number - max(0, header.row), most, "or more rows", SPLIT)
        if number <= header.row or not any(map(str.strip, row)):
            continue
        if tidy(row[0]) == header.names[0] and list(map(tidy, row[:width])) == header.names:
            continue
        if header.grid.separator and any(map(str.strip, row[width:])):
            raise InputError(
                f"{file}, row {number} has {_width(row)} cells, but there are {width} column "
                'names. Quote cells that hold the separator, or check "separator" and "columns".'
            )
        length = len(row)
        lengths[length] += 1
        rows.append(number)
        for place, column in cells.items():
            cell = row[place] if place < length else ""
            if cell != " " or place not in spaced:
                cell = shared.get(cell) or shared.setdefault(cell, tidy(cell))
            column.append(cell)
    cut = 1 < length < width and lengths[length] == 1 and len(lengths) == 2 and len(rows) > 2
    if cut and header.grid.open_ended:
        raise InputError(
            f"{file}, row {rows[-1]}: the file ends after {length} of {width} cells, and seems "
            "truncated. Copy it again, or remove that row."
        )
    return cells, rows
