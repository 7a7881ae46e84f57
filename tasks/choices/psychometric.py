"""`psychometric = COLUMN`: the curves of subjects, of conditions and of models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchyard.methods.behaviour.bootstrap import Resampling
from patchyard.methods.behaviour.means import cell_means, tally
from patchyard.methods.choices.scores import likeliest
from patchyard.methods.decisions.guessing import guess_rate
from patchyard.methods.decisions.psychometric import (
    FEWEST_LEVELS,
    CurveFamily,
    Redrawn,
    resampled_counts,
)
from patchyard.methods.decisions.sides import find_centre
from patchyard.methods.decisions.strength import Axis, distance, spacing_of, strengths
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, Entry, Summary, slices
from patchyard.storage.results.groups import Group
from patchyard.storage.results.variables import DONE, UNCONVERGED, UNDEFINED
from patchyard.storage.schema import psychometric as schema
from patchyard.studies.errors import InputError
from patchyard.studies.wording import quoted, some
from patchyard.tasks.choices.additions import Addition
from patchyard.tasks.choices.analysis import ChoiceAnalysis
from patchyard.tasks.choices.behaviour import ENDS
from patchyard.tasks.choices.fits import FoldFits
from patchyard.tasks.choices.saved import one_level_each
from patchyard.tasks.choices.sources import ChoiceTrials, Scope, Sources
from patchyard.tasks.planning.units import Stage, Unit, per_unit


@dataclass(frozen=True)
class _Curves:
    """How a worker fits curves. Each unit gives a row for each of its curves."""

    sources: Sources
    family: CurveFamily
    places: Entry
    """Each trial's place among the levels, or -1 if it enters no curve."""

    def read(self) -> tuple[ChoiceTrials, Array]:
        return self.sources.trials(), self.places.summary()["place"]

    def subjects(self, scope: Scope, subjects: slice) -> Summary:
        trials, place = self.read()
        place = np.where(trials.inside(scope), place, -1)
        ends = np.searchsorted(trials.subject, np.arange(subjects.start, subjects.stop + 1))
        own = map(slice, ends[:-1], ends[1:])
        return _stacked([self._curve(trials[rows], place[rows]) for rows in own])

    def pooled(self, scope: Scope) -> Summary:
        trials, place = self.read()
        kept = trials.inside(scope) & (place >= 0)
        return _stacked([self._curve(trials[kept], place[kept], self.sources.subjects)])

    def model(self, fits: FoldFits, observers: Sequence[bool], own: Entry | None) -> Summary:
        """`observers` marks the readouts that get a curve: from the trials `own`, if saved."""
        trials, place = self.read()
        cells, rows = self.sources.cells(trials, fits.split), []
        place = np.where(trials.truth < 0, -1, place)
        # A model repeats its answer, so it is one subject who sees a stimulus once at a level.
        once = np.unique(np.c_[trials.stimulus, trials.truth, place], axis=0, return_index=True)[1]
        held_out = fits.held_out("log_p", self.sources.folds[cells.stimulus])
        for log_p, observes in zip(held_out, observers, strict=False):
            if own and observes:
                curve = self._saved(own.summary())
            else:
                right = 1.0 * (likeliest(log_p)[cells.of_trial] == trials.truth)
                seen = once[(place[once] >= 0) & observes & ~np.isnan(log_p[0, 0])]
                answered = replace(trials, right=right, subject=0 * trials.subject)[seen]
                curve = self._curve(answered, place[seen], 1)
            chance = np.exp(log_p[cells.of_trial, trials.truth])
            predicted = cell_means((place,), self.family.axis.places.shape, chance)
            rows.append(curve | {"level_predicted": predicted})
        return _stacked(rows)

    def _saved(self, own: Mapping[str, Array]) -> dict[str, object]:
        """From a model's own trials, whose stimuli need not be people's."""
        kept, levels, redrawn = own["place"] >= 0, len(self.family.axis.places), None
        place, right = own["place"][kept], own["right"][kept]
        if self.family.levels_in(tally((place,), (levels,))) >= FEWEST_LEVELS:
            stimuli, stimulus = np.unique(own["stimulus"][kept], return_inverse=True)
            identity = self.sources.seed, "bootstrap"
            resampling = Resampling(1, np.zeros_like(stimuli), self.sources.resamples, identity)
            who = np.zeros_like(stimulus), stimulus
            redrawn = resampled_counts(*who, place, right, levels, resampling)
        return self._fitted(place, right, redrawn)

    def _curve(self, trials: ChoiceTrials, place: Array, subjects: int = 0) -> dict[str, object]:
        """With `subjects`, the intervals come from resampling those and the stimuli."""
        levels, redrawn = len(self.family.axis.places), None
        if subjects and self.family.levels_in(tally((place,), (levels,))) >= FEWEST_LEVELS:
            scoring = self.sources.scoring(trials)[0]
            resampling = replace(scoring.resampling, subjects=subjects)
            who = scoring.subject, scoring.stimulus
            redrawn = resampled_counts(*who, place, trials.right, levels, resampling)
        return self._fitted(place, trials.right, redrawn)

    def _fitted(
        self, place: Array, right: Array, redrawn: Redrawn | None = None
    ) -> dict[str, object]:
        sources, shape = self.sources, self.family.axis.places.shape
        correct, shown = tally((place,), shape, right), tally((place,), shape)
        enough = self.family.levels_in(shown) >= FEWEST_LEVELS
        rng = generator(sources.seed, "psychometric")
        fit = self.family.fit(correct, shown, sources.resamples, rng, redrawn)
        names = [name + end for name in schema.CURVE_PARAMETERS for end in ENDS]
        return {name: getattr(fit, name) for name in names} | {
            "curve_status": DONE if fit.converged else UNCONVERGED if enough else UNDEFINED,
            "curve_deviance": fit.deviance,
            "curve_p": fit.p,
            "level_trials": shown,
            "level_correct": correct,
        }


