"""`race = true`: every subject's race in every fold, for each source of drifts."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from patchyard.methods.behaviour.correlation import spearman
from patchyard.methods.behaviour.means import mean, tally
from patchyard.methods.decisions import assessment
from patchyard.methods.decisions.race_model import FEWEST, RaceModel, timed
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, Summary, slices
from patchyard.storage.files.limits import check_count
from patchyard.storage.schema import race as schema
from patchyard.studies.errors import InputError
from patchyard.studies.wording import some
from patchyard.tasks.choices.additions import Addition
from patchyard.tasks.choices.analysis import ChoiceAnalysis
from patchyard.tasks.choices.fits import FoldFits
from patchyard.tasks.choices.race_results import write_race
from patchyard.tasks.choices.sources import ChoiceTrials, Scope, Sources
from patchyard.tasks.planning.units import Stage, Unit, per_unit

MAX_LEVELS = 100  # of all columns of `control`, each of which has two parameters
Level = tuple[int, int]
"""A column of conditions, and a value's place in it."""


def plan_race(analysis: ChoiceAnalysis) -> Addition:
    design, sources, observed = analysis.design, analysis.sources, analysis.design.observed
    description = list(_checked(analysis))
    levels = {
        f"{name}={value}": (column, code)
        for column, name in enumerate(dict.fromkeys(analysis.section.control or ()))
        for code, value in enumerate(observed.conditions[name])
    }
    remedy = "The race fits a gain and a bound for each. Name columns with fewer values."
    check_count(f"{analysis.place}.control", len(levels), MAX_LEVELS, "values", remedy)
    scopes: dict[str, Scope] = {"all": ()} | {label: [each] for label, each in levels.items()}
    scopes |= {label: scope for label, (_, scope) in design.scopes.items()}
    models = {name: each for name, each in analysis.models.items() if name not in design.saved}
    stages = [
        _plan_fits(analysis, fitted, list(levels.values()), list(scopes.values()))
        for fitted in (analysis.baselines, *models.values())
    ]
    known = {
        "drifts": [schema.CLASS_ALONE, *models],
        "race_parameter": schema.PARAMETERS,
        "race_condition": list(scopes),
        "outcome": ["correct", "wrong"],
        "quantile": assessment.QUANTILES,
    }
    firsts = [index - code for index, (_, code) in enumerate(levels.values())]
    if levels:
        known |= {"control_level": [*levels], "control_reference": [[*levels][i] for i in firsts]}
    names = [*schema.RACE, *[*schema.RACE_FEATURES] * bool(analysis.models)]
    names += [*schema.RACE_CONTROL] * bool(levels)
    names += [*schema.RACE_CONFIDENCE] * ("confidence" in sources.measures)
    pending = [name for name in names if name not in known]
    entries = [(stage.entry, len(stage.units)) for stage in stages]
    folds = design.folds or analysis.section.folds
    run = partial(write_race, sources, entries, len(analysis.models), folds, firsts, pending)
    seconds = 0.5 + 2e-8 * sources.resamples * design.count * len(stages)
    writer = Unit(run, seconds, (1 << 27) + (400 + 64 * len(stages)) * design.count)
    sizes = {"balance_bin": assessment.BINS}
    return Addition("score races", writer, stages, known, pending, description, sizes)


def _checked(analysis: ChoiceAnalysis) -> Iterator[str]:
    """Refuse trials that no race can be fitted to, and say which it leaves out."""
    design, place, trials = analysis.design, f"{analysis.place}.race", analysis.design.trials
    subjects = np.array(design.observed.subjects, object)
    if "rt" not in design.observed.measures:
        remedy = 'Give "trials" in their place' if analysis.section.counts else 'Set "rt"'
        what = "counts" if analysis.section.counts else "the trials"
        raise InputError(f'{place}: {what} have no reaction times. {remedy}, or remove "race".')
    if len(design.observed.classes) < 2:
        raise InputError(f'{place}: a race needs two answers. Check "response", or remove "race".')
    each = np.full(len(subjects), design.count / len(subjects))
    if trials:
        each = tally((trials.subject,), subjects.shape, timed(trials.response, trials.rt))
    if each.max() < FEWEST:
        raise InputError(
            f"{place}: a subject needs {FEWEST} trials with an answer and a time, and none has "
            f'more than {each.max():.0f}. Check "subject", or remove "race".'
        )
    yield f"race: {each.sum():,.0f} trials have an answer and a time"
    if np.any(each < FEWEST):
        yield f"race: under {FEWEST} such trials, and so no fit: {some(subjects[each < FEWEST])}"


def _plan_fits(
    analysis: ChoiceAnalysis,
    fitted: tuple[FoldFits, Stage] | None,
    levels: Sequence[Level],
    scopes: Sequence[Scope],
) -> Stage:
    design, sources, fitting = analysis.design, analysis.sources, analysis.fitting
    folds, trials = design.folds or analysis.section.folds, design.count / sources.subjects
    seconds = (folds + 1) * (0.008 + 2.5e-6 * trials * (sources.answers + len(levels) / 4))
    # Every unit reads all the trials, which must stay a small part of its work.
    size = per_unit(seconds, 4 * folds * trials * sources.answers, aim=2 + 2e-5 * design.count)
    needs = [*fitting.needs, *(fitted[1:] if fitted else ())]
    identity = sources.control, sources.seed, folds, levels, scopes, size
    stage = fitting.planner.stage("race-fits", 2, needs, *identity)
    run = partial(_fit, sources, fitted[0] if fitted else None, folds, levels, scopes)
    memory = (1 << 27) + 400 * design.count
    memory += int(trials * (sources.answers * (4 * folds * size + 100) + 60 * len(levels)))
    parts = slices(sources.subjects, size)
    units = [Unit(partial(run, part), seconds * (part.stop - part.start), memory) for part in parts]
    return stage.doing("fit races", units, summary_bytes=8 * design.count)


