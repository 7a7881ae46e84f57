"""The space of a pair's stimuli in one representation, and the learners taught its true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from patchyard.methods.learners import load_learner
from patchyard.methods.learners.space import merge_identical, normalise, spectrum
from patchyard.methods.learners.validation import Folds, assign_folds, cross_validate, fit_all
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, CachedArray, Entry, Summary
from patchyard.storage.results.groups import Group
from patchyard.storage.results.variables import DONE, UNDEFINED
from patchyard.studies.observers import Observers
from patchyard.tasks.features.encoding import Encoding, column_blocks, keep_features
from patchyard.tasks.observers.pairing import Pair
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, GIGAFLOP, Stage, Unit


@dataclass(frozen=True)
class Validation:
    """How one learner is cross-validated on one pair."""

    learner: str
    grid: Sequence[float]
    folds: int
    inner_folds: int
    seed: int
    pair: tuple[str, str]

    @classmethod
    def of(cls, section: Observers, learner: str, seed: int, pair: Pair) -> "Validation":
        grid = [float(value) for value in section.grids.get(learner, load_learner(learner).grid)]
        return cls(learner, grid, section.folds, section.inner_folds, seed, pair.names)

    def deal(self, groups: Array, strata: Array, *subject: str) -> Folds:
        """The same folds for every learner, so that comparisons are paired."""
        rng = generator(self.seed, "folds", *self.pair, *subject)
        return assign_folds(groups, strata, self.folds, self.inner_folds, rng)

    def cost(self, stimuli: float) -> tuple[float, int]:
        """The seconds and bytes of one cross-validation."""
        outer, values = min(self.folds, stimuli), len(self.grid)
        sets = outer * min(self.inner_folds, stimuli) if values > 1 else outer
        seconds = load_learner(self.learner).seconds * sets / (100 if values else 10)
        memory = 160 * stimuli**2 + 80 * sets * (values + 1) * stimuli
        return 1e-3 + seconds * (stimuli / 120) ** 2, int(memory)


def plan_space(planner: Planner, encoding: Encoding, used: Array, pair: Pair) -> Stage:
    """`used` are the rows of all pairs, which are encoded once. The key depends on this pair's."""
    features = planner.planned(
        ("stimuli", encoding.stage.key, used.tobytes()),
        lambda: keep_features(planner, encoding, used),
    )
    stage, n = planner.stage("spaces", 1, [features.stage.part(pair.rows)], pair.groups), len(pair)
    seconds = n * (encoding.width * (n * GIGAFLOP + 4 * GIGABYTE) + 8 * n**2 * GIGAFLOP) / 1e9
    run = partial(_space, features.array, np.searchsorted(used, pair.rows), pair.groups)
    unit = Unit(run, 0.02 + seconds, 48 * n**2 + 20 * min(n * encoding.width, 1 << 24))
    return stage.doing("multiply features", [unit], (), 8 * n**2)


def plan_truth(planner: Planner, space: Stage, pair: Pair, validation: Validation) -> Stage:
    stage = planner.stage("truths", 1, [space], vars(validation), pair.classes, pair.strata)
    seconds, memory = validation.cost(len(pair))
    run = partial(_fit_truth, space.entry, validation, pair.classes, pair.strata)
    return stage.doing("fit true labels", [Unit(run, 0.02 + seconds, memory)])


@lru_cache(maxsize=1)
def read_space(space: Entry) -> tuple[Array, Array, Array]:
    """The Gram matrix, scales and groups. A worker keeps the last one for its next fits."""
    gram, scale, groups = space.summary(0, "gram", "scale", "groups").values()
    for shared in (gram, scale, groups):
        shared.flags.writeable = False
    return gram, scale, groups


def padded(values: Array, size: int) -> Array:
    """The last axis brought to this size with missing values."""
    widths = [(0, 0)] * (values.ndim - 1) + [(0, size - values.shape[-1])]
    return np.pad(values, widths, constant_values=np.nan if values.dtype.kind == "f" else -1)


def _space(features: CachedArray, rows: Array, groups: Array) -> Summary:
    gram = np.zeros((len(rows), len(rows)))
    for block in column_blocks(features, rows):
        centred = block - block.mean(axis=0, dtype=np.float64)
        gram += centred @ centred.T
    unit_gram, scale = normalise(gram)
    merged, identical = merge_identical(gram, groups)
    return {
        "gram": unit_gram,
        "scale": scale,
        "groups": merged,
        "n_identical": identical,
        "eigenvalue": spectrum(gram),
    }


def _fit_truth(space: Entry, validation: Validation, classes: Array, strata: Array) -> Summary:
    gram, scale, groups = read_space(space)
    learner, folds = load_learner(validation.learner), validation.deal(groups, strata)
    answers = classes[:, None] == np.arange(2)
    held = cross_validate(learner, gram, answers, folds, validation.grid)
    normal, fitted = fit_all(learner, gram, answers, folds, validation.grid)
    return {
        "error": held.error if groups.any() else np.nan,
        "distance": held.distance,
        "weight": normal * scale,
        "test_fold": folds.outer,
        "hyperparameter": held.chosen,
        "normal": normal,
        "fitted": fitted,
    }


def write_truth(
    space: Entry,
    truths: Sequence[Entry],
    pair: Pair,
    sizes: dict[str, int],
    cell: dict[str, int],
    group: Group,
) -> None:
    """Store one representation of one pair, with every learner's fit to its true labels."""
    eigenvalue, identical = space.summary(0, "eigenvalue", "n_identical").values()
    group.write("eigenvalue", padded(eigenvalue, sizes["component"]), **cell)
    group.write("n_identical", identical, **cell)
    summaries = [truth.summary() for truth in truths]
    fits = {name: np.array([each[name] for each in summaries]) for name in summaries[0]}
    group.write("truth_error", fits["error"], **cell)
    group.write("truth_distance", pair.widen(fits["distance"]), **cell)
    group.write("truth_weight", pair.widen(fits["weight"]), **cell)
    group.write("truth_test_fold", pair.widen(fits["test_fold"][0]), **cell)
    group.write("truth_hyperparameter", padded(fits["hyperparameter"], sizes["fold"]), **cell)
    undefined = np.isnan(fits["distance"]).all(axis=-1)
    group.write("truth_status", np.where(undefined, UNDEFINED, DONE), **cell)