def _stacked(rows: Sequence[Mapping[str, object]]) -> Summary:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _levels(analysis: ChoiceAnalysis, column: str) -> Array:
    """Each trial's level, or NaN if it enters no curve."""
    observed, trials = analysis.design.observed, analysis.design.trials
    assert trials is not None
    try:
        values = np.append(strengths(observed.conditions[column]), np.nan)
    except ValueError as error:
        remedy = 'Write levels as in 5, 5% or c05, or leave those trials out with "keep"'
        raise ValueError(f"{error}. {remedy}") from None
    level = values[trials.conditions[:, list(observed.conditions).index(column)]]
    level[np.isnan(trials.error)] = np.nan
    # A blank trial with an answer of its own, such as "absent", is no weak stimulus.
    classes = np.unique(trials.truth[np.abs(level) > 0])
    level[(level == 0) & (trials.truth >= 0) & ~np.isin(trials.truth, classes)] = np.nan
    if (count := len(np.unique(level[~np.isnan(level)]))) < FEWEST_LEVELS:
        raise _too_few(count)
    return level


def _too_few(count: int) -> ValueError:
    return ValueError(
        f"{count} levels have trials that are known to be right or wrong, and a curve needs "
        f'{FEWEST_LEVELS}. Compare them with "by" instead'
    )


def _guess_rate(analysis: ChoiceAnalysis, trials: ChoiceTrials) -> float:
    design = analysis.design
    if analysis.section.guess_rate is not None:
        return analysis.section.guess_rate
    parts = {name: trials.inside(scope) for name, (_, scope) in design.scopes.items()}
    try:
        return guess_rate(trials.truth, trials.response, design.observed.classes, parts)
    except ValueError as error:
        raise ValueError(
            f'{error}. Set "guess_rate" to the share of guesses that are right, such as 0.5. '
            'Trials with another rate need an analysis of their own, with "keep"'
        ) from None


def _family(analysis: ChoiceAnalysis, column: str) -> tuple[CurveFamily, list[Array]]:
    """What all curves share, and the places of people's trials, and then of each saved model's."""
    section, trials, level = analysis.section, analysis.design.trials, _levels(analysis, column)
    assert trials is not None
    known = ~np.isnan(level)
    guess = _guess_rate(analysis, trials[known])
    centre = None if section.level_centre == "none" else section.level_centre
    if section.level_centre is None:
        counts = trials.right[known], np.ones(known.sum())
        centre = find_centre(level[known], *counts, guess, trials.truth[known])
    spacing = section.level_axis or spacing_of(distance(level, centre))
    levels = [level, *(model.level for model in analysis.design.saved.values())]
    axis, which = Axis.of(distance(np.concatenate(levels), centre), spacing)
    places = np.split(which, np.cumsum([len(each) for each in levels])[:-1])
    correct, shown = (tally((places[0],), axis.places.shape, x) for x in (trials.right, None))
    family = CurveFamily.of(axis, correct, shown, guess, centre)
    if family.levels_in(shown) < FEWEST_LEVELS:
        raise _too_few(family.levels_in(shown))
    return family, places


