"""A pair's trials in the cache, people's or simulated, and all trials in the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from patchyard.methods.behaviour.diffusion import observe
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Entry, Summary, slices
from patchyard.storage.results.groups import Group
from patchyard.studies.errors import InputError
from patchyard.studies.observers import Simulation
from patchyard.tasks.observers.design import trials_each
from patchyard.tasks.observers.pairing import Pair
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit
from patchyard.tasks.trials.coded import CodedAnswers
from patchyard.tasks.trials.stored import CHUNK, Names, write_trials

BLOCK = 128  # subjects to a unit of trials, and to a chunk of the store


@dataclass(frozen=True)
class PairTrials:
    """One pair's trials in a plan."""

    stage: Stage
    labels: Stage
    """The part of it that fits read: who gave which answer to what, but not times or conditions."""
    seen: float
    """About how many stimuli a subject saw."""


def read_answers(trials: Entry, subjects: int) -> CodedAnswers:
    return _read_blocks(trials, range(len(slices(subjects, BLOCK))))


def _read_blocks(trials: Entry, blocks: range) -> CodedAnswers:
    return CodedAnswers.joined([CodedAnswers(**trials.summary(block)) for block in blocks])


def plan_answers(planner: Planner, answers: CodedAnswers, subjects: int) -> Stage:
    """All trials, which cross the scheduler once, here. Pairs and the store read this stage."""
    stage = planner.stage("answers", 1, [], vars(answers), subjects, BLOCK)
    units = [Unit(partial(vars, answers.of(block))) for block in slices(subjects, BLOCK)]
    return stage.doing("keep trials", units, summary_bytes=48 * len(answers))


def plan_answered(planner: Planner, kept: Stage, answers: CodedAnswers, pair: Pair) -> PairTrials:
    """`kept` holds `answers`. The key depends on this pair's trials alone."""
    own = pair.select(answers)
    stage = planner.stage("trials", 1, [kept.part()], vars(own), len(kept.units), BLOCK)
    units = [Unit(partial(_select, kept.entry, block, pair)) for block in range(len(kept.units))]
    stage = stage.doing("gather trials", units, summary_bytes=48 * len(own))
    cells = np.unique(own.subject.astype(np.int64) * len(pair) + own.stimulus)
    labels = stage.part(own.subject, own.stimulus, own.response, own.truth)
    return PairTrials(stage, labels, len(cells) / (int(answers.subject[-1]) + 1))


def plan_simulated(
    planner: Planner, simulation: Simulation, truth: Stage, pair: Pair
) -> PairTrials:
    settings = simulation.model_dump(exclude={"features"})
    stage = planner.stage("simulated-trials", 1, [truth], settings, BLOCK)
    run = partial(_simulate, simulation, planner.study.seed, truth.entry, pair)
    each = trials_each(simulation, pair)
    units = [
        Unit(partial(run, block), 2e-5 * each * (block.stop - block.start), 12_000 * each)
        for block in slices(simulation.subjects, BLOCK)
    ]
    stage = stage.doing("simulate observers", units, (), 48 * each * simulation.subjects)
    return PairTrials(stage, stage, each / simulation.repeats)


def _select(kept: Entry, block: int, pair: Pair) -> Summary:
    return vars(pair.select(CodedAnswers(**kept.summary(block))))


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
        parts.append(CodedAnswers(*indices, *numbers))
    return vars(CodedAnswers.joined(parts))


def trial_writers(names: Names, kept: Entry, answers: CodedAnswers) -> Iterator[Unit]:
    """A unit for each chunk of the store's trials, which reads the blocks that it spans."""
    for rows in slices(len(answers), CHUNK):
        first, last = answers.subject[[rows.start, rows.stop - 1]] // BLOCK
        start = int(np.searchsorted(answers.subject, first * BLOCK))
        yield Unit(partial(_write_answered, names, kept, range(first, last + 1), start, rows), 0.2)


def _write_answered(
    names: Names, kept: Entry, blocks: range, start: int, rows: slice, group: Group
) -> None:
    answers = _read_blocks(kept, blocks)[rows.start - start : rows.stop - start]
    write_trials(names, answers, rows.start, group)


def write_simulated(
    names: Names, pairs: Sequence[Pair], trials: Sequence[Entry], group: Group
) -> None:
    """Store the trials of every pair, one pair after another."""
    parts = []
    for pair, entry in zip(pairs, trials, strict=True):
        own, codes = vars(read_answers(entry, len(names.subjects))), np.array(pair.codes)
        own["stimulus"] = np.flatnonzero(pair.members)[own["stimulus"]]
        own["response"], own["truth"] = codes[own["response"]], codes[own["truth"]]
        parts.append(CodedAnswers(**own))
    answers = CodedAnswers.joined(parts)
    labels = np.array([pair.label for pair in pairs], object).repeat([*map(len, parts)])
    for rows in slices(len(answers), CHUNK):
        write_trials(names, answers[rows], rows.start, group)
        group.write("trial_pair", labels[rows], trial=rows)
