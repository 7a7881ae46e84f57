"""Graded ratings of stimuli, from long and wide tables."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from patchyard.storage.files.problems import Problems
from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.tables import Need, TextTable
from patchyard.storage.readers.trials.reading import TrialTable, read_sheets
from patchyard.storage.readers.trials.sheet import Sheet, optional, subject_need
from patchyard.storage.readers.trials.stimuli import StimulusIndex
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Ratings
from patchyard.studies.wording import quoted, some

Columns = list[tuple[str, list[str]]]

_ROW_REMEDY = 'Mend the name, or leave out such rows with "keep".'
_COLUMN_REMEDY = 'List the column under "ignore", or set "prefix" or "stimulus_name".'


def read_ratings(
    section: Ratings,
    collection: Collection | None,
    conditions: Sequence[str] = (),
    *,
    seed: int = 0,
) -> TrialTable:
    """Read all of a section's files. Raters in rows with no subject column are numbered from 1."""
    reader = _RatingReader(section, StimulusIndex(section, collection, seed))
    wide = section.layout != "long"
    return read_sheets(
        reader.stimuli, reader.needs.values(), conditions, reader.read, wide=wide
    ).table()


class _RatingReader:
    def __init__(self, section: Ratings, stimuli: StimulusIndex) -> None:
        self.section, self.stimuli = section, stimuli
        self.needs = {
            "stimulus": optional("stimulus", section.layout != "rater-rows" and section.stimulus),
            "rating": optional("rating", section.layout == "long" and section.rating),
            "ignore": Need("ignore", section.ignore or [], required=False),
        }

    def read(self, sheet: Sheet, problems: Problems) -> pd.DataFrame | None:
        """Every rating of one file, row by row, or None if it has none or has problems."""
        layout, table, columns = self.section.layout, sheet.table, sheet.wide
        if layout != "long" and not columns:
            raise InputError(
                f"{table.file} has no column of ratings among {some(table.header)}. "
                'Check "prefix" and "layout".'
            )
        sheet.apply_keep()
        if layout == "rater-rows":
            cells = [name.removeprefix(self.section.prefix) for name, _ in columns] * len(
                sheet.kept
            )
            found = self._column_stimuli(table, columns) * len(sheet.kept)
            if sheet.has(subject_need(self.section)):
                raters = sheet.subjects(problems)
            else:
                file = f"{sheet.name}/" if len(sheet.tally.files) > 1 else ""
                raters = [f"{file}{row + 1}" for row in sheet.kept]
            subjects = [rater for rater in raters for _ in columns]
        else:
            sheet.require("no stimulus", shown := sheet.cells(self.needs["stimulus"]))
            if layout == "long":
                sheet.require("no rating", sheet.cells(self.needs["rating"], listed=True))
                subjects = sheet.subjects(problems)
            else:
                subjects = [name for name, _ in columns] * len(sheet.kept)
            each = sheet.convert(shown, lambda cell: self.stimuli.find(cell, _ROW_REMEDY), problems)
            cells = [shown[row] for row in sheet.kept for _ in range(len(columns) or 1)]
            found = [stimulus for stimulus in each for _ in range(len(columns) or 1)]
        if layout == "long":
            ratings = table.numbers("rating", sheet.cells(self.needs["rating"], listed=True))
        else:
            ratings = np.column_stack([self._numbers(sheet, *column) for column in columns]).ravel()
        if not (subjects and found):
            return None
        names, images = zip(*found, strict=True)
        frame = pd.DataFrame(
            {"subject": subjects, "stimulus": names, "image": images, "rating": ratings},
            np.repeat(sheet.kept, len(columns) or 1),
        )
        sheet.tally.dropped += Counter({"no rating": int(np.isnan(ratings).sum())})
        return frame.assign(cell=cells).dropna(subset="rating")

    def _column_stimuli(self, table: TextTable, columns: Columns) -> list[tuple[str, int]]:
        found = []
        with Problems() as problems:
            for name, _ in columns:
                try:
                    stimulus = name.removeprefix(self.section.prefix)
                    found.append(self.stimuli.find(stimulus, _COLUMN_REMEDY))
                except InputError as error:
                    problems.add(f"{table.file}, column {quoted(name)}: {error}")
        return found

    def _numbers(self, sheet: Sheet, name: str, cells: list[str]) -> NDArray[np.float64]:
        try:
            return sheet.table.numbers(name, {row: cells[row] for row in sheet.kept})
        except InputError as error:
            raise InputError(f'{error} List columns of other things under "ignore".') from None
