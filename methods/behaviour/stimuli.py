"""Correlations over stimuli between means over subjects, and the ceiling that noise sets them."""

from collections.abc import Sequence

import numpy as np

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.behaviour.bootstrap import Estimate, Resampling
from patchyard.methods.behaviour.correlation import spearman, spearman_table
from patchyard.methods.behaviour.levels import Panel, remove_levels
from patchyard.methods.behaviour.means import binned, cell_means, mean, standard_error


def _means(panels: Sequence[Panel], copies: Array, drawn: Integers) -> Floats:
    return np.array([panel.resampled(copies, drawn) for panel in panels])


def correlate(
    models: Sequence[Panel], responses: Sequence[Panel], resampling: Resampling
) -> Estimate:
    """(models, responses): Spearman's r over the stimuli that have both."""
    return resampling.estimate(
        lambda *draw: spearman_table(_means(models, *draw), _means(responses, *draw))
    )


def split_half(responses: Sequence[Panel], resampling: Resampling) -> Estimate:
    """(responses,): the correlation between random halves of the subjects, averaged over splits.

    Copies of a resampled subject stay in one half, or the halves would agree by sharing them.
    """

    def between(half: Array, copies: Array, drawn: Integers) -> Floats:
        return spearman(*(_means(responses, copies * side, drawn) for side in (half, ~half)))

    rng, alternate = resampling.generator(), np.arange(resampling.subjects) % 2 == 0
    splits, blocks = [], []
    for copies, drawn in resampling.draws(rng):
        half = rng.permuted(np.tile(alternate, (len(copies), 1)), axis=1)
        everything = np.broadcast_to(np.arange(drawn.shape[1]), drawn.shape)
        splits.append(between(half, np.ones(copies.shape), everything))
        blocks.append(between(half, copies, drawn))
    return Estimate(mean(np.concatenate(splits, axis=-1), -1), np.concatenate(blocks, axis=-1))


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
