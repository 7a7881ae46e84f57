"""A pair's trials in the cache, people's or simulated, and all trials in the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from patchyard.methods.behaviour.diffusion import observe
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, Entry, Summary, slices
from patchyard.storage.results.groups import Group
from patchyard.studies.errors import InputError
from patchyard.studies.observers import Simulation
from patchyard.tasks.observers.answers import Answers, Pair
from patchyard.tasks.observers.design import trials_each
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit

BLOCK = 128  # subjects to a unit of trials, and to a chunk of the store
CHUNK = 1 << 16  # trials to a chunk of the store


@dataclass(frozen=True)
class Trials:
    """One pair's trials in a plan."""

    stage: Stage
    labels: Stage
    """The part of it that fits read: who gave which answer to what, but not times or conditions."""
    seen: float
    """About how many stimuli a subject saw."""


@dataclass(frozen=True)
class Names:
    """What the numbers in `Answers` stand for."""

    subjects: Sequence[str]
    stimuli: Array
    classes: Sequence[str]
    conditions: Mapping[str, Sequence[str]]
    """The values of each column, by its variable in the store."""
    numbers: Sequence[str]
    """Which of rt, confidence and rating there are."""


def read_answers(trials: Entry, subjects: int) -> Answers:
    blocks = range(-(-subjects // BLOCK))
    return Answers.joined([Answers(**trials.summary(block)) for block in blocks])


def plan_answered(planner: Planner, answers: Answers, subjects: int, pair: Pair) -> Trials:
    own = answers.within(pair)
    stage = planner.stage("trials", 1, [], vars(own), subjects, BLOCK)
    units = [Unit(partial(_select, answers.of(block), pair)) for block in slices(subjects, BLOCK)]
    stage = stage.doing("gather trials", units, summary_bytes=48 * len(own))
    cells = np.unique(own.subject.astype(np.int64) * len(pair) + own.stimulus)
    labels = stage.part(own.subject, own.stimulus, own.response, own.truth)
    return Trials(stage, labels, len(cells) / subjects)


def plan_simulated(planner: Planner, simulation: Simulation, truth: Stage, pair: Pair) -> Trials:
    settings = simulation.model_dump(exclude={"features"})
    stage = planner.stage("simulated-trials", 1, [truth], settings, BLOCK)
    run = partial(_simulate, simulation, planner.study.seed, truth.entry, pair)
    each = trials_each(simulation, pair)
    units = [
        Unit(partial(run, block), 2e-5 * each * (block.stop - block.start), 12_000 * each)
        for block in slices(simulation.subjects, BLOCK)
    ]
    stage = stage.doing("simulate observers", units, (), 48 * each * simulation.subjects)
    return Trials(stage, stage, each / simulation.repeats)


def _select(answers: Answers, pair: Pair) -> Summary:
    return vars(answers.within(pair))


def _simulate(
    simulation: Simulation, seed: int, truth: Entry, pair: Pair, subjects: slice
) -> Summary:
    distance = truth.summary(0, "fitted")["fitted"]
    if np.isnan(distance).all():
        raise InputError(
            f"simulate.learner: {simulation.learner} finds no hyperplane between {pair.label} for "
            "observers to use. Choose another learner or other features."
        )
    process = simulation.model_dump(include={"drift", "variability", "non_decision"})
    count, parts = trials_each(simulation, pair), []
    for subject in range(subjects.start, subjects.stop):
        rng = generator(seed, "observer", *pair.names, subject)
        seen = rng.permutation(len(pair))[: count // simulation.repeats]
        shown = np.tile(seen, simulation.repeats)
        said = observe(np.nan_to_num(distance), shown, rng, **process)
        indices = np.full(count, subject), shown, said.positive * 1, pair.classes[shown]
        numbers = said.rt, said.confidence, np.full(count, np.nan), np.empty((count, 0), int)
        parts.append(Answers(*indices, *numbers))
    return vars(Answers.joined(parts))


def write_trials(names: Names, answers: Answers, start: int, group: Group) -> None:
    """Store trials from this row on."""
    texts = {
        "trial_subject": (names.subjects, answers.subject),
        "trial_stimulus": (names.stimuli, answers.stimulus),
        "trial_truth": (names.classes, answers.truth),
    }
    if "rating" not in names.numbers:
        texts["trial_response"] = names.classes, answers.response
    for (variable, values), codes in zip(
        names.conditions.items(), answers.conditions.T, strict=True
    ):
        texts[variable] = values, codes
    rows = slice(start, start + len(answers))
    for variable, (words, codes) in texts.items():
        group.write(variable, np.array([*words, ""], object)[codes], trial=rows)
    for measure in names.numbers:
        group.write(f"trial_{measure}", getattr(answers, measure), trial=rows)


def write_simulated(
    names: Names, pairs: Sequence[Pair], trials: Sequence[Entry], group: Group
) -> None:
    """Store the trials of every pair, one pair after another."""
    parts = []
    for pair, entry in zip(pairs, trials, strict=True):
        own, codes = vars(read_answers(entry, len(names.subjects))), np.array(pair.codes)
        own["stimulus"] = np.flatnonzero(pair.members)[own["stimulus"]]
        own["response"], own["truth"] = codes[own["response"]], codes[own["truth"]]
        parts.append(Answers(**own))
    answers = Answers.joined(parts)
    labels = np.array([pair.label for pair in pairs], object).repeat([*map(len, parts)])
    for rows in slices(len(answers), CHUNK):
        write_trials(names, answers[rows], rows.start, group)
        group.write("trial_pair", labels[rows], trial=rows)