def plan_psychometric(analysis: ChoiceAnalysis, column: str) -> Addition:
    design, sources, fitting = analysis.design, analysis.sources, analysis.fitting
    assert design.trials is not None
    try:
        family, (place, *models_places) = _family(analysis, column)
    except ValueError as error:
        raise InputError(
            f"{analysis.place}.psychometric: column {quoted(column)}: {error}."
        ) from None
    axis, readouts = family.axis, len(analysis.readouts)

    def keep(**arrays: Array) -> Stage:
        stage = fitting.planner.stage("curve-levels", 1, [], arrays)
        return stage.doing("gather trials", [Unit(partial(dict, arrays))])

    placed = keep(place=place)
    saved = {
        name: keep(place=own, right=model.right, stimulus=model.stimulus)
        for (name, model), own in zip(design.saved.items(), models_places, strict=True)
    }
    curves = _Curves(sources, family, placed.entry)
    # A representation sees each image in one way, so only a level that the image holds.
    sees_level = one_level_each(design.trials.stimulus[place >= 0], place[place >= 0])

    seconds, reading = 4e-6 * sources.resamples * len(axis.places), 1e-6 * design.count
    memory = (1 << 27) + 400 * design.count + sources.resamples * (20_000 + 200 * len(axis.places))
    pooling = 2 * seconds + reading * (1 + sources.resamples / 100)
    parts = slices(sources.subjects, per_unit(seconds, 0, aim=1 + 10 * reading))
    scopes = [scope for _, scope in design.scopes.values()]
    forms: dict[str, list[Unit]] = {}
    for form, own in (("", [()]), ("condition_", scopes)):
        forms[form] = [
            Unit(partial(curves.subjects, scope, part), seconds * (part.stop - part.start), memory)
            for scope in own
            for part in parts
        ]
        forms[f"{form}pooled_"] = [Unit(partial(curves.pooled, s), pooling, memory) for s in own]
    memory += 64 * design.cells * sources.answers
    forms["model_"] = []
    for name, (fits, _) in analysis.models.items():
        if name in saved:
            observers = [each == "native" for each in analysis.readouts]
        else:  # `informed` is told the right answer
            observers = [sees_level and each != "informed" for each in analysis.readouts]
        run = partial(curves.model, fits, observers, saved[name].entry if name in saved else None)
        forms["model_"].append(Unit(run, readouts * pooling, memory))
    needs = [*fitting.needs, placed, *saved.values()]
    needs += [stage for _, stage in analysis.models.values()]
    counts = {form: len(units) for form, units in forms.items() if units}
    shape = axis.places, family.guess, family.rising
    identity = (
        shape,
        scopes,
        counts,
        parts[0].stop,
        analysis.readouts,
        sources.seed,
        sources.resamples,
    )
    stage = fitting.planner.stage("curves", 2, needs, *identity)
    stage = stage.doing("fit curves", [unit for units in forms.values() for unit in units])

    # Twelve digits undo the logarithm's rounding, so that a level is selected as it was written.
    levels = [float(f"{each:.12g}") for each in axis.level(axis.places)]
    known = {"level": levels, "curve_column": column, "guess_rate": family.guess}
    known |= {"curve_logarithmic": axis.logarithmic, "curve_rising": family.rising}
    known["curve_centre"] = np.nan if family.centre is None else family.centre
    pending = [*schema.CURVES, *[*schema.CONDITION_CURVES] * bool(scopes)]
    pending += [*schema.MODEL_CURVES] * bool(analysis.models)
    scale = "logarithmic" if axis.logarithmic else "linear"
    away = "" if family.centre is None else f" of the distance from {family.centre:g}"
    description = [
        f"psychometric: {np.sum(place >= 0):,} trials with an answer and a level, on a {scale} "
        f"axis{away}, from a guess rate of {family.guess:.3g}: {some(f'{x:g}' for x in levels)}"
    ]
    writer = Unit(partial(_write, stage.entry, counts), 0.5)
    return Addition("store curves", writer, [stage], known, pending, description)


def _write(entry: Entry, counts: Mapping[str, int], group: Group) -> None:
    """`counts` has the number of units of each form, in their order."""
    units = iter(range(sum(counts.values())))
    for form, count in counts.items():
        parts = [entry.summary(next(units)) for _ in range(count)]
        for name in parts[0]:
            values = np.concatenate([part[name] for part in parts])
            group.write(form + name, values.reshape(group.read(form + name).shape).tolist())
