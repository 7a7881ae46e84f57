"""The trials in the cache, people's or simulated."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from patchyard.methods.decisions.race import simulate_observer
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, Entry, Summary, slices
from patchyard.studies.choices import Choices, RaceSimulation
from patchyard.tasks.choices.design import ChoiceDesign, trials_each
from patchyard.tasks.choices.sources import ChoiceTrials, Sources
from patchyard.tasks.choices.spaces import Rows
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit, per_unit
from patchyard.tasks.trials.stored import CHUNK


def plan_trials(
    planner: Planner, section: Choices, design: ChoiceDesign, evidence: Rows | None
) -> tuple[Sources, list[Stage]]:
    """The sources, and the stages that they read. `evidence` drives simulated observers."""
    seed, observed = planner.study.seed, design.observed
    images = planner.stage("choice-images", 1, [], design.images)
    images = images.doing("gather trials", [Unit(partial(_keep, design.images))])
    if design.trials:
        stage = planner.stage("choice-trials", 1, [], vars(design.trials), CHUNK)
        parts = slices(design.count, CHUNK)
        units = [Unit(partial(_keep, vars(design.trials[rows]))) for rows in parts]
    else:
        assert section.simulate is not None
        assert evidence is not None
        settings = section.simulate.model_dump(exclude={"features"})
        stage = planner.stage("race-trials", 1, [*evidence.stages, images], settings, seed)
        seconds = 3e-4 + 1e-6 * len(observed.classes) * trials_each(
            section.simulate, design.stimuli
        )
        run = partial(
            _simulate, section.simulate, seed, evidence.read, images.entry, design.stimuli
        )
        parts = slices(section.simulate.subjects, per_unit(seconds, 0))
        units = [Unit(partial(run, part), seconds * (part.stop - part.start)) for part in parts]
    stage = stage.doing("gather trials", units, summary_bytes=64 * design.count)
    sources = Sources(
        stage.entry,
        len(units),
        images.entry,
        len(observed.subjects),
        design.stimuli,
        len(observed.classes),
        observed.measures,
        list(range(len(section.control or ()))),
        bool(section.counts),
        seed,
        section.resamples,
    )
    return sources, [stage, images]


def _keep(arrays: Mapping[str, Array]) -> Summary:
    return arrays


def _simulate(
    simulation: RaceSimulation,
    seed: int,
    evidence: Callable[[], Array],
    images: Entry,
    stimuli: int,
    subjects: slice,
) -> Summary:
    scores, classes = evidence().astype(np.float64), images.summary(0, "classes")["classes"]
    process = simulation.model_dump(include={"drift", "variability", "non_decision"})
    count, parts = trials_each(simulation, stimuli), []
    for subject in range(subjects.start, subjects.stop):
        rng = generator(seed, "simulate", subject)
        shown = np.tile(rng.permutation(stimuli)[: count // simulation.repeats], simulation.repeats)
        said, truth = simulate_observer(scores, shown, rng, **process), classes[shown]
        codes = np.full(count, subject), shown, said.answer, truth
        numbers = said.rt, said.confidence, np.full(count, np.nan), np.empty((count, 0), int)
        parts.append(ChoiceTrials(*codes, *numbers, truth, 1.0 * (said.answer == truth)))
    return vars(ChoiceTrials.joined(parts))
