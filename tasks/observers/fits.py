"""Nested cross-validation of one learner for each subject, with true labels and with their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np

from patchyard.methods.learners import load_learner
from patchyard.methods.learners.validation import cross_validate
from patchyard.storage.cache import Array, Entry, Summary, slices
from patchyard.storage.results.groups import Group
from patchyard.storage.results.variables import DONE, EXCLUDED, UNDEFINED
from patchyard.tasks.observers.pairing import Pair, label_counts
from patchyard.tasks.observers.spaces import Validation, padded, read_space
from patchyard.tasks.observers.trials import BLOCK, PairTrials
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit, per_unit
from patchyard.tasks.trials.coded import CodedAnswers


@dataclass(frozen=True)
class SubjectFits:
    """Where one model's fits to one pair are. Their arrays are (subject, labels, ...)."""

    entry: Entry
    subjects: int
    size: int
    """Subjects to a unit. It divides BLOCK."""

    def read(self, *names: str, block: slice | None = None) -> dict[str, Array]:
        start, stop = (block.start, block.stop) if block else (0, self.subjects)
        units = range(start // self.size, ceil(stop / self.size))
        parts = [self.entry.summary(unit, *names) for unit in units]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def plan_fits(
    planner: Planner,
    space: Stage,
    trials: PairTrials,
    subjects: Sequence[str],
    pair: Pair,
    validation: Validation,
) -> tuple[Stage, SubjectFits]:
    seconds, memory = 2 * validation.cost(trials.seen)[0], validation.cost(len(pair))[1]
    most = per_unit(seconds, 64 * len(pair), most=BLOCK, aim=2.0)
    size = 2 ** int(np.log2(most))  # a power of two divides BLOCK
    identity = subjects, pair.strata, vars(validation), size
    stage = planner.stage("observer-fits", 1, [space, trials.labels], *identity)
    fit = partial(_fit, space.entry, trials.stage.entry, validation, pair.strata)
    units = [
        Unit(partial(fit, part, subjects[part]), seconds * len(subjects[part]), memory)
        for part in slices(len(subjects), size)
    ]
    kept = 30 * len(subjects) * len(pair)
    return stage.doing("fit subjects", units, (), kept), SubjectFits(
        stage.entry, len(subjects), size
    )


def _fit(
    space: Entry,
    trials: Entry,
    validation: Validation,
    strata: Array,
    part: slice,
    subjects: Sequence[str],
) -> Summary:
    gram, scale, groups = read_space(space)
    answers = CodedAnswers(**trials.summary(part.start // BLOCK)).of(part)
    answers = replace(answers, subject=answers.subject - part.start)
    learner, shape = load_learner(validation.learner), (len(subjects), len(gram))
    counts = np.stack(
        [label_counts(answers, each, shape) for each in (answers.truth, answers.response)], 1
    )

    cells, per_fold = counts.shape[:2], (*counts.shape[:2], min(validation.folds, len(gram)))
    distance, weight = np.full((2, *cells, len(gram)), np.nan)
    prediction, test_fold = np.full(distance.shape, -1, np.int8), np.full(shape, -1, np.int32)
    error = np.full(cells, np.nan)
    chosen, vectors = np.full(per_fold, np.nan), np.full(per_fold, -1)
    for subject, name in enumerate(subjects):
        seen = np.flatnonzero(counts[subject, 1].any(axis=-1))
        if len(np.unique(groups[seen])) < 2:
            continue
        folds, own = validation.deal(groups[seen], strata[seen], name), gram[np.ix_(seen, seen)]
        test_fold[subject, seen] = folds.outer
        for labels, taught in enumerate(counts[subject][:, seen]):
            if not taught.any(axis=0).all():
                continue
            held = cross_validate(learner, own, taught, folds, validation.grid)
            cell = subject, labels
            distance[cell][seen] = held.distance
            prediction[cell][seen] = np.nan_to_num(held.positive, nan=-1)
            if not np.isnan(held.normal).any():
                weight[cell] = 0
                weight[cell][seen] = held.normal * scale[seen]
            error[cell] = held.error
            chosen[cell][: len(held.chosen)] = held.chosen
            vectors[cell][: len(held.size)] = held.size
    return {
        "error": error,
        "distance": distance,
        "prediction": prediction,
        "weight": weight.astype(np.float32),
        "test_fold": test_fold,
        "hyperparameter": chosen,
        "n_vectors": vectors,
    }


def write_fits(
    fits: Sequence[SubjectFits],
    pair: Pair,
    folds: int,
    cell: dict[str, int],
    block: slice,
    group: Group,
) -> None:
    """Store every learner's fits to a block of subjects, for one representation and one pair."""
    learners = [fitted.read(block=block) for fitted in fits]
    write = partial(group.write, subject=block, **cell)

    def stacked(name: str) -> Array:
        return np.array([each[name] for each in learners]).swapaxes(1, 2)

    for learner, each in enumerate(learners):
        for name in ("distance", "prediction", "weight"):
            write(name, pair.widen(each[name].swapaxes(0, 1)), learner=learner)
    write("test_fold", pair.widen(learners[0]["test_fold"]))
    for name in ("hyperparameter", "n_vectors"):
        write(name, padded(stacked(name), folds))
    error, missing = stacked("error"), np.isnan(stacked("distance"))
    write("error", error)
    undefined = np.sum(missing & (stacked("prediction") >= 0), axis=-1)
    write("n_undefined", np.where(np.isnan(error), -1, undefined))
    write("status", np.select([np.isnan(error), missing.all(axis=-1)], [EXCLUDED, UNDEFINED], DONE))
