"""The statistics of an observers analysis, for a user's own tables of subjects by stimuli."""

import numpy as np
from numpy.typing import ArrayLike

from patchyard.methods.arrays import Booleans, Floats
from patchyard.methods.behaviour import stimuli
from patchyard.methods.behaviour.agreement import kappa
from patchyard.methods.behaviour.bootstrap import Resampling
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.means import mean


def _table(values: ArrayLike, name: str) -> Floats:
    table = np.asarray(values, np.float64)
    if table.ndim != 2 or not table.size or np.isinf(table).any():
        raise ValueError(
            f"{name} must be (subjects, stimuli) and not infinite; it is {table.shape}"
        )
    return table


def _graded(table: Floats) -> bool:
    return len(np.unique(table[~np.isnan(table)])) > 2


def _panel(values: ArrayLike, name: str) -> Panel:
    table = _table(values, name)
    return Panel.of_table(table, scaled=_graded(table))


def _resampling(panel: Panel, groups: ArrayLike | None, resamples: int, seed: int) -> Resampling:
    subjects, count = panel.sums.shape
    together = np.arange(count) if groups is None else np.asarray(groups)
    if together.shape != (count,):
        raise ValueError(f"groups must name a group for each of the {count} stimuli")
    resampling = Resampling(subjects, np.zeros(count, int), resamples, (seed,), together)
    return resampling.among(*panel.scales.nonzero())


def stimulus_means(responses: ArrayLike) -> Floats:
    """Each stimulus's mean over subjects, with each subject's own level and scale removed.

    `responses` is (subjects, stimuli), with NaN for what a subject did not see.
    """
    return _panel(responses, "responses").means()


def stimulus_correlation(
    model: ArrayLike,
    responses: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> tuple[float, float, float]:
    """Spearman's r between the `stimulus_means` of both, and the ends of its 95% interval.

    `model` is (stimuli,), or (subjects, stimuli) like `responses`. Subjects and stimuli are both
    resampled; stimuli with one label in `groups` are drawn together.
    """
    x, y = _panel(np.atleast_2d(model), "model"), _panel(responses, "responses")
    if x.sums.shape not in (y.sums.shape, (1, y.sums.shape[1])):
        raise ValueError(f"model is {np.shape(model)}, but responses are {y.sums.shape}")
    r = stimuli.correlate([x], [y], _resampling(y, groups, resamples, seed))
    low, high = r.fisher_interval()
    return r.value.item(), low.item(), high.item()


def noise_ceiling(
    responses: ArrayLike, *, groups: ArrayLike | None = None, resamples: int = 1000, seed: int = 0
) -> tuple[float, float, float]:
    """The highest `stimulus_correlation` that noise allows, and the ends of its 95% interval.

    It comes from random halves of the subjects, so one subject gives NaN.
    """
    table = _table(responses, "responses")
    graded = _graded(table)

    def measured(subjects: Booleans) -> list[Panel]:
        return [Panel.of_table(np.where(subjects[:, None], table, np.nan), scaled=graded)]

    resampling = _resampling(Panel.of_table(table, scaled=False), groups, resamples, seed)
    halves = stimuli.split_half(measured, resampling)
    value, low, high = stimuli.ceiling(halves)
    return value.item(), low.item(), high.item()


def error_consistency(
    first: ArrayLike, second: ArrayLike, *, conditions: ArrayLike | None = None
) -> Floats:
    """κ on being right or wrong (Geirhos et al. 2020), along a last axis of stimuli.

    Both hold 1 for right, 0 for wrong and NaN for not shown. κ is NaN if neither ever errs.
    `conditions` names each stimulus's condition, and κ is then the mean within them: over
    conditions that differ in difficulty, any two observers err together.
    """
    one, other = np.broadcast_arrays(np.asarray(first, float), np.asarray(second, float))
    if not all(np.isin(each[~np.isnan(each)], (0, 1)).all() for each in (one, other)):
        raise ValueError("give 1 for a right answer, 0 for a wrong one and NaN for none")
    named = np.zeros(one.shape[-1]) if conditions is None else np.asarray(conditions)
    if named.shape != one.shape[-1:]:
        raise ValueError(f"conditions must name one for each of the {one.shape[-1]} stimuli")
    known = ~np.isnan(one + other)
    inside = named[:, None] == np.unique(named)
    counts = (np.where(known, each, 0.0) @ inside for each in (one * other, one, other, 1))
    return mean(kappa(*counts), axis=-1)
