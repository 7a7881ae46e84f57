"""From every subject's races to the variables `race_*`."""

from collections.abc import Sequence

import numpy as np

from patchyard.methods.behaviour.bootstrap import pairwise
from patchyard.methods.behaviour.means import mean
from patchyard.methods.choices.refitting import loss_comparison
from patchyard.methods.decisions.assessment import level_ratio, mean_of_subjects
from patchyard.methods.decisions.race_model import timed
from patchyard.methods.intervals import DIFFERENCE, UNBOUNDED, pairs_among
from patchyard.storage.cache import Array, Entry
from patchyard.storage.results.groups import Group
from patchyard.storage.results.variables import DONE, UNCONVERGED, UNDEFINED
from patchyard.storage.schema.race import PARAMETERS
from patchyard.tasks.choices.behaviour import write_figures
from patchyard.tasks.choices.sources import Sources

Figures = dict[str, Sequence[Array] | Array]


def write_race(
    sources: Sources,
    entries: Sequence[tuple[Entry, int]],
    features: int,
    folds: int,
    references: Sequence[int],
    variables: Sequence[str],
    group: Group,
) -> None:
    """`entries` has the fits and their number of units, for the class and each representation."""
    parts = [[entry.summary(unit) for unit in range(units)] for entry, units in entries]
    found = {
        name: np.array([np.concatenate([each[name] for each in part]) for part in parts])
        for name in parts[0][0]
    }
    figures = (
        _losses(sources, found["loss"], features, folds) | _fits(found, references) | _checks(found)
    )
    figures = {f"race_{name}": each for name, each in figures.items()}
    write_figures(group, None, {name: figures[name] for name in figures if name in variables})


def _losses(sources: Sources, losses: Array, features: int, folds: int) -> Figures:
    trials = sources.trials()
    scoring = sources.scoring(trials)[0]
    by_trial = np.full((1 + features, len(trials)), np.nan)  # saved answers drive no race
    by_trial[: len(losses), timed(trials.response, trials.rt)] = losses
    loss = scoring.means(by_trial)
    estimates = {"baseline_log_loss": loss[0], "log_loss": loss[1:]}
    figures: Figures = {name: (each.value, *each.interval()) for name, each in estimates.items()}
    compared, models = loss_comparison(loss, folds), len(losses) - 1
    gain = compared[0] - compared[1:]
    figures["log_loss_gain"] = gain.value, *gain.interval(comparisons=models)
    if features:
        figures["log_loss_difference"] = pairwise(compared[1:], UNBOUNDED, pairs_among(models))[:3]
    return figures


def _means(values: Array, comparisons: int = 1) -> Array:
    """(value, low or high; drifts, ...), from (drifts, subject, trials, ...)."""
    return mean_of_subjects(values.swapaxes(0, 2), comparisons)


def _fits(found: dict[str, Array], references: Sequence[int]) -> Figures:
    """Each subject's parameters, and the means of those that converged."""
    parameters, converged = found["parameters"][:, :, 0], found["converged"]
    failure = np.where(np.isnan(parameters[..., 0]), UNDEFINED, UNCONVERGED)
    sound = np.where(converged & converged[..., :1], 1, np.nan)[..., None]
    means = _means(found["parameters"] * sound)
    figures: Figures = {
        "status": [np.where(converged[..., 0], DONE, failure).astype(object)],
        "trials": [found["trials"][0]],
        "fits": [found["fits"]],
        "unconverged": [found["unconverged"]],
        "mean": np.where(np.array(PARAMETERS) == "urgency", means, means.clip(0)),
    }
    figures |= {name: [parameters[..., index]] for index, name in enumerate(PARAMETERS)}
    compared = 2 * (len(references) - len(set(references)))  # each level's bound and drive
    for name in ("gain", "drive", "bound") if references else ():
        values = found[f"level_{name}"]
        ratios = [
            [
                level_ratio(own[level], own[first], compared)
                for level, first in enumerate(references)
            ]
            for own in (values * sound).swapaxes(1, 3)
        ]
        figures[f"level_{name}"] = [values[:, :, 0].swapaxes(1, 2)]
        figures[f"{name}_ratio"] = np.moveaxis(np.array(ratios), -1, 0)
    return figures


def _checks(found: dict[str, Array]) -> Figures:
    """Observed against predicted, over the subjects who have both."""
    miss, r = found["predicted"] - found["observed"], found["confidence_r"]
    accuracy, lacking = found["accuracy_miss"], np.isnan(miss[:, :, 0])
    # The report picks out the largest miss, so all of one race's hold together.
    misses = sum(int(np.sum(~np.isnan(mean(each[0, :, 0])))) for each in (miss, accuracy))
    return {
        "observed_rt": [mean(np.where(lacking, np.nan, found["observed"][:, :, 0]), axis=1)],
        "predicted_rt": [mean(np.where(lacking, np.nan, found["predicted"][:, :, 0]), axis=1)],
        "rt_miss": _means(miss, misses),
        "accuracy_miss": _means(accuracy, misses).clip(*DIFFERENCE),
        "confidence_r": _means(r).clip(*DIFFERENCE),
        "confidence_r_gain": _means(r - r[0], len(r) - 1),
        "confidence": _means(found["confidence"]),
    }
