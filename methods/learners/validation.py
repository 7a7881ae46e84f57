"""Nested cross-validation in which a stimulus, or a group of them, is never split across folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.learners.base import Fits, Learner


@dataclass(frozen=True)
class Folds:
    """Which fold holds each stimulus out."""

    outer: Integers
    """(stimuli,)"""
    inner: Integers
    """(outer folds, stimuli): folds of each training set, and -1 for the stimuli outside it."""


@dataclass(frozen=True)
class HeldOut:
    """What cross-validation found. A stimulus with no answer has NaN."""

    distance: Floats
    """(stimuli,): signed, from the fold that held it out; NaN if that fold has no hyperplane."""
    positive: Floats
    """(stimuli,): 1 where that fold predicts the positive class, and 0 for the negative."""
    chosen: Floats
    """(folds,): the hyperparameter."""
    size: Floats
    """(folds,): the number of support vectors, relevance vectors or centres."""
    normal: Floats
    """(stimuli,): the mean of the folds' unit normals, as weights over the stimuli."""
    error: float
    """The share of trials whose label was mispredicted."""


def assign_folds(
    groups: Array, strata: Array, folds: int, inner_folds: int, rng: np.random.Generator
) -> Folds:
    """Deal whole groups to folds in turn, one stratum after another, in random order.

    A group's stratum is that of its first stimulus. Strata must not come from the answers, or an
    answer could change the fit that predicts it. With too few groups, each is a fold.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)

    def deal(among: Integers, hands: int) -> Integers:
        shuffled = rng.permutation(among)
        fold = np.full(len(first), -1)
        by_stratum = shuffled[np.argsort(strata[first[shuffled]], kind="stable")]
        fold[by_stratum] = np.arange(len(among)) % hands
        return fold

    outer = deal(np.arange(len(first)), folds)
    inner = [deal(np.flatnonzero(outer != f), inner_folds) for f in range(min(folds, len(first)))]
    return Folds(outer[group], np.array(inner)[:, group])


def _examples(gram: Floats, answers: Array) -> tuple[Integers, Floats, Floats, Floats]:
    # Trials with the same stimulus and answer are one example with a count: the same objective.
    stimulus, answer = np.nonzero(answers)
    counts = answers[stimulus, answer].astype(np.float64)
    return stimulus, gram[stimulus].take(stimulus, axis=1), 2.0 * answer - 1, counts


def _choose(
    learner: Learner,
    gram: Floats,
    signs: Floats,
    counts: Floats,
    inner: Integers,
    grid: Sequence[float],
) -> Floats:
    """For each row of `inner`, the value with the least mean error, and the smallest of equals."""
    if len(grid) < 2:
        return np.full(len(inner), grid[0] if grid else np.nan)
    held = inner[:, None] == np.arange(max(inner.max(), 0) + 1)[:, None]
    train = (counts * ((inner >= 0)[:, None] & ~held)).reshape(-1, len(signs))
    test = (counts * held).reshape(train.shape)
    wrong = (learner.fit(gram, signs, train, grid).decision > 0) != (signs > 0)
    rates = np.einsum("svn,sn->sv", wrong, test) / np.maximum(test.sum(axis=1), 1)[:, None]
    totals = rates.reshape(len(inner), -1, len(grid)).sum(axis=1)
    least = totals <= totals.min(axis=1, keepdims=True) + 1e-12
    return np.array([grid[best] for best in least.argmax(axis=1)], np.float64)


def _fit(learner: Learner, gram: Floats, signs: Floats, train: Floats, value: float) -> Fits:
    """Fits in which a hyperplane with every training example on one side counts as none.

    For a subject who guesses or keeps to one key, w shrinks to almost nothing. The distances would
    be hundreds of times the usual, and would swamp the mean over subjects.
    """
    fits = learner.fit(gram, signs, train, [value])
    positive, trained = fits.decision[:, 0] > 0, train > 0
    cuts = (positive & trained).any(axis=1) & (~positive & trained).any(axis=1)
    fits.length[~cuts] = 0
    return fits


def unit_normal(weights: Floats, gram: Floats) -> Floats:
    """Weights over the stimuli, scaled so that their sum has unit length. NaN if it has none."""
    squared = np.sum(weights @ gram * weights, axis=-1, keepdims=True)
    unit: Floats = weights / np.sqrt(np.where(squared > 0, squared, np.nan))
    return unit


def cross_validate(
    learner: Learner, gram: Floats, answers: Array, folds: Folds, grid: Sequence[float] = ()
) -> HeldOut:
    """Predict each stimulus from a fit, and a choice of hyperparameter, that never saw its fold.

    `answers` is (stimuli, 2): the number of trials labelled negative and positive.
    """
    grid, n = grid or learner.grid, len(folds.inner)
    stimulus, gram, signs, counts = _examples(gram, answers)
    outer = folds.outer[stimulus]
    chosen = _choose(learner, gram, signs, counts, folds.inner[:, stimulus], grid)
    distance, positive = np.full((2, len(answers)), np.nan)
    size, normals = np.full(n, np.nan), np.full((n, len(signs)), np.nan)
    for value in np.unique(chosen):
        which = np.flatnonzero((chosen == value) | np.isnan(value))
        train = counts * (outer != which[:, None])
        fits = _fit(learner, gram, signs, train, value)
        fit, example = np.nonzero(train == 0)
        distance[stimulus[example]] = fits.distance[fit, 0, example]
        positive[stimulus[example]] = fits.decision[fit, 0, example] > 0
        size[which] = fits.size[:, 0]
        normals[which] = np.where(fits.length.any(axis=-1), fits.weights[:, 0], np.nan)
    normals = unit_normal(normals, gram)
    normals = normals[~np.isnan(normals[:, 0])]
    mean = normals.mean(axis=0) if len(normals) else np.full(len(signs), np.nan)
    normal = np.bincount(stimulus, mean, len(answers)).astype(np.float64)
    error = np.average(positive[stimulus] != (signs > 0), weights=counts)
    return HeldOut(distance, positive, chosen, size, normal, float(error))


def fit_all(
    learner: Learner, gram: Floats, answers: Array, folds: Folds, grid: Sequence[float] = ()
) -> tuple[Floats, Floats]:
    """One fit to every stimulus, with the hyperparameter chosen on the outer folds.

    Returns its unit normal as weights over the stimuli, and each stimulus's signed distance.
    """
    stimulus, gram, signs, counts = _examples(gram, answers)
    value = _choose(learner, gram, signs, counts, folds.outer[None, stimulus], grid or learner.grid)
    fits = _fit(learner, gram, signs, counts[None], value[0])
    distance = np.full(len(answers), np.nan)
    distance[stimulus] = fits.distance[0, 0]
    normal = unit_normal(fits.weights[0, 0] * fits.length.any(), gram)
    return np.bincount(stimulus, normal, len(answers)).astype(np.float64), distance
