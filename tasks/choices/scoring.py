"""How well the held-out predictions did, and which differences hold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from patchyard.methods.behaviour.bootstrap import Estimate, pairwise
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.means import cell_means, ratio, tally
from patchyard.methods.behaviour.stimuli import ceiling, correlate, split_half
from patchyard.methods.choices.scores import Scoring, explained, likeliest, total_variation
from patchyard.methods.intervals import DIFFERENCE, FRACTION, UNBOUNDED
from patchyard.storage.cache import Array, Entry, Summary
from patchyard.storage.results.groups import Group
from patchyard.tasks.choices.behaviour import write_figures
from patchyard.tasks.choices.fits import Fitting, FoldFits
from patchyard.tasks.choices.sources import Scope, Sources
from patchyard.tasks.planning.units import Stage, Unit

_LOSS = 0.0, np.inf
_CLASS, _PEOPLE = 1, -1  # among the baselines


def plan_scores(
    fitting: Fitting, fitted: tuple[FoldFits, Stage], rows: int, *, baselines: bool = False
) -> Stage:
    """A unit for all trials, and one for each condition, which score the first `rows` rows."""
    design, sources = fitting.design, fitting.sources
    scopes: list[Scope] = [(), *(scope for _, scope in design.scopes.values())]
    identity = scopes, rows, sources.seed, sources.resamples
    stage = fitting.planner.stage("choice-scores", 1, [*fitting.needs, fitted[1]], *identity)
    ranked = design.stimuli * len(sources.measures) * (rows + 1 + 4 * baselines)
    seconds = 0.2 + sources.resamples * (1e-7 * ranked + 2e-8 * design.count)
    memory = (1 << 27) + 400 * design.count + 64 * design.cells * sources.answers
    run = partial(_score, sources, fitted[0], rows, baselines)
    units = [Unit(partial(run, scope), seconds / (1 + bool(scope)), memory) for scope in scopes]
    return stage.doing("score predictions", units)


def _score(sources: Sources, fits: FoldFits, rows: int, baselines: bool, scope: Scope) -> Summary:
    everything, folds = sources.trials(), sources.folds
    cells, inside = sources.cells(everything, fits.split), everything.inside(scope)
    log_p = fits.held_out("log_p", folds[cells.stimulus])[:rows]
    more = fits.held_out(
        "losses", np.where(everything.response < 0, -1, folds[everything.stimulus])
    )
    trials, cell = everything[inside], cells.of_trial[inside]
    scoring, stimuli = sources.scoring(trials)
    losses = np.where(trials.response < 0, np.nan, -log_p[:, cell, trials.response])
    both = scoring.means(np.vstack([losses, more[::-1, inside]]))
    found = {"log_loss": both[:-1], "personal": both[-1]}

    values = everything.controlled(sources.measures, sources.control)[:, inside]
    renumbered = replace(trials, stimulus=scoring.stimulus)
    panels = renumbered.panels(sources.measures, values, scoring.shape)
    predicted = fits.held_out("measures", folds)[:rows, stimuli]
    found["spearman"] = _correlations(predicted, panels, scoring)
    if baselines:
        found["halves"] = _halves(sources, values[0], panels, scoring)
    else:
        fitted = ~np.isnan(log_p[:, :1, 0])
        right = 1.0 * (likeliest(log_p)[:, cell] == trials.truth)
        right = np.where(fitted & (trials.truth >= 0), right, np.nan)
        found["model_accuracy"] = scoring.means(right)
        found["kappa"] = scoring.model_kappa(trials.right, right)
    return {
        name: np.concatenate([np.expand_dims(each.value, -1), each.resampled], axis=-1)
        for name, each in found.items()
    }


def _correlations(predicted: Array, panels: Sequence[Panel], scoring: Scoring) -> Estimate:
    """(row, measure), from predictions (row, stimulus, measure)."""
    shape = len(predicted), len(panels)
    value, resampled = (
        np.full(shape, np.nan),
        np.full((*shape, scoring.resampling.resamples), np.nan),
    )
    rows = np.flatnonzero(~np.isnan(predicted[:, 0, 0]))
    for index, panel in enumerate(panels if len(rows) else ()):
        own = np.where(np.isnan(panel.means()), np.nan, predicted[rows, :, index])
        r = correlate([*map(Panel.shared, own)], [panel], scoring.resampling)
        value[rows, index], resampled[rows, index] = r.value[:, 0], r.resampled[:, 0]
    return Estimate(value, resampled)


def _halves(sources: Sources, error: Array, panels: Sequence[Panel], scoring: Scoring) -> Estimate:
    """Counts have no subjects to halve, so each stimulus's answers are dealt into two halves."""
    if not sources.counted:
        return split_half(panels, scoring.resampling)
    order = np.lexsort((scoring.resampling.generator().random(len(error)), scoring.stimulus))
    where = np.arange(len(error)) % 2, scoring.stimulus[order]
    first, second = cell_means(where, (2, scoring.shape[1]), error[order])
    return correlate([Panel.shared(first)], [Panel.shared(second)], scoring.resampling)[0]


