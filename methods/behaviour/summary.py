"""Means over subjects and over pairs, from the labelled arrays of an observers analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.behaviour.agreement import pairs_factor
from patchyard.methods.behaviour.bootstrap import Estimate, combined, half_width
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.means import mean, ratio, standard_error
from patchyard.methods.intervals import DIFFERENCE, FRACTION, UNBOUNDED

POSITIVE = (0.0, np.inf)
_BOUNDS = {
    "disagreement": FRACTION,
    "subject_consistency": DIFFERENCE,
    "error_consistency": DIFFERENCE,
    "type2_roc_area": FRACTION,
    "condition_type2_roc_area": FRACTION,
    "rt_by_outcome": POSITIVE,
    "error_by_confidence": FRACTION,
    "rt_by_confidence": POSITIVE,
}
# Subjects differ in which of these columns they fill, so their levels are removed.
_LEVELLED = ("outcome", "level")
_OF_PAIRS = ("disagreement", "subject_consistency")  # each subject's mean with the others


def expected_sign(measure: str) -> int:
    """Far from the hyperplane, errors and times should fall, and confidence rise."""
    return -1 if measure in ("error", "rt") else 1


def _measure_bounds(found: xr.Dataset) -> list[xr.DataArray]:
    """The range of each measure. That of a rating scale is taken from the trials."""
    ends = [
        {"error": FRACTION, "rt": POSITIVE}.get(measure)
        or (found[f"trial_{measure}"].min().item(), found[f"trial_{measure}"].max().item())
        for measure in found["measure"].values
    ]
    return [xr.DataArray(end, dims="measure") for end in np.transpose(ends)]


def subject_mean_interval(
    values: Floats,
    stimulus_error: Array,
    freedom: Array | float,
    *,
    of_pairs: bool = False,
    comparisons: int = 1,
) -> tuple[Floats, Floats, Floats]:
    """The mean of (..., subject), and its 95% interval for other subjects and other stimuli.

    `stimulus_error` is the mean's standard error over stimuli, with its degrees of `freedom`.
    """
    centre, count = mean(values, -1), np.sum(~np.isnan(values), -1)
    error = standard_error(values, -1) * (pairs_factor(count) if of_pairs else 1)
    half = half_width(*combined([error**2, stimulus_error**2], [count - 1, freedom]), comparisons)
    return centre, centre - half, centre + half


def over_subjects(found: xr.Dataset, name: str) -> dict[str, xr.DataArray]:
    """`group_<name>`: a variable's mean over subjects, with a 95% interval within its range."""
    values = found[name].load()
    bounds = _measure_bounds(found) if "measure" in values.dims else _BOUNDS.get(name, UNBOUNDED)

    def interval(
        own: Floats, error: Array, freedom: Array, lowest: Any, highest: Any
    ) -> tuple[Floats, ...]:
        ends = subject_mean_interval(own, error, freedom, of_pairs=name in _OF_PAIRS)
        shift: Any = 0
        if any(dim in values.dims for dim in _LEVELLED):
            levelled = [Panel.of_table(each.T, scaled=False).means() for each in own]
            shift = np.array(levelled) - ends[0]
        return tuple(np.clip(each + shift, lowest, highest) for each in ends)

    # Groups of earlier releases lack both, and their intervals are over subjects alone.
    scope = "condition_" if "condition" in values.dims else ""
    error, freedom = (
        found[key].load() if key in found else np.array(0.0)
        for key in (f"{name}_stimulus_error", f"{scope}stimulus_freedom")
    )
    ends = xr.apply_ufunc(
        interval,
        values,
        error,
        freedom,
        *bounds,
        input_core_dims=[["subject"], [], [], [], []],
        output_core_dims=[[], [], []],
    )
    return {f"group_{name}{end}": x for end, x in zip(("", "_low", "_high"), ends, strict=True)}


def mean_vectors(counts: xr.DataArray) -> xr.DataArray:
    return counts.where(counts >= 0).mean("fold").mean("subject")


def _turns(r: Floats, measures: Sequence[str]) -> Array:
    """For r (..., measure), the signs that make more better. Ratings may run either way."""
    return np.sign(r) if "rating" in measures else np.array([*map(expected_sign, measures)])


def agreement(r: Estimate, measures: Sequence[str]) -> Estimate:
    """The mean of r (models, measure), turned so that more is better. An undefined r is 0."""
    signs = _turns(r.value, measures)
    turned = r.value * signs, r.resampled * signs[..., None]
    value, resampled = (np.nan_to_num(each).mean(axis=1) for each in turned)
    return Estimate(value, resampled, r.samples)


def _agreement(found: xr.Dataset) -> xr.DataArray:
    """The value of `agreement`, and NaN for a model that has no r at all."""
    r = found["spearman"].load()
    turned = r * _turns(r.values, list(r["measure"].values))
    return turned.sum("measure", min_count=1) / r.sizes["measure"]


def whole_task(error: Floats, near: Integers, held: Integers) -> dict[str, Floats]:
    """What pairs miss of a task with more classes, from each trial's error.

    `near` counts the pairs with a trial's stimulus, and `held` those that also have its answer.
    """
    wrong = error == 1
    return {
        "task_accuracy": 1 - mean(error),
        "errors_left_out": ratio((near - held)[wrong].sum(), near[wrong].sum()),
        "errors_in_no_pair": mean(1.0 * (held[wrong] == 0)),
    }


def summarise(found: xr.Dataset, averaged: list[str], overall: list[str]) -> xr.Dataset:
    """The variables `averaged` over subjects, and then those that are `overall` over pairs."""
    made: dict[str, xr.DataArray] = {}
    for name in averaged:
        if name in found:
            made |= over_subjects(found, name)
    if "n_vectors" in found:  # a pair at a time, since all could fill the memory
        pairs = (found["n_vectors"].isel(pair=[pair]).load() for pair in range(found.sizes["pair"]))
        made["group_n_vectors"] = xr.concat([mean_vectors(each) for each in pairs], "pair")
    if "spearman" in found:
        made["agreement"] = _agreement(found)
        made["overall_agreement"] = made["agreement"].sum("pair", min_count=1) / found.sizes["pair"]
        made["agreement_ceiling"] = found["ceiling"].mean()
    both = found.assign(made)
    made |= {f"overall_{name}": both[name].mean("pair") for name in overall if name in both}
    return xr.Dataset(made)
