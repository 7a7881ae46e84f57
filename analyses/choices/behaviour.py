"""What people did, and what simulated observers do in their place."""

import numpy as np
import xarray as xr

from patchyard.analyses.choices.design import Task
from patchyard.methods.behaviour.means import tally
from patchyard.methods.decisions.race import simulate_observer
from patchyard.methods.intervals import DIFFERENCE, FRACTION
from patchyard.methods.labelled import along, estimates
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array
from patchyard.studies.choices import RaceSimulation
from patchyard.tasks.trials.reading import one_copy_each, shown_to
from patchyard.tasks.trials.stored import simulated_answers
from patchyard.tasks.trials.table import Trials


def describe(trials: Trials, task: Task, truths: Array, *, identified: bool) -> xr.Dataset:
    """Of the trials of one condition. `truths` are the rows of the confusion matrix."""
    labels, scoring = trials.labels, task.scoring(trials)[0]
    subjects, answers = len(labels.subjects), len(labels.classes)
    found = along(
        "subject",
        n_trials=np.bincount(trials.subject, minlength=subjects),
        n_missed=np.bincount(trials.subject[trials.response < 0], minlength=subjects),
    )
    values = {"accuracy": 1 - trials.error} | {m: getattr(trials, m) for m in labels.measures[1:]}
    pooled = scoring.means(np.array(list(values.values())))
    for index, (name, each) in enumerate(values.items()):
        if name == "accuracy":
            own, bounds = scoring.subject_rates(each), FRACTION
        else:
            bounds = np.nanmin(each, initial=np.inf), np.nanmax(each, initial=-np.inf)
            own = scoring.subject_means(each).clip(*bounds)
        found |= estimates("subject", **{name: own})
        found |= estimates("", **{f"pooled_{name}": pooled[index].with_ends(bounds)})
    confusion = scoring.table(trials.truth, trials.response, (answers, answers))[:, truths]
    kappa = np.full(3, np.nan)
    if identified:
        # Two people are each part of the other's majority, and would err together by that alone.
        right = np.where(trials.voted, np.nan, trials.right)
        kappa = scoring.mutual_kappa(right, trials.setting).with_ends(DIFFERENCE)
    found |= estimates("truth answer", confusion=confusion) | estimates("", kappa_people=kappa)
    return xr.Dataset(found)


def by_stimulus(trials: Trials, task: Task) -> xr.Dataset:
    shape = len(trials.labels.stimuli), len(trials.labels.classes)
    counts = tally((trials.stimulus, trials.response), shape).astype(np.int64)
    means = along("stimulus measure", observed=task.means(trials, shape[0]))
    return xr.Dataset(along("stimulus answer", counts=counts) | means)


def simulate(
    evidence: Array, simulation: RaceSimulation, copies: int, seed: int, subject: int
) -> xr.Dataset:
    """One simulated observer's answers, from the scores (stimulus, answer) that drive them."""
    rng = generator(seed, "simulate", subject)
    sources = shown_to(simulation.coverage, simulation.repeats, len(evidence) // copies, rng)
    shown = one_copy_each(sources, copies, subject)
    process = simulation.model_dump(include={"drift", "variability", "non_decision"})
    said = simulate_observer(evidence.astype(np.float64), shown, rng, **process)
    return simulated_answers(shown, said.answer, said.rt, said.confidence)
