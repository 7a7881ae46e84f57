"""The group `choices/<name>`: its plan, from the study's section."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from patchyard.studies.choices import Choices
from patchyard.studies.wording import some
from patchyard.tasks.choices.analysis import ChoiceAnalysis, plan_analysis
from patchyard.tasks.choices.behaviour import write_behaviour, write_stimuli
from patchyard.tasks.choices.disputes import write_disputes
from patchyard.tasks.choices.layout import make_layout
from patchyard.tasks.choices.psychometric import plan_psychometric
from patchyard.tasks.choices.race import plan_race
from patchyard.tasks.choices.scoring import (
    plan_baseline_scores,
    plan_scores,
    write_predictions,
    write_scores,
)
from patchyard.tasks.choices.sources import Scope
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output, Unit
from patchyard.tasks.trials.stored import Names

_LISTED = 30


def plan_choices(planner: Planner, name: str, section: Choices) -> list[Output]:
    analysis = plan_analysis(planner, f"choices.{name}", section)
    design, sources, fitting = analysis.design, analysis.sources, analysis.fitting
    scopes: dict[int | None, Scope] = {None: ()}
    scopes |= {index: scope for index, (_, scope) in enumerate(design.scopes.values())}
    memory, seconds = (1 << 27) + 400 * design.count, 0.1 + 2e-6 * design.count
    names = None if section.counts else Names.of(design.observed)
    units = [Unit(partial(write_stimuli, sources, names), 3 * seconds, memory)]
    behaviour = partial(write_behaviour, sources, design.truths, design.identified)
    units += [Unit(partial(behaviour, *each), 5 * seconds, memory) for each in scopes.items()]
    writers, needs, rows = {"describe choices": units}, list(fitting.needs), len(analysis.readouts)

    if analysis.baselines:
        floors = plan_baseline_scores(fitting, analysis.baselines)
        scores = [
            plan_scores(fitting, each, analysis.readouts) for each in analysis.models.values()
        ]
        needs += [floors, *scores, *(stage for _, stage in analysis.models.values())]
        entries = floors.entry, [each.entry for each in scores]
        write = partial(write_scores, *entries, analysis.readouts, design.folds, analysis.personal)
        units += [Unit(partial(write, condition), 0.3) for condition in scopes]
    fits, table = [each for each, _ in analysis.models.values()], design.cells * sources.answers
    for index, fitted in enumerate(fits):
        run = partial(write_predictions, sources, fitted, analysis.readouts, design.truths, index)
        units.append(Unit(run, seconds, memory + 32 * rows * table))
    if analysis.images:
        shown, count = analysis.images.shown, len(fits) * rows
        images = np.array(analysis.images.collection.names, object)[design.images["rows"]]
        size = count * len(images) * sources.answers
        run = partial(write_disputes, sources, fits, shown.array, images)
        unit = Unit(run, seconds + 1e-8 * count * size, memory + 4 * size + 32 * rows * table)
        writers["find disputed images"] = [unit]
        needs.append(shown.stage)
    layout = make_layout(planner, f"choices/{name}", analysis)
    output = Output(layout, writers, needs, list(_describe(analysis)))
    if section.race:
        output = plan_race(analysis).onto(output)
    if section.psychometric:
        output = plan_psychometric(analysis, section.psychometric).onto(output)
    return [output]


def _describe(analysis: ChoiceAnalysis) -> Iterator[str]:
    design, observed, trials = analysis.design, analysis.design.observed, analysis.design.trials
    stimuli, subjects = f"{design.stimuli:,} stimuli", len(observed.subjects)
    if trials is None:
        yield f"{subjects:,} simulated observers, {design.count:,} simulated trials, {stimuli}"
    elif analysis.section.counts:
        yield f"{design.count:,} answers as counts, {stimuli}"
    else:
        missed = f"{np.sum(trials.response < 0):,} with no answer"
        yield f"{subjects:,} subjects, {design.count:,} trials ({missed}), {stimuli}"
        yield f"subjects: {some(observed.subjects)}"
    yield f"{len(observed.classes):,} answers: {some(observed.classes, _LISTED)}"
    yield f"measures: {', '.join(observed.measures)}"
    for reason, dropped in observed.dropped.items():
        yield f"left out, {reason}: {dropped:,}"
    if trials and (voted := np.sum(trials.truth != trials.given)):
        yield f"{voted:,} trials have no true class, and count as right if they join the majority"
    if design.scopes:
        yield f"conditions: {some(design.scopes, _LISTED)}"
    if analysis.models:
        yield f"{', '.join(analysis.models)}; with {', '.join(analysis.readouts)}"
    if candidates := len(design.images["rows"]) - design.stimuli:
        yield f"{candidates:,} images that nobody saw are searched for disagreements"
    if not design.folds:
        yield "no baselines: too few stimuli have names of their own"
    yield from design.preview
