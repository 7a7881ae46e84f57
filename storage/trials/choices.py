"""Trials in which people choose a class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from patchyard.storage.images import Collection
from patchyard.storage.problems import Problems, quoted, some
from patchyard.storage.tables import Need
from patchyard.storage.tables.cells import choose, plain
from patchyard.storage.trials.sheet import (
    Sheet,
    TrialTable,
    optional,
    read_sheets,
    warn_of_lookalikes,
)
from patchyard.storage.trials.stimuli import StimulusIndex
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Trials

PLAUSIBLE_SECONDS = (0.05, 60)
"""Where the median reaction time of a file must lie. The span is about a thousand to one, so
that hardly any times are plausible in both units."""

_REMEDY = 'Mend the name, or leave out instructions and practice with "keep".'


def read_trials(
    section: Trials, collection: Collection | None, conditions: Sequence[str] = (), *, seed: int = 0
) -> TrialTable:
    """Read all of a section's files. `seed` is the one that the experiment page was made with."""
    reader = _ChoiceReader(section, collection, seed)
    table = read_sheets(section, reader.needs.values(), conditions, reader.read)
    if reader.labels is None:
        _check_truth(section, table.frame)
    reader.stimuli.warn_if_base_is_unsure()
    people = table.frame[["subject", "response"]]
    warn_of_lookalikes(section, [*people.items(), *table.conditions.items()])
    return table


class _ChoiceReader:
    """Reads one file after another, sharing what the study and the images say."""

    def __init__(self, section: Trials, collection: Collection | None, seed: int) -> None:
        self.section = section
        self.stimuli = StimulusIndex(section, collection, seed)
        self.labels = collection.labels if collection and section.truth is None else None
        self.classes = dict.fromkeys(self.labels or ())
        self.meanings = {
            name: name for name in [*self.classes, *section.responses.values()] if name
        }
        self.meanings |= section.responses
        truth = None if section.truth == "majority" else section.truth
        self.needs = {
            "subject": optional("subject", section.subject),
            "stimulus": Need("stimulus", section.stimulus),
            "response": Need("response", section.response, spaces=" " in section.responses),
            "rt": optional("rt", section.rt),
            "confidence": optional("confidence", section.confidence),
            "truth": optional("truth", [truth] if truth else False),
        }
        if section.rt_limits:
            self.needs["rt"] = Need("rt", section.rt or ["rt"])
        for answer, name in section.responses.items():
            if self.classes and name and name not in self.classes:
                raise InputError(
                    f'"responses" maps {quoted(answer)} to {quoted(name)}, which is not one of the '
                    f'classes {some(self.classes)}. Mend it, map it to "" to leave such trials '
                    'out, or set "truth".'
                )

    def read(self, sheet: Sheet, problems: Problems) -> pd.DataFrame | None:
        """The kept trials of one file, or None if it has none or has problems."""
        shown = sheet.cells(self.needs["stimulus"])
        sheet.require("no stimulus", shown)
        answers = sheet.cells(self.needs["response"], real=self.meanings, listed=True)
        sheet.require("no response", answers)
        unwanted = {cell for cell in set(answers.values()) if self._meaning(cell) == ""}
        sheet.drop("response left out", (row for row in sheet.kept if answers[row] in unwanted))

        numbers = {}
        with problems.gather():
            numbers["rt"] = self._seconds(sheet)
        with problems.gather():
            cells = sheet.cells(self.needs["confidence"], listed=True)
            numbers["confidence"] = sheet.table.numbers("confidence", cells)
        subjects = sheet.subjects(self.needs["subject"], problems)
        found = sheet.convert(shown, lambda cell: self.stimuli.find(cell, _REMEDY), problems)
        responses = sheet.convert(answers, self._response, problems)
        if not (subjects and found and responses and len(numbers) == 2):
            return None
        names, images = zip(*found, strict=True)
        if self.labels is not None:
            truths: list[str | None] = [self.labels[image] for image in images]
        else:
            cells = sheet.cells(self.needs["truth"], real=self.meanings)
            truths = sheet.convert(cells, lambda c: self._meaning(c) or plain(c) or None, problems)
        return pd.DataFrame(
            {
                "subject": subjects,
                "stimulus": names,
                "image": np.array(images, np.int64),
                "response": responses,
                "truth": pd.Series(truths, sheet.kept, dtype=object),
                **numbers,
            },
            sheet.kept,
        )

    def _meaning(self, cell: str) -> str | None:
        known = choose(cell, self.meanings)
        return None if known is None else self.meanings[known]

    def _response(self, cell: str) -> str:
        meaning = self._meaning(cell)
        if meaning is None and self.meanings:
            raise InputError(
                f"response {quoted(cell)} is not one of "
                f'{some(self.section.responses or self.classes)}. Map it under "responses", '
                'to "" to leave such trials out.'
            )
        return meaning or plain(cell)

    def _seconds(self, sheet: Sheet) -> NDArray[np.float64]:
        """The times of the rows that remain after `rt_limits`."""
        unit = self.section.rt_unit
        per_second = 1000 if unit == "ms" else 1
        cells = sheet.cells(self.needs["rt"], listed=True)
        seconds = sheet.table.numbers("rt", cells, typical=per_second) / per_second
        rows = np.array(sheet.kept, np.int64)
        if (seconds > 0).any():
            median = float(np.median(seconds[seconds > 0]))
            if not PLAUSIBLE_SECONDS[0] <= median <= PLAUSIBLE_SECONDS[1]:
                other = "s" if unit == "ms" else "ms"
                raise InputError(
                    f"{sheet.table.file}: a median reaction time of {median * per_second:g} {unit} "
                    f'is not plausible. Set rt_unit = "{other}" if that is the unit, or check that '
                    '"rt" names times from the onset of the stimulus.'
                )
        if self.section.rt_limits:
            shortest, longest = self.section.rt_limits
            sheet.drop("faster than rt_limits", rows[seconds < shortest].tolist())
            sheet.drop("slower than rt_limits", rows[seconds > longest].tolist())
            return seconds[np.isin(rows, sheet.kept)]
        if negative := rows[seconds < 0].tolist():
            raise InputError(
                f"{sheet.table.where(negative[0])}: rt {quoted(cells[negative[0]])} is negative. "
                'List it under "missing" if it is a code, or set "rt_limits".'
            )
        return seconds


def _check_truth(section: Trials, frame: pd.DataFrame) -> None:
    """A column of true classes must agree with itself, and share its words with the responses."""
    known = frame.dropna(subset="truth").drop_duplicates(["stimulus", "truth"])
    classes = dict.fromkeys(known["truth"])
    with Problems() as problems:
        for stimulus, truths in known[known.duplicated("stimulus", keep=False)].groupby("stimulus"):
            problems.add(
                f"{section.files[0]}: stimulus {quoted(stimulus)} has the true classes "
                f'{some(truths["truth"])}. Name a column under "truth" that has one for each.'
            )
        strange = [name for name in frame["response"].unique() if name not in classes]
        if section.responses and len(strange) < frame["response"].nunique():
            return  # the study has named each of these itself
        if classes and strange:
            problems.add(
                f"{section.files[0]}: the responses {some(strange)} are not among the true "
                f'classes {some(classes)}. Map them under "responses".'
            )