def _evidence(
    sources: Sources, fits: FoldFits | None, folds: int, trials: ChoiceTrials, rows: Array
) -> tuple[Array, Array]:
    """The (fold, row, answer) evidence for these rows of the trials, and each row's fold."""
    cell = sources.cells(trials).of_trial
    if fits:
        evidence = [fits.evidence(fold)[cell[rows]] for fold in range(folds)]
        return np.array(evidence), sources.folds[trials.stimulus[rows]]
    # Stimuli are no more than their classes, so trials are held out in their place.
    held = generator(sources.seed, "race folds").permutation(len(trials)) % folds
    shape = cell.max() + 1, sources.answers
    tables = (tally((cell, trials.response), shape, held != fold) for fold in range(folds))
    return np.array([np.log(table + 0.5)[cell[rows]] for table in tables]), held[rows]


def _fit(
    sources: Sources,
    fits: FoldFits | None,
    folds: int,
    levels: Sequence[Level],
    scopes: Sequence[Scope],
    subjects: slice,
) -> Summary:
    """`loss` has an entry for each timed answer of these subjects, and the rest one a subject.

    What is averaged over subjects is given for all trials, and then without each set of
    stimuli. For parameters those are the folds, whose fits are there already.
    """
    trials = sources.trials()
    inside = (trials.subject >= subjects.start) & (trials.subject < subjects.stop)
    rows = np.flatnonzero(inside & timed(trials.response, trials.rt))
    evidence, fold = _evidence(sources, fits, folds, trials, rows)
    scoring = sources.scoring(trials)[0]
    sets = [each[scoring.stimulus[rows]] for each in scoring.resampling.left_out()[0]]
    trials, found = trials[rows], []
    for subject in range(subjects.start, subjects.stop):
        mine, rng = trials.subject == subject, generator(sources.seed, "race", subject)
        own = trials[mine]
        given = own.response, own.rt, own.conditions[:, sources.control]
        race = assessment.cross_validate_race(evidence[:, mine], fold[mine], *given, rng)
        held_out = evidence[fold[mine], np.flatnonzero(mine)]
        fitted = []
        for left_out in (None, *(range(folds) if fits else ())):
            kept = fold[mine] != left_out
            model = race.whole if left_out is None or kept.all() else race.folds.get(left_out)
            spreads = [assessment.spread(held_out[kept & own.inside([level])]) for level in levels]
            fitted.append(_parameters(model, levels, spreads))
        choices = np.ones(len(own), bool), *(~each[mine] for each in sets)
        checked = [_checks(race, own, kept, scopes) for kept in choices]
        found.append(_one_subject(fitted) | _one_subject(checked) | _counts(race))
    return {name: np.concatenate([each[name] for each in found]) for name in found[0]}


def _one_subject(versions: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.array([[each[name] for each in versions]]) for name in versions[0]}


def _parameters(
    model: RaceModel | None, levels: Sequence[Level], spreads: Sequence[float]
) -> dict[str, Array]:
    """The evidence knows `control` too, so levels are compared by gain × its spread: the drive."""
    model = model or RaceModel(np.nan, np.nan, np.nan, np.nan, converged=False)

    def factors(of: Mapping[tuple[str, object], float]) -> Array:
        return np.array([of.get((str(column), code), np.nan) for column, code in levels])

    return {
        "converged": np.array(model.converged),
        "parameters": np.array([getattr(model, name) for name in schema.PARAMETERS]),
        "level_gain": model.gain * factors({**model.gain_factors}),
        "level_drive": model.gain * factors({**model.gain_factors}) * np.array(spreads),
        "level_bound": model.bound * factors({**model.bound_factors}),
    }


def _counts(race: assessment.HeldOutRace) -> dict[str, Array]:
    made = [*race.folds.values(), *filter(None, [race.whole])]
    return {
        "trials": np.array([np.sum(~np.isnan(race.loss))]),
        "fits": np.array([len(made)]),
        "unconverged": np.array([sum(not model.converged for model in made)]),
        "loss": race.loss,
    }


def _checks(
    race: assessment.HeldOutRace, trials: ChoiceTrials, kept: Array, scopes: Sequence[Scope]
) -> dict[str, Array]:
    """What the race predicts of the trials `kept`, and what was observed."""
    judged = kept & ~np.isnan(race.loss) & (trials.truth >= 0)
    right, drawn_right = (trials.response == trials.truth)[None], race.answers == trials.truth
    places = [judged & trials.inside(scope) for scope in scopes]
    quantiles, wrong = assessment.outcome_quantiles, np.where(judged, ~right[0], -1)
    balance, confidence = race.balance[kept], trials.confidence[kept]
    found = {
        "observed": [quantiles(right[:, at], trials.rt[None, at]) for at in places],
        "predicted": [quantiles(drawn_right[:, at], race.times[:, at]) for at in places],
        "accuracy_miss": [mean(drawn_right[:, at].mean(axis=0) - right[0, at]) for at in places],
        "confidence_r": spearman(balance, confidence) if kept.any() else np.nan,
        "confidence": assessment.confidence_by_balance(balance, confidence, wrong[kept]),
    }
    return {name: np.array(each) for name, each in found.items()}
