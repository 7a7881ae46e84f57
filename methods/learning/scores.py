"""Means over trials, with resamples that stand for other subjects and other stimuli."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.behaviour.bootstrap import Estimate, Resampling
from patchyard.methods.behaviour.means import ratio, tally
from patchyard.methods.intervals import tail

POWER = 0.8


@dataclass(frozen=True)
class TrialMeans:
    """A stimulus that only one of several subjects saw is drawn with that subject, and no more."""

    subject: Integers
    shared: Integers
    """Each trial's number among the stimuli that are drawn, or -1."""
    resampling: Resampling

    @classmethod
    def of(
        cls,
        subject: Integers,
        stimulus: Integers,
        classes: Integers,
        groups: Integers,
        resamples: int,
        *identity: Any,
    ) -> Self:
        """From each trial's subject and stimulus, and each stimulus's class and group."""
        subjects, subject = np.unique(subject, return_inverse=True)
        group, viewer = groups[stimulus], np.zeros(groups.max() + 1, int)
        viewer[group] = subject
        common = np.isin(group, group[viewer[group] != subject]) | (len(subjects) == 1)
        drawn, shared = np.unique(stimulus[common]), np.full(len(subject), -1)
        shared[common] = np.searchsorted(drawn, stimulus[common])
        drawn = drawn if len(drawn) else stimulus[:1]  # one without trials, which is never drawn
        resampling = Resampling(len(subjects), classes[drawn], resamples, identity, groups[drawn])
        return cls(subject, shared, resampling.among(subject, shared[common]))

    def within(self, values: Floats, cell: Array, cells: int) -> Estimate:
        """(row, cell): the means of (row, trial), over the trials of each cell. -1 is in none."""
        rows = [np.ones(len(cell)), *values]
        subjects, stimuli = self.resampling.subjects, len(self.resampling.classes)
        by_subject = np.array([tally((cell, self.subject), (cells, subjects), x) for x in rows])
        by_stimulus = np.array([tally((cell, self.shared), (cells, stimuli), x) for x in rows])

        def means(copies: Floats, times: Floats) -> Floats:
            # A resample draws either subjects or stimuli, so their effects add.
            count, *sums = by_subject @ copies.T + by_stimulus @ (times.T - 1)
            return ratio(np.array(sums), count)

        return self.resampling.estimate(means)

    def overall(self, values: Floats) -> Estimate:
        """(row,)"""
        return self.within(values, np.zeros(values.shape[1], int), 1)[:, 0]


def subjects_needed(lead: Estimate, subjects: int, comparisons: int) -> Floats:
    """How many would show this lead with 80% power, if its variance falls as one over them.

    The last term allows for a t interval in place of a normal one. It is NaN where
    these subjects do not show that there is a lead at all.
    """
    z = -ndtri(tail(comparisons))
    noise = ratio(lead.deviation, lead.value)
    needed = np.ceil(subjects * ((z + ndtri(POWER)) * noise) ** 2 + z**2 / 2)
    return np.where(lead.interval()[0] > 0, needed, np.nan)
