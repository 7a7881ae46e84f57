"""95% intervals from resampling both subjects and stimuli.

A resample holds only about 63% of the subjects, so its means are noisier and its correlations
weaker than the sample's. Percentiles would inherit that bias. The intervals therefore take only
their width from the resamples, and are centred on the estimate.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.behaviour.means import ratio, standard_error
from patchyard.methods.intervals import UNBOUNDED
from patchyard.methods.seeding import generator

Z95 = float(ndtri(0.975))
BLOCK = 20_000  # resamples × stimuli held at once


@dataclass(frozen=True)
class Estimate:
    """A statistic, and along a last axis its value in each resample."""

    value: Floats
    resampled: Floats

    @property
    def deviation(self) -> Floats:
        """The standard deviation over resamples; NaN if most of them leave it undefined."""
        n = np.sum(~np.isnan(self.resampled), axis=-1)
        spread = standard_error(self.resampled, axis=-1) * np.sqrt(n)
        return np.where(2 * n > self.resampled.shape[-1], spread, np.nan)

    @property
    def p(self) -> Floats:
        """The two-sided probability of a value this far from 0, by the normal approximation."""
        p: Floats = 2 * ndtr(-ratio(np.abs(self.value), self.deviation))
        return p

    def interval(self, bounds: tuple[float, float] = UNBOUNDED) -> tuple[Floats, Floats]:
        """Cut to the range of the statistic, as in `mean_interval`."""
        half = Z95 * self.deviation
        return np.clip(self.value - half, *bounds), np.clip(self.value + half, *bounds)

    def fisher_interval(self) -> tuple[Floats, Floats]:
        """The interval of a correlation, which is symmetric in Fisher's z."""
        z, resampled = (np.arctanh(np.clip(r, -0.999, 0.999)) for r in (self.value, self.resampled))
        low, high = Estimate(z, resampled).interval()
        return np.minimum(np.tanh(low), self.value), np.maximum(np.tanh(high), self.value)

    def for_few(self, subjects: int) -> "Estimate":
        """Spread as a t interval is, since resamples of a few subjects vary too little."""
        if subjects < 2:
            return self
        factor = stdtrit(subjects - 1, 0.975) / Z95 * np.sqrt(subjects / (subjects - 1))
        centre = self.value[..., None]
        return Estimate(self.value, centre + factor * (self.resampled - centre))

    def __getitem__(self, index: Any) -> "Estimate":
        """Part of the statistic, by an index that counts axes from the first."""
        return Estimate(self.value[index], self.resampled[index])

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference: both must come from the same resamples."""
        return Estimate(self.value - other.value, self.resampled - other.resampled)


def pairwise(estimate: Estimate, bounds: tuple[float, float]) -> Floats:
    """(value, low, high or P; first, second, ...): each row of an estimate less each other."""
    rows = (estimate[row] - estimate for row in range(len(estimate.value)))
    return np.stack([[row.value, *row.interval(bounds), row.p] for row in rows], axis=1)


@dataclass(frozen=True)
class Resampling:
    """Resamples of subjects, and of stimuli within their classes, the same on every pass."""

    subjects: int
    classes: Integers
    resamples: int
    identity: tuple[Any, ...]
    """The seed, and what else decides the draws."""
    groups: Array | None = None
    """Stimuli of one group, such as pictures of one person, are alike and so are drawn together."""

    def generator(self) -> np.random.Generator:
        return generator(*self.identity)

    def among(self, stimuli: Array) -> "Resampling":
        groups = None if self.groups is None else self.groups[stimuli]
        return replace(self, classes=self.classes[stimuli], groups=groups)

    def draws(self, rng: np.random.Generator) -> Iterator[tuple[Floats, Integers]]:
        """Blocks of how often each subject is drawn (rows, subjects), and of (rows, stimuli)."""
        count = len(self.classes)
        places = [np.flatnonzero(self.classes == label) for label in np.unique(self.classes)]
        groups = np.arange(count) if self.groups is None else self.groups
        order, sizes = np.argsort(groups, kind="stable"), np.unique(groups, return_counts=True)[1]
        size, chances = max(1, BLOCK // max(count, self.subjects)), np.ones(self.subjects)
        for start in range(0, self.resamples, size):
            rows = min(size, self.resamples - start)
            copies = rng.multinomial(self.subjects, chances / self.subjects, rows)
            drawn = np.tile(np.arange(count), (rows, 1))
            if len(sizes) == count:
                for own in places:
                    drawn[:, own] = rng.choice(own, (rows, len(own)))
            else:
                for row in drawn:
                    self._fill(row, order[_whole_groups(sizes, rng)], places)
            yield copies.astype(np.float64), drawn

    def _fill(self, row: Integers, members: Integers, places: Sequence[Integers]) -> None:
        """Cut or repeat the members of the drawn groups to fill each class's places."""
        classes = self.classes[members]
        for own in places:
            found = members[classes == self.classes[own[0]]]
            if len(found):
                row[own] = np.resize(found, len(own))

    def __iter__(self) -> Iterator[tuple[Floats, Integers]]:
        return self.draws(self.generator())

    def estimate(self, statistic: Callable[[Floats, Integers], Floats]) -> Estimate:
        """`statistic` takes a block of draws, and gives its rows along a last axis."""
        value = statistic(np.ones((1, self.subjects)), np.arange(len(self.classes))[None])[..., 0]
        return Estimate(value, np.concatenate([statistic(*draw) for draw in self], axis=-1))


def _whole_groups(sizes: Integers, rng: np.random.Generator) -> Integers:
    """The members of groups drawn with replacement, as places in a list sorted by group."""
    chosen = rng.integers(len(sizes), size=len(sizes))
    ends_before, ends_after = np.cumsum(sizes)[chosen], np.cumsum(sizes[chosen])
    members: Integers = np.arange(ends_after[-1]) + (ends_before - ends_after).repeat(sizes[chosen])
    return members


def mean_rate(events: Floats, trials: Floats, resampling: Resampling) -> Estimate:
    """The mean over subjects of events per trial, from (models, subjects, stimuli) counts."""

    def rate(copies: Array, drawn: Integers) -> Floats:
        times = np.array([np.bincount(row, minlength=len(row)) for row in drawn]).T
        rates = ratio(events @ times, trials @ times)
        return ratio(np.nansum(rates * copies.T, 1), np.sum(~np.isnan(rates) * copies.T, 1))

    return resampling.estimate(rate)
