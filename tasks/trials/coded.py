"""Trials and ratings as arrays of numbers, whoever gave them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from patchyard.methods.behaviour.agreement import majorities
from patchyard.methods.behaviour.levels import Panel, remove_conditions
from patchyard.storage.cache import Array


@dataclass(frozen=True)
class CodedAnswers:
    """An entry for each trial or rating, in the order of the subjects. Missing is -1 or NaN."""

    subject: Array
    stimulus: Array
    response: Array
    truth: Array
    rt: Array
    confidence: Array
    rating: Array
    conditions: Array
    """(trial, column): the value's place among those of each column of `by` and `control`."""

    def __len__(self) -> int:
        return len(self.subject)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = vars(parts[0])
        return cls(**{name: np.concatenate([vars(each)[name] for each in parts]) for name in names})

    def of(self, subjects: slice) -> Self:
        return self[slice(*np.searchsorted(self.subject, [subjects.start, subjects.stop]))]

    @property
    def error(self) -> Array:
        return np.where(self.truth < 0, np.nan, self.response != self.truth)

    def crossed(self, columns: Sequence[int]) -> Array:
        """Each trial's combination of these columns of conditions, numbered from 0."""
        combined = np.zeros(len(self), np.int64)
        for column in self.conditions[:, list(columns)].T:
            flat = combined * (column.max(initial=0) + 2) + column + 1
            combined = np.unique(flat, return_inverse=True)[1]
        return combined

    @property
    def setting(self) -> Array:
        """Each trial's combination of all the conditions that the study names."""
        return self.crossed(range(self.conditions.shape[1]))

    def others_majority(self) -> Array:
        """For each trial, the other subjects' most common answer among these trials, or -1."""
        if not len(self):
            return self.response
        return majorities(self.subject, self.stimulus, self.response)[1]

    def controlled(self, measures: Sequence[str], columns: Sequence[int]) -> Array:
        """(measure, trial), less the effects of these columns of conditions."""
        values = [getattr(self, measure) for measure in measures]
        if columns:
            condition = self.crossed(columns)
            values = [remove_conditions(each, self.subject, condition) for each in values]
        return np.array(values)

    def panels(self, measures: Sequence[str], values: Array, shape: tuple[int, int]) -> list[Panel]:
        """Each measure's row of `values`, less the subjects' levels. Errors have no scale."""
        return [
            Panel.of(each, self.subject, self.stimulus, shape, scaled=measure != "error")
            for measure, each in zip(measures, values, strict=True)
        ]