def _estimate(values: Array) -> Estimate:
    return Estimate(values[..., 0], values[..., 1:])


def _three(values: Array | Estimate, bounds: tuple[float, float] = UNBOUNDED) -> Array:
    found = values if isinstance(values, Estimate) else _estimate(values)
    return np.array([found.value, *found.interval(bounds)])


def _correlated(values: Array) -> Array:
    return np.array([values[..., 0], *_estimate(values).fisher_interval()])


def write_scores(
    baselines: Entry, models: Sequence[Entry], personal: bool, condition: int | None, group: Group
) -> None:
    unit = 0 if condition is None else condition + 1
    floors = baselines.summary(unit)
    highest, loss = np.array(ceiling(_estimate(floors["halves"]))), _estimate(floors["log_loss"])
    figures = {
        "ceiling": highest,
        "baseline_log_loss": _three(loss, _LOSS),
        "baseline_spearman": np.hstack([_correlated(floors["spearman"]), highest[:, None]]),
    }
    if models:
        summaries = [entry.summary(unit) for entry in models]
        found = {name: np.array([each[name] for each in summaries]) for name in summaries[0]}
        figures |= {
            "log_loss": _three(found["log_loss"], _LOSS),
            "explained": _three(
                explained(_estimate(found["log_loss"]), loss[_CLASS], loss[_PEOPLE])
            ),
            "spearman": _correlated(found["spearman"]),
            "model_accuracy": _three(found["model_accuracy"], FRACTION),
            "kappa": _three(found["kappa"], DIFFERENCE),
        }
        if condition is None:
            figures |= _comparisons(found, floors)
        if condition is None and personal:
            figures["personal_log_loss"] = _three(found["personal"], _LOSS)
            figures["personal_baseline_log_loss"] = _three(floors["personal"], _LOSS)
    write_figures(group, condition, figures)


def _comparisons(models: dict[str, Array], floors: dict[str, Array]) -> dict[str, Array]:
    figures, shape = {}, models["log_loss"].shape[:2]
    for name, bounds in (("log_loss", UNBOUNDED), ("spearman", (-2.0, 2.0))):
        own = models[name]
        table = pairwise(_estimate(own.reshape(-1, *own.shape[2:])), bounds)[:3]
        figures[f"{name}_difference"] = table.reshape(3, *shape, *shape, *own.shape[2:-1])
    figures["log_loss_gain"] = _three(floors["log_loss"] - models["log_loss"][:, :, None])
    # The ceiling is no model's correlation, so nothing is paired with it.
    r = np.concatenate([floors["spearman"], np.nan * floors["spearman"][:1]])
    figures["spearman_gain"] = _three(models["spearman"][:, :, None] - r, (-2.0, 2.0))
    return figures


def write_predictions(
    sources: Sources, fits: FoldFits, rows: int, truths: Array, index: int, group: Group
) -> None:
    trials, folds, stimuli = sources.trials(), sources.folds, slice(sources.stimuli)
    cells = sources.cells(trials, fits.split)
    by_cell = np.exp(fits.held_out("log_p", folds[cells.stimulus])[:rows])
    probability = np.array([cells.average(each)[stimuli] for each in by_cell])
    counts = cells.total(cells.counts)[stimuli]
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    answered = np.where(trials.response < 0, -1, trials.truth)
    weights = tally((answered, cells.of_trial), (sources.answers, len(cells)))[truths]
    found = {
        "probability": probability,
        "predicted": fits.held_out("measures", folds)[:rows, stimuli],
        "model_confusion": weights @ by_cell,
        "mismatch": total_variation(probability, shares),
    }
    for name, values in found.items():
        group.write(name, values, features=index)
