"""How well the held-out predictions did, and which differences hold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from patchyard.methods.behaviour.bootstrap import Estimate, Sample, pairwise, stacked
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.means import mean, ratio, tally
from patchyard.methods.behaviour.stimuli import ceiling, correlate, split_answers, split_half
from patchyard.methods.choices import refitting
from patchyard.methods.choices.ceiling import explained, loss_ceiling
from patchyard.methods.choices.ranking import KNOWS_CLASS
from patchyard.methods.choices.scores import likeliest, total_variation
from patchyard.methods.intervals import DIFFERENCE, FRACTION, UNBOUNDED, pairs_among
from patchyard.storage.cache import Array, Entry, Summary
from patchyard.storage.results.groups import Group
from patchyard.tasks.choices.behaviour import write_figures
from patchyard.tasks.choices.fits import FEATURELESS, Fitting, FoldFits
from patchyard.tasks.choices.sources import Scope, Sources
from patchyard.tasks.planning.units import Stage, Unit

_LOSS, _R_LESS_R = (0.0, np.inf), (-2.0, 2.0)
_GUESS, _CLASS, _PEOPLE = 0, 1, -1  # among the baselines
Scores = dict[str, Estimate]


def plan_scores(fitting: Fitting, fitted: tuple[FoldFits, Stage], readouts: Sequence[str]) -> Stage:
    return _plan(fitting, fitted, partial(_score_models, readouts), readouts, len(readouts) + 1)


def plan_baseline_scores(fitting: Fitting, fitted: tuple[FoldFits, Stage]) -> Stage:
    return _plan(fitting, fitted, _score_baselines, "baselines", 8)


def _plan(
    fitting: Fitting,
    fitted: tuple[FoldFits, Stage],
    score: Callable[["_Scored"], Scores],
    identity: object,
    rankings: int,
) -> Stage:
    """A unit for all trials, and one for each condition. A resample ranks so many tables."""
    design, sources = fitting.design, fitting.sources
    scopes: list[Scope] = [(), *(scope for _, scope in design.scopes.values())]
    settings = scopes, identity, sources.seed, sources.resamples
    stage = fitting.planner.stage("choice-scores", 2, [*fitting.needs, fitted[1]], *settings)
    ranked = design.stimuli * len(sources.measures) * rankings
    seconds = 0.2 + sources.resamples * (1e-7 * ranked + 2e-8 * design.count)
    memory = (1 << 27) + 600 * design.count + 96 * design.cells * sources.answers
    run = partial(_summary, score, sources, fitted[0])
    units = [Unit(partial(run, scope), seconds / (1 + bool(scope)), memory) for scope in scopes]
    return stage.doing("score predictions", units)


class _Scored:
    """The trials of one scope, and the held-out predictions of them."""

    def __init__(self, sources: Sources, fits: FoldFits, scope: Scope) -> None:
        everything, folds = sources.trials(), sources.folds
        cells, inside = sources.cells(everything, fits.split), everything.inside(scope)
        self.sources, self.cell = sources, cells.of_trial[inside]
        self.scoring, stimuli = sources.scoring(everything[inside])
        self.trials = replace(everything[inside], stimulus=self.scoring.stimulus)
        self.log_p = fits.held_out("log_p", folds[cells.stimulus])
        self.predicted = fits.held_out("measures", folds)[:, stimuli]
        tested_in = np.where(everything.response < 0, -1, folds[everything.stimulus])
        self.personal, *self.further = fits.held_out("losses", tested_in)[:, inside]
        self._values = everything.controlled(sources.measures, sources.control)[:, inside]

    @property
    def losses(self) -> Array:
        """(row, trial)"""
        response = self.trials.response
        return np.where(response < 0, np.nan, -self.log_p[:, self.cell, response])

    def correlations(self, rows: int) -> Estimate:
        """(row, measure), for the first rows."""
        scoring, found = self.scoring, []
        panels = self.trials.panels(self.sources.measures, self._values, scoring.shape)
        for index, panel in enumerate(panels):
            own = np.where(np.isnan(panel.means()), np.nan, self.predicted[:rows, :, index])
            found.append(correlate([*map(Panel.shared, own)], [panel], scoring.resampling)[:, 0])
        return stacked(found).map(lambda each: each.swapaxes(0, 1))

    def halves(self) -> Estimate:
        sources, scoring = self.sources, self.scoring

        def measured(picked: Array) -> list[Panel]:
            own = self.trials[picked if sources.counted else picked[self.trials.subject]]
            own = own.judged_alone(counted=sources.counted)
            values = own.controlled(sources.measures, sources.control)
            return own.panels(sources.measures, values, scoring.shape)

        if sources.counted:
            return split_answers(measured, scoring.stimulus, scoring.resampling)
        return split_half(measured, scoring.resampling)


def _score_baselines(scored: _Scored) -> Scores:
    people, fewer, share = scored.further
    if np.isnan(share).all():  # with nobody else, other people would pass for the class
        people = share
    rows = len(scored.log_p) - len(FEATURELESS)
    found = scored.scoring.means(np.vstack([scored.losses, people, fewer, scored.personal]))
    return {
        "log_loss": found[[*range(rows), -3]],
        "featureless": found[rows:-3],
        "fewer": found[-2],
        "share": found[-2].map(lambda each: np.full(np.shape(each), mean(share))),
        "personal": found[-1],
        "spearman": scored.correlations(rows),
        "halves": scored.halves(),
    }


def _score_models(readouts: Sequence[str], scored: _Scored) -> Scores:
    trials, scoring, rows = scored.trials, scored.scoring, len(readouts)
    log_p = scored.log_p[:rows]
    observers = ~np.isnan(log_p[:, 0, 0]) & (np.array(readouts) != KNOWS_CLASS)
    right = 1.0 * (likeliest(log_p)[:, scored.cell] == trials.truth)
    right = np.where(observers[:, None] & (trials.truth >= 0), right, np.nan)
    found = scoring.means(np.vstack([scored.losses[:rows], scored.personal]))
    return {
        "log_loss": found[:-1],
        "personal": found[-1],
        "spearman": scored.correlations(rows),
        "model_accuracy": scoring.means(right),
        "kappa": scoring.model_kappa(trials.right, right, trials.setting),
    }


def _summary(
    score: Callable[[_Scored], Scores], sources: Sources, fits: FoldFits, scope: Scope
) -> Summary:
    scored = _Scored(sources, fits, scope)
    arrays = {
        name: np.concatenate([np.expand_dims(each.value, -1), each.resampled], axis=-1)
        for name, each in score(scored).items()
    }
    return arrays | {"samples": np.array(scored.scoring.resampling.samples, np.float64)}


def _read(entry: Entry, unit: int) -> Scores:
    arrays = dict(entry.summary(unit))
    samples = [Sample(*each) for each in arrays.pop("samples")]
    found = {name: Estimate(x[..., 0], x[..., 1:], samples) for name, x in arrays.items()}
    return found | {"spearman": refitting.correlation(found["spearman"])}


def _three(found: Estimate, bounds: tuple[float, float] = UNBOUNDED, comparisons: int = 1) -> Array:
    return np.array([found.value, *found.interval(bounds, comparisons)])


def _correlated(r: Estimate) -> Array:
    return np.array([r.value, *r.fisher_interval()])


def _floors(baselines: Scores, readouts: Sequence[str]) -> Estimate:
    """(readout,): the loss of each without features. A native readout then has equal scores."""
    floors = {name: baselines["featureless"][row] for row, name in enumerate(FEATURELESS)}
    floors |= {"native": baselines["log_loss"][_GUESS], KNOWS_CLASS: baselines["log_loss"][_CLASS]}
    return stacked([floors[name] for name in readouts])


def write_scores(
    of_baselines: Entry,
    of_models: Sequence[Entry],
    readouts: Sequence[str],
    folds: int,
    personal: bool,
    condition: int | None,
    group: Group,
) -> None:
    unit = 0 if condition is None else condition + 1
    baselines = _read(of_baselines, unit)
    highest, loss = np.array(ceiling(baselines["halves"])), baselines["log_loss"]
    share = float(baselines["share"].value)
    least, status = loss_ceiling(loss[_CLASS], loss[_PEOPLE], baselines["fewer"], share)
    figures = {
        "ceiling": highest,
        "ceiling_log_loss": _three(least, _LOSS),
        "ceiling_status": np.array([status], object),
        "baseline_log_loss": _three(loss, _LOSS),
        "baseline_spearman": np.hstack([_correlated(baselines["spearman"]), highest[:, None]]),
    }
    if of_models:
        scores = [_read(entry, unit) for entry in of_models]
        models = {name: stacked([each[name] for each in scores]) for name in scores[0]}
        own, floors = models["log_loss"], _floors(baselines, readouts)
        count = int(np.sum(~np.isnan(own.value)))
        way, reasons = explained(own, floors, least, status)
        compared = partial(refitting.loss_comparison, folds=folds)
        figures |= {
            "log_loss": _three(own, _LOSS),
            "floor_log_loss": _three(floors, _LOSS),
            "floor_gain": _three(compared(floors - own), comparisons=count),
            "explained": _three(compared(way), (-np.inf, 1), count),
            "explained_status": reasons[None],
            "spearman": _correlated(models["spearman"]),
            "model_accuracy": _three(models["model_accuracy"], FRACTION),
            "kappa": _three(models["kappa"], DIFFERENCE),
        }
        if condition is None:
            figures |= _differences(compared(own), models["spearman"])
            figures["log_loss_gain"] = _three(compared(loss - own[:, :, None]), comparisons=count)
            figures["spearman_gain"] = _r_gains(models["spearman"], baselines["spearman"], count)
        if condition is None and personal:
            figures["personal_log_loss"] = _three(models["personal"], _LOSS)
            figures["personal_baseline_log_loss"] = _three(baselines["personal"], _LOSS)
    write_figures(group, condition, figures)


def _differences(loss: Estimate, r: Estimate) -> dict[str, Array]:
    """Those within a readout rank its features, and hold together. Others hold with all pairs."""
    fitted = ~np.isnan(loss.value)
    ranking = sum(pairs_among(int(count)) for count in fitted.sum(axis=0))
    figures = {}
    for name, models, bounds in (("log_loss", loss, UNBOUNDED), ("spearman", r, _R_LESS_R)):
        rows = models.map(lambda each: each.reshape(-1, *each.shape[2:]))
        table = pairwise(rows, bounds, pairs_among(int(fitted.sum())))[:3]
        table = table.reshape(3, *fitted.shape, *fitted.shape, *rows.value.shape[1:])
        for readout in range(fitted.shape[1]):
            within = pairwise(models[:, readout], bounds, ranking)
            table[:, :, readout][:, :, :, readout] = within[:3]
        figures[f"{name}_difference"] = table
    return figures


def _r_gains(models: Estimate, baselines: Estimate, count: int) -> Array:
    # The ceiling is no model's correlation, so nothing is paired with it.
    padded = baselines.map(lambda each: np.concatenate([each, np.nan * each[:1]]))
    return _three(models[:, :, None] - padded, _R_LESS_R, count)


def write_predictions(
    sources: Sources,
    fits: FoldFits,
    readouts: Sequence[str],
    truths: Array,
    index: int,
    group: Group,
) -> None:
    rows, observers = len(readouts), np.array(readouts) != KNOWS_CLASS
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
        "model_confusion": np.where(observers[:, None, None], weights @ by_cell, np.nan),
        "mismatch": total_variation(probability, shares),
    }
    for name, values in found.items():
        group.write(name, values, features=index)
