"""`psychometric = COLUMN`: the curves of subjects, of conditions and of models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchyard.methods.behaviour.means import cell_means, tally
from patchyard.methods.choices.scores import likeliest
from patchyard.methods.decisions.psychometric import FEWEST_LEVELS, CurveFamily, resampled_counts
from patchyard.methods.decisions.strength import Axis, strengths
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, Entry, Summary, slices
from patchyard.storage.problems import quoted, some
from patchyard.storage.results.groups import Group
from patchyard.storage.schema import psychometric as schema
from patchyard.storage.schema.variables import DONE, UNCONVERGED, UNDEFINED
from patchyard.studies.errors import InputError
from patchyard.tasks.choices.additions import Addition
from patchyard.tasks.choices.analysis import ChoiceAnalysis
from patchyard.tasks.choices.behaviour import ENDS
from patchyard.tasks.choices.fits import FoldFits
from patchyard.tasks.choices.sources import ChoiceTrials, Scope, Sources
from patchyard.tasks.planning.units import Unit, per_unit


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

    def model(self, fits: FoldFits, readouts: int) -> Summary:
        trials, place = self.read()
        cells, rows = self.sources.cells(trials), []
        place = np.where(trials.truth < 0, -1, place)
        # A model repeats its answer, so it is one subject who sees a stimulus once at a level.
        once = np.unique(np.c_[trials.stimulus, trials.truth, place], axis=0, return_index=True)[1]
        for log_p in fits.held_out("log_p", self.sources.folds[cells.stimulus])[:readouts]:
            right = 1.0 * (likeliest(log_p)[cells.of_trial] == trials.truth)
            own = once[(place[once] >= 0) & ~np.isnan(log_p[0, 0])]
            answered = replace(trials, right=right, subject=0 * trials.subject)[own]
            chance = np.exp(log_p[cells.of_trial, trials.truth])
            predicted = cell_means((place,), self.family.axis.places.shape, chance)
            rows.append(self._curve(answered, place[own], 1) | {"level_predicted": predicted})
        return _stacked(rows)

    def _curve(self, trials: ChoiceTrials, place: Array, subjects: int = 0) -> dict[str, object]:
        """With `subjects`, the intervals come from resampling those and the stimuli."""
        sources, levels, redrawn = self.sources, len(self.family.axis.places), None
        correct, shown = tally((place,), (levels,), trials.right), tally((place,), (levels,))
        enough = np.count_nonzero(shown) >= FEWEST_LEVELS
        if subjects and enough:
            scoring = sources.scoring(trials)[0]
            resampling = replace(scoring.resampling, subjects=subjects)
            who = scoring.subject, scoring.stimulus
            redrawn = resampled_counts(*who, place, trials.right, levels, resampling)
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


def _family(analysis: ChoiceAnalysis, column: str) -> tuple[CurveFamily, Array]:
    """What all curves share, and each trial's place among the levels."""
    observed, trials, where = analysis.design.observed, analysis.design.trials, analysis.place
    assert trials is not None
    labels, where = observed.conditions[column], f"{where}.psychometric: column {quoted(column)}"
    try:
        values = np.append(strengths(labels), np.nan)
    except ValueError as error:
        raise InputError(
            f"{where}: {error}. Write levels as in 5, 5% or c05, or leave those trials out with "
            '"keep".'
        ) from None
    level = values[trials.conditions[:, list(observed.conditions).index(column)]]
    axis, place = Axis.of(np.where(np.isnan(trials.error), np.nan, level))
    if len(axis.places) < FEWEST_LEVELS:
        raise InputError(
            f"{where} has {len(axis.places)} levels on trials that are known to be right or wrong "
            f'({some(labels)}), and a curve needs {FEWEST_LEVELS}. Compare them with "by" instead.'
        )
    counts = (tally((place,), axis.places.shape, each) for each in (trials.right, None))
    return CurveFamily.of(axis, next(counts), next(counts), max(len(observed.classes), 2)), place


def plan_psychometric(analysis: ChoiceAnalysis, column: str) -> Addition:
    design, sources, fitting = analysis.design, analysis.sources, analysis.fitting
    family, place = _family(analysis, column)
    axis, readouts = family.axis, len(analysis.readouts)
    placed = fitting.planner.stage("curve-levels", 1, [], place)
    placed = placed.doing("gather trials", [Unit(partial(dict, place=place))])
    curves = _Curves(sources, family, placed.entry)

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
    forms["model_"] = [
        Unit(partial(curves.model, fits, readouts), readouts * pooling, memory)
        for fits, _ in analysis.models.values()
    ]
    needs = [*fitting.needs, placed, *(stage for _, stage in analysis.models.values())]
    counts = {form: len(units) for form, units in forms.items() if units}
    shape = axis.places, family.guess, family.rising
    identity = shape, scopes, counts, parts[0].stop, readouts, sources.seed, sources.resamples
    stage = fitting.planner.stage("curves", 1, needs, *identity)
    stage = stage.doing("fit curves", [unit for units in forms.values() for unit in units])

    # Twelve digits undo the logarithm's rounding, so that a level is selected as it was written.
    levels = [float(f"{each:.12g}") for each in axis.level(axis.places)]
    known = {"level": levels, "curve_column": column, "guess_rate": family.guess}
    known |= {"curve_logarithmic": axis.logarithmic, "curve_rising": family.rising}
    pending = [*schema.CURVES, *[*schema.CONDITION_CURVES] * bool(scopes)]
    pending += [*schema.MODEL_CURVES] * bool(analysis.models)
    scale = "logarithmic" if axis.logarithmic else "linear"
    description = [
        f"psychometric: {np.sum(place >= 0):,} trials with an answer and a level, on a {scale} "
        f"axis: {some(f'{each:g}' for each in levels)}"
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
