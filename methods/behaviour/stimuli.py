"""Correlations over stimuli between means over subjects, and the ceiling that noise sets them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from patchyard.methods.arrays import Array, Booleans, Floats, Integers
from patchyard.methods.behaviour.bootstrap import Estimate, Resampling, stacked
from patchyard.methods.behaviour.correlation import spearman, spearman_table
from patchyard.methods.behaviour.levels import Panel, remove_levels
from patchyard.methods.behaviour.means import binned, cell_means, mean, ratio, standard_error

SPLITS = 10  # random divisions into halves, behind a ceiling
_FEWEST_RESAMPLES = 50  # of each of those
Measured = Callable[[Booleans], Sequence[Panel]]
"""Each measure, from nothing but the answers that are picked."""
Correlation = Callable[[Floats, Floats, Floats], Floats]


def _means(panels: Sequence[Panel], copies: Array) -> Floats:
    return np.array([panel.resampled(copies) for panel in panels])


def correlate(
    models: Sequence[Panel], responses: Sequence[Panel], resampling: Resampling
) -> Estimate:
    """(models, responses): Spearman's r over the stimuli that have both."""
    return resampling.estimate(
        lambda copies, times: spearman_table(
            _means(models, copies), _means(responses, copies), times
        )
    )


def split_half(
    measured: Measured, resampling: Resampling, r_of: Correlation = spearman
) -> Estimate:
    """(measures,): the correlation between random halves of the subjects, averaged over splits.

    `measured` is given each half's subjects. Levels that were fitted to all of them would carry one
    half's noise into the other. Where subjects see few stimuli, a half has more than twice the
    noise of the whole. The result is then the r of halves that have just twice, as `reliability`
    expects.
    """
    rng, present = resampling.generator("halves"), resampling.present
    halves = np.zeros((SPLITS, resampling.subjects), bool)
    for half in halves:
        half[rng.permutation(present)[::2]] = True
    r = _between(measured, halves, resampling, r_of)
    whole = measured(np.ones(resampling.subjects, bool))
    noisier = np.array([_noise_of_halves(panel, halves, rng) for panel in whole])

    def equivalent(r: Floats, times: Floats) -> Floats:
        return times * r / (2 + (times - 2) * np.abs(r))

    resampled = equivalent(r.resampled, noisier[:, None])
    return Estimate(equivalent(r.value, noisier), resampled, r.samples)


def split_answers(
    measured: Measured, stimulus: Integers, resampling: Resampling, r_of: Correlation = spearman
) -> Estimate:
    """The same for counts, which have no subjects: each stimulus's answers are dealt into two."""
    rng = resampling.generator("halves")

    def dealt() -> Booleans:
        half = np.zeros(len(stimulus), bool)
        half[np.lexsort((rng.random(len(stimulus)), stimulus))[::2]] = True
        return half

    return _between(measured, (dealt() for _ in range(SPLITS)), resampling, r_of)


def _between(
    measured: Measured, halves: Iterable[Booleans], resampling: Resampling, r_of: Correlation
) -> Estimate:
    """The mean r of each half with the rest. Copies of a resampled subject stay on one side."""
    pair = len(resampling.present) < 3  # one pair of subjects says nothing about other pairs

    def between(sides: list[Sequence[Panel]], copies: Floats, times: Floats) -> Floats:
        copies = np.ones((1, copies.shape[1])) if pair else copies
        return r_of(_means(sides[0], copies), _means(sides[1], copies), times)

    fewer = replace(resampling, resamples=max(_FEWEST_RESAMPLES, resampling.resamples // 5))
    splits = [fewer.estimate(partial(between, [measured(x), measured(~x)])) for x in halves]
    return stacked(splits).map(mean)


def _noise_of_halves(panel: Panel, halves: Booleans, rng: np.random.Generator) -> float:
    """How many times noisier a half's means are than the whole's, in this design.

    It is 2 if all saw everything. Otherwise pure noise is put through the design, and the mean of
    both halves, which has half the noise of one, is set against the whole.
    """
    subject, stimulus = panel.scales.nonzero()
    if len(subject) == len(np.unique(subject)) * len(np.unique(stimulus)):
        return 2.0
    spreads = []
    for half in halves:
        noise = rng.normal(size=len(subject))
        first, second, whole = (
            Panel.of(
                noise[own], subject[own], stimulus[own], panel.scales.shape, scaled=False
            ).means()
            for own in (half[subject], ~half[subject], slice(None))
        )
        spreads.append([mean(np.abs(x - mean(x))) for x in ((first + second) / 2, whole)])
    of_halves, of_whole = mean(np.array(spreads))
    return float(np.nan_to_num(2 * ratio(of_halves, of_whole) ** 2, nan=2.0))


def reliability(split_half_r: Floats) -> Floats:
    """Spearman and Brown's 2r/(1 + r), at least 0."""
    r: Floats = split_half_r.clip(0)
    return 2 * r / (1 + r)


def ceiling(halves: Estimate) -> tuple[Floats, Floats, Floats]:
    """The root of the reliability, which bounds a model's correlation, and its interval."""
    value, low, high = np.sqrt(reliability(np.array([halves.value, *halves.fisher_interval()])))
    return value, low, high


def binned_responses(model: Floats, responses: Floats, bins: int) -> tuple[Floats, Floats, Floats]:
    """Responses in quantiles of a model's values, with the subjects' levels removed from both.

    `model` is (subjects, stimuli) and `responses` (measures, subjects, stimuli). Returns the bins'
    centres, and (measures, bins) means and their standard errors over subjects.
    """
    subject, stimulus = np.nonzero(~np.isnan(model))
    which, centres = binned(remove_levels(model[subject, stimulus], subject, stimulus), bins)
    shape = len(model), bins
    tables = [cell_means((subject, which), shape, each[subject, stimulus]) for each in responses]
    means = [Panel.of_table(table, scaled=False).means() for table in tables]
    return centres, np.array(means), standard_error(np.array(tables), axis=1)
