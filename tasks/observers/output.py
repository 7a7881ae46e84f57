"""The group `observers/<name>`: its plan, from the study's section."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from patchyard.storage.files.limits import check_count
from patchyard.storage.schema.answers import why_dropped
from patchyard.studies.errors import InputError
from patchyard.studies.observers import Observers
from patchyard.studies.wording import counted, some
from patchyard.tasks.features.plan import plan_encoding, sweep_coordinates
from patchyard.tasks.images.copies import with_copies_grouped
from patchyard.tasks.images.decoding import plan_images
from patchyard.tasks.observers.behaviour import write_summary
from patchyard.tasks.observers.design import plan_design
from patchyard.tasks.observers.layout import count_trials, make_layout
from patchyard.tasks.observers.normals import plan_normals
from patchyard.tasks.observers.pairs import Analysis, PairPlan
from patchyard.tasks.observers.trials import plan_answers, trial_writers, write_simulated
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output, Unit
from patchyard.tasks.trials.stored import Names

MAX_MODELS = 200  # representations × learners, each of which is compared with every other
_LISTED = 30


def plan_observers(planner: Planner, name: str, section: Observers) -> list[Output]:
    study = planner.study
    analysis = _analysis(planner, f"observers.{name}", section)
    pairs = [PairPlan(planner, analysis, index) for index in range(len(analysis.design.pairs))]
    needs = [stage for pair in pairs for stage in pair.needs]
    if analysis.kept:
        needs.append(analysis.kept)
    if analysis.images:
        needs.append(analysis.images.stage)
    if analysis.colour:
        needs.append(analysis.colour.stage)
    writers = [*_trial_writers(analysis, pairs), *(u for pair in pairs for u in pair.writers())]
    swept = sweep_coordinates(planner, list(analysis.encodings))
    layout = make_layout(f"observers/{name}", analysis, study.seed, swept)
    steps = {"relate to behaviour": writers, "summarise": [Unit(write_summary, 0.3)]}
    output = Output(layout, steps, needs, list(_describe(analysis)))
    return [output, *plan_normals(planner, analysis, pairs, layout)]


def _analysis(planner: Planner, place: str, section: Observers) -> Analysis:
    study, dataset = planner.study, section.dataset
    images = plan_images(planner, dataset) if dataset else None
    collection = with_copies_grouped(planner, images) if images else None
    key = place, collection and collection.groups
    design = planner.opened(key, lambda: plan_design(place, section, collection, study.seed))
    kept = None
    if design.answers is not None:
        kept = plan_answers(planner, design.answers, len(design.subjects))
    if dataset is None:
        return Analysis(section, design, kept, None, {}, {}, None)
    names = study.select(section.features)
    models = len(names) * len(section.learners)
    check_count(place, models, MAX_MODELS, "features × learners", 'Name fewer "features".')
    encodings = {features: plan_encoding(planner, dataset, features) for features in names}
    seeing = {name for name, each in study.with_parts(names).items() if each.sees_colour}
    colour = images.in_colour if images and seeing and images.in_colour.colour else None
    pixels: dict[str, str] = {}
    for name in (each for each in names if study.representations[each].type == "pixels"):
        pixels.setdefault(
            "decision_colour" if colour and name in seeing else "decision_image", name
        )
    generating = None
    if section.simulate:
        used = section.simulate.features or names[0]
        if used not in study.representations:
            raise InputError(
                f'{place}.simulate.features: there are no features "{used}". Choose from '
                f"{some(study.representations)}."
            )
        generating = used, plan_encoding(planner, dataset, used)
    return Analysis(section, design, kept, images, encodings, pixels, generating, colour)


def _trial_writers(analysis: Analysis, pairs: Sequence[PairPlan]) -> Iterator[Unit]:
    design, count = analysis.design, count_trials(analysis)
    if design.answers is not None and analysis.kept:
        yield from trial_writers(Names.of(design), analysis.kept.entry, design.answers)
    elif count:
        entries = [pair.trials.stage.entry for pair in pairs if pair.trials]
        run = partial(write_simulated, Names.of(design), design.pairs, entries)
        yield Unit(run, 0.1 + 3e-6 * count, 150 * count)


def _describe(analysis: Analysis) -> Iterator[str]:
    design, section, answers = analysis.design, analysis.section, analysis.design.answers
    count, what = count_trials(analysis), "trials" if analysis.choices else "ratings"
    stimuli = counted(len(design.rows), "stimuli")
    if task := design.task:
        yield (
            f"the whole task has {task['task_classes']} classes and {task['task_accuracy']:.1%} "
            f"right answers; pairs leave out {np.nan_to_num(task['errors_left_out']):.0%} of the "
            "errors on their stimuli, which a [choices.NAME] section would keep"
        )
    if section.simulate:
        observers = counted(len(design.subjects), "simulated observers")
        yield f"{observers}, {counted(count, 'simulated trials')}, {stimuli}"
    elif answers is None:
        yield f"{stimuli} and no trials: errors and distances with true labels"
    else:
        kept = f"{count:,} of {design.rows_read:,} {what} kept"
        yield f"{counted(len(design.subjects), 'subjects')}, {kept}, {stimuli}"
        yield f"subjects: {some(design.subjects)}"
        yield f"measures: {', '.join(design.measures)}"
        yield from design.preview
    for reason, dropped in design.dropped.items():
        yield f"left out, {why_dropped(reason)}: {dropped:,}"
    if answers is not None and design.by_majority.any():
        yield (
            f"{design.by_majority.sum():,} stimuli have no true class and take the other subjects' "
            f"majority; {np.sum(answers.truth < 0):,} trials have none"
        )
    for index in range(min(len(design.pairs), _LISTED)):
        yield _describe_pair(analysis, index)
    if len(design.pairs) > _LISTED:
        yield f"and {len(design.pairs) - _LISTED:,} more pairs"
    if analysis.conditions:
        yield f"conditions: {some(analysis.conditions, _LISTED)}"
    if analysis.images:
        yield f"{', '.join(analysis.encodings)}; with {', '.join(analysis.learners)}"


def _describe_pair(analysis: Analysis, index: int) -> str:
    design, pair = analysis.design, analysis.design.pairs[index]
    text = f"{pair.label}: {np.sum(pair.classes == 0):,} and {np.sum(pair.classes == 1):,} stimuli"
    if design.answers is None or not analysis.choices:
        return text
    own = pair.select(design.answers)
    text += f", {counted(len(own), 'trials')}"
    text += f", and {design.outside[index]:,} answered with another class"
    given = np.zeros((len(design.subjects), 2), bool)
    given[own.subject, own.response] = True
    for kinds, state in enumerate(("with no trials", "with one answer throughout")):
        if len(found := np.flatnonzero(given.sum(axis=1) == kinds)):
            text += f"; {state}: {some(design.subjects[each] for each in found.tolist())}"
    return text
