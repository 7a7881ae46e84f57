"""The rows of one table of answers, from which some are dropped, each with its reason."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from collections.abc import Collection as Values
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import pandas as pd

from patchyard.storage import limits
from patchyard.storage.locations import Location
from patchyard.storage.problems import Problems, quoted, some
from patchyard.storage.tables import Need, Table, read_table
from patchyard.storage.tables.cells import choose, first_item, is_missing, lookalikes, plain
from patchyard.storage.trials.files import list_tables
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Answers, Ratings

T = TypeVar("T")
Cells = dict[int, str]
"""The cells of a column by row, for the rows that are still kept."""

log = logging.getLogger(__name__)


def optional(key: str, given: list[str] | Literal[False] | None) -> Need:
    """Columns that must be there only if the study names them."""
    return Need(key, [key] if given is None else given or [], required=bool(given))


@dataclass(frozen=True, eq=False)
class TrialTable:
    frame: pd.DataFrame
    """A row an answer: subject, stimulus and image, then response, truth, rt and confidence, or
    rating."""
    conditions: pd.DataFrame
    """The same rows, with a column of text for each condition."""
    dropped: dict[str, int]
    """How many answers were left out, by reason."""
    rows_read: int
    """Rows of a long table, or cells of a wide one."""
    files: tuple[str, ...] = ()


@dataclass
class Tally:
    """What all the files of one section came to."""

    files: dict[Location, str] = field(default_factory=dict)
    """Each table, with the name of its subject should it have no column for that."""
    rows_read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    columns: set[str] = field(default_factory=set)
    values: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """The values in each column of `keep`."""

    def check(self, section: Answers, needs: Iterable[Need], kept: int) -> None:
        """Refuse a study whose keys match nothing in any file."""
        where = section.files[0]
        with Problems() as problems:
            for need in needs:
                for column in need.columns:
                    if need.required and column not in self.columns:
                        problems.add(
                            f'{where}: no file has the column {quoted(column)}. Mend "{need.key}".'
                        )
            for column, wanted in section.keep.items():
                present = self.values[column]
                for value in set(wanted) - {choose(cell, wanted) for cell in present}:
                    message = (
                        f"{where}: no row has {quoted(value)} in the column {quoted(column)}, "
                        f'which holds {some(present)}. Check "keep".'
                    )
                    (log.warning if kept else problems.add)(message)
            if not kept:
                reasons = "; ".join(f"{why}: {count:,}" for why, count in self.dropped.items())
                problems.add(
                    f"{where}: none of {self.rows_read:,} rows is left ({reasons or 'no data'}). "
                    "Check the files, and the columns that the study names."
                )


class Sheet:
    def __init__(self, table: Table, section: Answers, tally: Tally) -> None:
        self.table, self._section, self.tally = table, section, tally
        self.name = tally.files[table.file]
        prefix = section.prefix if isinstance(section, Ratings) else ""
        # The answers in a row of a wide table. A column with no name holds row numbers.
        self.wide = [(name, own) for name, own in table.others if name and name.startswith(prefix)]
        self._weight = len(self.wide) or 1
        self.kept = list(range(len(table.rows)))
        tally.rows_read += self._weight * len(table.rows)
        tally.columns.update(table.columns)
        for column, wanted in section.keep.items():
            cells = table.columns[column]
            distinct = dict.fromkeys(cells)
            tally.values[column].update(distinct)
            left_out = {cell for cell in distinct if choose(cell, wanted) is None}
            self.drop(f"left out by keep.{column}", (r for r in self.kept if cells[r] in left_out))

    def drop(self, reason: str, rows: Iterable[int]) -> None:
        if dropped := set(rows):
            self.tally.dropped[reason] += self._weight * len(dropped)
            self.kept = [row for row in self.kept if row not in dropped]

    def require(self, reason: str, cells: Cells) -> None:
        self.drop(reason, (row for row in self.kept if not cells[row]))

    def has(self, need: Need) -> bool:
        return any(column in self.table.columns for column in need.columns)

    def cells(self, need: Need, *, real: Values[str] = (), listed: bool = False) -> Cells:
        """The first value among some columns, or "". What is `real` is never missing, even NA."""

        def value(cell: str) -> str:
            cell = first_item(cell) if listed else cell
            return "" if is_missing(cell, self._section.missing) and cell not in real else cell

        merged = dict.fromkeys(self.kept, "")
        for name in need.columns:
            if column := self.table.columns.get(name):
                values = {cell: value(cell) for cell in set(column)}
                merged = {row: earlier or values[column[row]] for row, earlier in merged.items()}
        return merged

    def convert(self, cells: Cells, convert: Callable[[str], T], problems: Problems) -> list[T]:
        """Convert each distinct kept cell once. A problem is told at its first row."""
        firsts = {cells[row]: row for row in reversed(self.kept)}
        values = {}
        for cell, row in sorted(firsts.items(), key=lambda item: item[1]):
            try:
                values[cell] = convert(cell)
            except InputError as error:
                problems.add_first(str(error), self.table.where(row))
        return [values[cells[row]] for row in self.kept] if len(values) == len(firsts) else []

    def subjects(self, need: Need, problems: Problems) -> list[str]:
        """A file that names one subject, if only in one row, is that subject's throughout."""
        columns = [self.table.columns[name] for name in need.columns if name in self.table.columns]
        cells = [next(filter(None, row), "") for row in zip(*columns, strict=True)]
        named = set(cells) - {""}
        if len(named) < 2:
            return [plain(named.pop()) if named else self.name] * len(self.kept)

        def subject(cell: str) -> str:
            if not cell:
                raise InputError('there is no subject. Fill it in, or drop such rows with "keep".')
            return plain(cell)

        return self.convert(dict(enumerate(cells)), subject, problems)


def warn_of_lookalikes(section: Answers, columns: Iterable[tuple[str, Iterable[str]]]) -> None:
    for name, values in columns:
        if alike := lookalikes(values):
            log.warning(
                f"{section.files[0]}: {name} has the values {some(alike)}, which are kept apart. "
                "If they are one, spell them the same."
            )


def read_sheets(
    section: Answers,
    needs: Iterable[Need],
    conditions: Sequence[str],
    read: Callable[[Sheet, Problems], pd.DataFrame | None],
    *,
    wide: bool = False,
) -> TrialTable:
    """All of a section's files. `read` gives the answers of one, indexed by their rows in it."""
    needs = [*needs, *(Need("keep", [column]) for column in section.keep)]
    needs += [Need('by" or "control', [column]) for column in conditions]
    tally = Tally()
    frames: list[pd.DataFrame] = []
    levels = []
    with Problems() as problems:
        tally.files = list_tables(section.files, problems)
        for file in tally.files:
            kept, remedy = sum(map(len, frames)), "Split the analysis."
            limits.check_count(section.files[0], kept, limits.TABLE_ROWS, "answers", remedy)
            with problems.gather():
                table = read_table(file, needs, section, others=wide)
                if (frame := read(Sheet(table, section, tally), problems)) is not None:
                    own = {c: [plain(table.columns[c][r]) for r in frame.index] for c in conditions}
                    frames.append(frame)
                    levels.append(pd.DataFrame(own, frame.index))
    tally.check(section, needs, sum(map(len, frames)))
    return TrialTable(
        pd.concat(frames, ignore_index=True),
        pd.concat(levels, ignore_index=True),
        dict(tally.dropped),
        tally.rows_read,
        tuple(file.url for file in tally.files),
    )
