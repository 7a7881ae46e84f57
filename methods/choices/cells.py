"""Trials gathered into cells, which are what a model can tell apart."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from patchyard.methods.arrays import Array, Booleans, Floats, Integers
from patchyard.methods.behaviour.means import tally


def sum_by(index: Integers, count: int, values: Array) -> Floats:
    """(count, ...): the sum of the rows that have each index."""
    rows = np.arange(len(index))
    sums: Floats = (
        sparse.csr_array((np.ones(len(rows)), (index, rows)), (count, len(rows))) @ values
    )
    return sums


def one_hot(codes: Integers, count: int) -> Floats:
    """(n, count), with a row of zeros for a code of -1."""
    return np.asarray(codes[:, None] == np.arange(count), np.float64)


@dataclass(frozen=True)
class TrialCells:
    """A cell is one stimulus, with one true class, in one condition of `control`.

    A model that saw the stimulus at several levels has a cell for each such variant.
    """

    stimulus: Integers
    condition: Integers
    truth: Integers
    """The true class, or -1. It is never a majority of the answers."""
    counts: Floats
    """(cell, answer)"""
    shown: Floats
    """(cell,): its trials, answered or not, and 1 for an image that nobody saw."""
    of_trial: Integers
    groups: Integers
    """(stimulus,): those of one group are left out together."""

    @classmethod
    def of(
        cls,
        stimulus: Integers,
        condition: Integers,
        truth: Integers,
        response: Integers,
        answers: int,
        classes: Integers,
        groups: Integers,
        variant: Integers | int = 0,
    ) -> "TrialCells":
        """From trials, and from the `classes` and `groups` of all images.

        An image that nobody saw gets an empty cell in the commonest condition.
        """
        unseen = np.setdiff1d(np.arange(len(groups)), stimulus)
        commonest = np.full(len(unseen), np.bincount(condition).argmax())
        keys = np.hstack(
            [
                [stimulus, condition, truth + 1, np.broadcast_to(variant, stimulus.shape)],
                [unseen, commonest, classes[unseen] + 1, np.zeros_like(unseen)],
            ]
        )
        shape = keys.max(axis=1) + 1
        flat = np.ravel_multi_index(tuple(keys), shape)
        found, cell, shown = np.unique(flat, return_inverse=True, return_counts=True)
        own, setting, known, _ = np.unravel_index(found, shape)
        of_trial = cell[: len(stimulus)]
        counts = tally((of_trial, response), (len(found), answers))
        return cls(own, setting, known - 1, counts, shown * 1.0, of_trial, groups)

    def __len__(self) -> int:
        return len(self.stimulus)

    @property
    def answers(self) -> int:
        return int(self.counts.shape[1])

    @property
    def conditions(self) -> int:
        return int(self.condition.max()) + 1

    def only(self, stimuli: Booleans) -> "TrialCells":
        """With the answers to these stimuli alone. A fit is given nothing else."""
        return replace(self, counts=self.counts * stimuli[self.stimulus, None])

    def total(self, values: Array) -> Floats:
        """From (cell, ...) to each stimulus's sum."""
        return sum_by(self.stimulus, len(self.groups), values)

    def average(self, values: Array) -> Floats:
        """From (cell, k) to the mean over each stimulus's trials."""
        shown = self.shown[:, None]
        return self.total(values * shown) / self.total(shown)
