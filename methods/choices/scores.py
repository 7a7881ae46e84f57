"""Figures over trials, each with its value in resamples of subjects and stimuli."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.behaviour.agreement import kappa
from patchyard.methods.behaviour.bootstrap import Z95, Estimate, Resampling
from patchyard.methods.behaviour.means import cell_means, ratio, tally
from patchyard.methods.choices.cells import sum_by

_FEW = 200  # resamples of a table with very many cells
_PAIRS = 1 << 19  # of subjects, held at once


def _times(drawn: Integers) -> Floats:
    """(stimulus, row): how often each was drawn."""
    return np.array([np.bincount(row, minlength=len(row)) for row in drawn], np.float64).T


@dataclass(frozen=True)
class Scoring:
    """Who saw what on each trial. Every figure draws the same resamples, so any two are paired."""

    subject: Integers
    stimulus: Integers
    resampling: Resampling

    @property
    def shape(self) -> tuple[int, int]:
        return self.resampling.subjects, len(self.resampling.classes)

    def means(self, values: Floats) -> Estimate:
        """(k,): the mean of each row of (k, trial), over the trials where it is not NaN."""
        known = ~np.isnan(values)
        columns = np.vstack([np.where(known, values, 0), known]).T
        sums = self._sums(sum_by(self._visits[1], len(self._visits[0]), columns).T, self.resampling)
        value, resampled = (ratio(*np.split(each, 2)) for each in (sums.value, sums.resampled))
        return Estimate(value, resampled)

    def table(self, rows: Integers, columns: Integers, shape: tuple[int, int]) -> Floats:
        """(value, low or high; row; column): counts of trials. An index of -1 is not counted."""
        kept = (rows >= 0) & (columns >= 0)
        flat = np.ravel_multi_index((rows[kept], columns[kept]), shape)
        filled, place = np.unique(flat, return_inverse=True)
        size = len(filled), len(self._visits[0])
        trials = csr_array((np.ones(len(place)), (place, self._visits[1][kept])), size)
        counts = self._sums(trials, replace(self.resampling, resamples=_FEW))
        table = np.zeros((3, *shape))
        table.reshape(3, -1)[:, filled] = counts.value, *counts.interval((0, np.inf))
        return table

    def model_kappa(self, right: Floats, model_right: Floats) -> Estimate:
        """(model,): mean κ with a subject. `right` (trial,) and (model, trial) are 1, 0 or NaN."""
        known = ~np.isnan(right) & ~np.isnan(model_right)
        parts = right * model_right, right, model_right, 1.0
        tables = [[self._by_visit(row) for row in np.where(known, each, 0)] for each in parts]

        def statistic(copies: Floats, drawn: Integers) -> Floats:
            times = _times(drawn)
            each = kappa(*(np.array([table @ times for table in part]) for part in tables))
            return ratio(np.nansum(each * copies.T, 1), np.sum(~np.isnan(each) * copies.T, 1))

        return self.resampling.estimate(statistic)

    def mutual_kappa(self, right: Floats) -> Estimate:
        """The mean κ of a pair of subjects, over all pairs of their trials of one stimulus.

        Comparing every pair in every resample is too slow. A resample's value is therefore taken
        to first order, from the mean's slope in the weight of each subject and each stimulus.
        """
        hits, shown = self._by_visit(np.nan_to_num(right)), self._by_visit(1.0 - np.isnan(right))
        subjects, stimuli = self.shape
        sums, partners, slope = np.zeros(subjects), np.zeros(subjects), np.zeros(stimuli)
        size = max(1, _PAIRS // max(subjects, stimuli // 8))
        for start in range(0, subjects, size):
            own = slice(start, start + size)
            pairs = (hits, hits), (hits, shown), (shown, hits), (shown, shown)
            counts = [(first[own] @ second.T).toarray() for first, second in pairs]
            np.fill_diagonal(counts[3][:, start:], 0)
            each = kappa(*counts)
            sums[own], partners[own] = np.nansum(each, axis=1), np.sum(~np.isnan(each), axis=1)
            for (first, second), by_count in zip(pairs, _kappa_slopes(each, *counts), strict=True):
                slope += first[own].multiply(np.nan_to_num(by_count) @ second).sum(axis=0)
        value = ratio(sums.sum(), partners.sum())
        by_subject = 2 * (sums - value * partners)
        return self.resampling.estimate(
            lambda copies, drawn: (
                value
                + ratio((copies - 1) @ by_subject + slope @ (_times(drawn) - 1), partners.sum())
            )
        )

    def subject_means(self, values: Floats) -> Floats:
        """(value, low or high; subject): each subject's mean, with its t interval over trials."""
        where, shape = (self.subject,), self.shape[:1]
        centre, n = cell_means(where, shape, values), tally(where, shape, ~np.isnan(values))
        squares = cell_means(where, shape, (values - centre[self.subject]) ** 2)
        half = stdtrit(n - 1, 0.975) * np.sqrt(ratio(squares, n - 1))
        return np.array([centre, centre - half, centre + half])

    def subject_rates(self, events: Floats) -> Floats:
        """The same for 1, 0 or NaN, with Wilson's interval, which has a width at 0 and at 1."""
        where, shape = (self.subject,), self.shape[:1]
        rate, n = cell_means(where, shape, events), tally(where, shape, ~np.isnan(events))
        pull = ratio(np.array(Z95**2), n)
        half = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        low, high = ((rate + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
        return np.array([rate, low.clip(0, rate), high.clip(rate, 1)])

    @cached_property
    def _visits(self) -> tuple[Integers, Integers]:
        """The distinct pairs of a subject and a stimulus, and each trial's place among them."""
        flat = np.ravel_multi_index((self.subject, self.stimulus), self.shape)
        return np.unique(flat, return_inverse=True)

    def _by_visit(self, values: Array) -> csr_array:
        return csr_array((values, (self.subject, self.stimulus)), self.shape)

    def _sums(self, table: Array | csr_array, resampling: Resampling) -> Estimate:
        """(k,) from (k, visit)."""
        who, what = np.divmod(self._visits[0], self.shape[1])
        return resampling.estimate(
            lambda copies, drawn: (
                table @ (copies.T[who] * np.ascontiguousarray(_times(drawn))[what])
            )
        )


def _kappa_slopes(
    value: Floats, both: Array, first: Array, second: Array, n: Array
) -> list[Floats]:
    """The derivatives of κ = 2(b - pq)/(p + q - 2pq) in its four counts."""
    b, p, q = (ratio(count, n) for count in (both, first, second))
    scale = ratio(np.array(1), n * (p + q - 2 * p * q))
    by_p, by_q = (-2 * other - value * (1 - 2 * other) for other in (q, p))
    return [2 * scale, by_p * scale, by_q * scale, -(2 * b + by_p * p + by_q * q) * scale]


def explained(model: Estimate, floor: Estimate, ceiling: Estimate) -> Estimate:
    """The share of the way from the floor's loss to the ceiling's; NaN if that way is not down.

    Resamples are taken to first order, since the way itself can vanish in one of them.
    """
    gain, gap = floor - model, floor - ceiling
    value = ratio(gain.value, gap.value)
    moved = gain.resampled - value[..., None] * gap.resampled
    return Estimate(value, value[..., None] + ratio(moved, gap.value))


def likeliest(probability: Floats) -> Integers:
    """Each row's likeliest answer, or -1 for a tie."""
    tied = np.sum(probability == probability.max(axis=-1, keepdims=True), axis=-1) != 1
    return np.where(tied, -1, probability.argmax(axis=-1))


def total_variation(first: Floats, second: Floats) -> Floats:
    """The share of answers that would have to change, to turn one distribution into the other."""
    distance: Floats = np.abs(first - second).sum(axis=-1) / 2
    return distance
