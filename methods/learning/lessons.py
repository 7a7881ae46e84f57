"""One subject's trials, and what each model makes of them at every point of its grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.learning.rules import RULES

Grid = Mapping[str, Sequence[float]]
"""The values of each parameter: `lapse` and `bias`, those of the scores, and `temperature`."""

_LAPSES = 0.01, 0.1, 0.35
_BIASES = 0, 0.04, 0.15
_OWN_ANSWERS = 0, 0.3, 0.6, 0.9
_TEMPERATURES = 0.05, 0.08, 0.12, 0.2, 0.3, 0.5, 0.8, 1.2, 2, 3, 5, 8
_CURVE = {
    "asymptote": (0, 0.07, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.93, 0.985),
    "rate": (0.001, 0.003, 0.007, 0.015, 0.03, 0.07, 0.15, 0.4),
}
CURVES: Mapping[str, Grid] = {
    "curve": {"lapse": (0,), "bias": (0,), "repeat": (0,), **_CURVE, "temperature": (1,)},
    "habit": {
        "lapse": (0,),
        "bias": _BIASES,
        "repeat": (0, 0.1, 0.5),
        **_CURVE,
        "temperature": (1,),
    },
}
"""The baselines that know the truth. `habit` also follows the subject's own answers."""
BASELINES = "guess", *CURVES
NO_LEARNING = 0.1  # of the way from guessing to being always right


@dataclass(frozen=True)
class Lesson:
    """An entry for each trial, in the order shown. Classes count from 0, and -1 is none."""

    task: Integers
    image: Integers
    """A number that copies of an image share."""
    truth: Integers
    feedback: Array
    """Whether the truth was shown afterwards."""
    answer: Integers
    classes: int

    @cached_property
    def tasks(self) -> list[tuple[Integers, Integers]]:
        """The trials of each task, and the classes that it has."""
        trials = [np.flatnonzero(self.task == each) for each in np.unique(self.task)]
        return [(own, np.setdiff1d(self.truth[own], -1)) for own in trials]

    @cached_property
    def offered(self) -> Array:
        """(trial, class): the classes of each trial's task."""
        offered = np.zeros((len(self.task), self.classes), bool)
        for trials, classes in self.tasks:
            offered[np.ix_(trials, classes)] = True
        return offered

    @property
    def guesses(self) -> Floats:
        chance: Floats = self.offered / np.maximum(1, self.offered.sum(axis=1, keepdims=True))
        return chance

    def marked(self, classes: Integers) -> Floats:
        """(trial, class): 1 for each trial's class."""
        marks: Floats = (classes[:, None] == np.arange(self.classes)).astype(float)
        return marks

    def taught(self, own_answers: float) -> Floats:
        """What each trial teaches a learner who takes their own answer for this share of it."""
        share = own_answers * (self.answer >= 0)[:, None]
        told = self.marked(np.where(self.feedback, self.truth, -1))
        taught: Floats = (1 - share) * told + share * self.marked(self.answer)
        return taught


def rule_grid(rule: str, *, bias: bool, own_answers: bool) -> Grid:
    return {
        "lapse": _LAPSES,
        "bias": _BIASES if bias else (0,),
        **RULES[rule].grid,
        "own_answers": _OWN_ANSWERS if own_answers else (0,),
        "temperature": _TEMPERATURES,
    }


def rule_scores(lesson: Lesson, gram: Floats, rule: str, grid: Grid) -> Floats:
    """(trial, class, setting). Each task starts afresh, and only its classes have a score."""
    scores_of, own = RULES[rule]
    settings = [dict(zip(own, each, strict=True)) for each in product(*own.values())]
    taught = np.array([lesson.taught(share) for share in grid["own_answers"]])
    scores = np.zeros((len(gram), lesson.classes, len(settings), len(taught)), np.float32)
    for trials, classes in lesson.tasks:
        if len(classes) > 1:
            products = gram if len(trials) == len(gram) else gram[np.ix_(trials, trials)]
            for place, setting in enumerate(settings):
                found = scores_of(products, taught[:, trials][..., classes], **setting)
                scores[trials[:, None], classes, place] = np.moveaxis(found, 0, -1)
    return scores.reshape(len(gram), lesson.classes, -1)


def curve_scores(lesson: Lesson, grid: Grid) -> Floats:
    """The same for a baseline that knows the truth, and sees no features.

    After n trials of feedback in a task, it has come asymptote · (1 - exp(-rate · n)) of the way
    from guessing to the truth. To that it adds `repeat` for each earlier answer to the same image.
    """
    guesses, answers = lesson.guesses[..., None], lesson.marked(lesson.answer)
    truth = np.where((lesson.truth >= 0)[:, None], lesson.marked(lesson.truth), lesson.guesses)
    way = _way(earlier_sums(lesson.feedback, lesson.task), grid)[:, None]
    curve = (guesses + way * (truth[..., None] - guesses)).astype(np.float32)
    earlier = earlier_sums(answers, lesson.image * (lesson.task.max() + 1) + lesson.task)
    repeats = (earlier[..., None] * grid["repeat"]).astype(np.float32)
    scores: Floats = np.log(curve[:, :, None] + repeats[..., None] + np.float32(1e-30))
    return scores.reshape(len(scores), lesson.classes, -1)


def never_learned(lesson: Lesson, posterior: Floats, grid: Grid) -> float:
    """The posterior of the curves that hardly rise by the end of the subject's longest task."""
    flat = _way(np.bincount(lesson.task, lesson.feedback).max(keepdims=True), grid) < NO_LEARNING
    return float(np.sum(posterior.reshape(-1, flat.size) * flat))


def _way(trials: Array, grid: Grid) -> Floats:
    """(trials, asymptote × rate)"""
    risen = -np.expm1(-np.multiply.outer(trials, grid["rate"]))
    way: Floats = risen[:, None] * np.array(grid["asymptote"])[:, None]
    return way.reshape(len(trials), -1)


def earlier_sums(values: Array, keys: Integers) -> Array:
    """For each row, the sum of the rows before it that have its key."""
    order = np.argsort(keys, kind="stable")
    before = np.cumsum(values[order], axis=0) - values[order]
    sums: Array = np.empty_like(before)
    sums[order] = before - before[np.searchsorted(keys[order], keys[order])]
    return sums


def rote_gram(image: Integers) -> Floats:
    """That of features which tell only whether two trials show the same image."""
    gram: Floats = np.equal.outer(image, image).astype(float)
    return gram


def gram_of(features: Floats, shown: Integers) -> Floats:
    """(trial, trial), from the features of distinct stimuli and the one that each trial showed.

    The first trial's stimulus is the origin, so that a large common part costs no precision. The
    products are taken in the trials' order, so that no later trial changes even their rounding.
    """
    gram, columns = np.zeros((len(shown), len(shown))), 2048
    for start in range(0, features.shape[1], columns):
        block = features[shown, start : start + columns].astype(float)
        block -= block[0].copy()
        gram += block @ block.T
    return gram
