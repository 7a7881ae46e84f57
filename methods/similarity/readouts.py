"""From features to the judgments of images that no fit has seen.

`raw` is the distance between features that are centred and of unit length. `fitted` has three
steps. `embed` places the training images by people's judgments alone, so all representations share
it. Ridge regression then learns those places from the features. Last, the distance between
predicted places is weighed against the features' own distances, on places that were predicted with
the image left out. Time and memory are linear in the judgments.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from patchyard.methods.arrays import Booleans, Floats, Integers
from patchyard.methods.behaviour.means import ratio
from patchyard.methods.compiled import kernel
from patchyard.methods.ridge import cross_fitted
from patchyard.methods.similarity.judgments import Judgments

DIMENSIONS = 32
PRECISION = 4.0  # of the prior on each coordinate. From 2 to 16 it changes r by under 0.005
_ODDNESS = 0.5  # the scale of an image's own term, against that of a coordinate
_STEPS = 60
_LEAST = 1e-6  # weight of the raw distance, which so decides wherever nothing else does


@kernel
def _squared_distances(points: Floats, pairs: Integers) -> Floats:
    found = np.empty(len(pairs))
    for pair in range(len(pairs)):
        left, right, total = points[pairs[pair, 0]], points[pairs[pair, 1]], 0.0
        for axis in range(len(left)):
            total += (left[axis] - right[axis]) ** 2
        found[pair] = total
    return found


@kernel
def _pulls(points: Floats, pairs: Integers, weights: Floats) -> Floats:
    """The gradient of Σ weight·‖left - right‖²/2."""
    found = np.zeros_like(points)
    for pair in range(len(pairs)):
        left, right, weight = points[pairs[pair, 0]], points[pairs[pair, 1]], weights[pair]
        on_left, on_right = found[pairs[pair, 0]], found[pairs[pair, 1]]
        for axis in range(len(left)):
            on_left[axis] += weight * (left[axis] - right[axis])
        for axis in range(len(left)):
            on_right[axis] -= weight * (left[axis] - right[axis])
    return found


@kernel
def _choice_loss(unlike: Floats, options: Integers, votes: Floats) -> tuple[float, Floats]:
    """-Σ votes·log softmax(-unlike) over each item's options, and its gradient."""
    loss, gradient, odds = 0.0, np.zeros(len(unlike)), np.empty(options.shape[1])
    for item in range(len(options)):
        least, total, count = np.inf, 0.0, 0.0
        for k in range(len(odds)):
            least = min(least, unlike[options[item, k]])
        for k in range(len(odds)):
            excess = unlike[options[item, k]] - least
            odds[k] = np.exp(-excess)
            total, count = total + odds[k], count + votes[item, k]
            loss += votes[item, k] * excess
        loss += count * np.log(total)
        for k in range(len(odds)):
            gradient[options[item, k]] += votes[item, k] - count * odds[k] / total
    return loss, gradient


@dataclass(frozen=True)
class Training:
    """The items whose stimuli are all among some."""

    places: Integers
    """Those of its pairs, among all pairs."""
    options: Integers
    """(item, option): in `places`."""
    sums: Floats
    counts: Floats

    @classmethod
    def of(cls, judgments: Judgments, among: Booleans) -> "Training":
        sums, counts = judgments.totals(among)
        options, used = judgments.options[counts > 0], np.zeros(len(judgments.pairs), bool)
        used[options] = True
        renumbered = (np.cumsum(used, dtype=np.int32) - 1)[options]
        return cls(np.flatnonzero(used), renumbered, sums[counts > 0], counts[counts > 0])

    def level(self, unlike: Floats) -> float:
        """The dissimilarity of a pair whose standardised rating is 0."""
        return float(self.counts @ unlike[self.options[:, 0]] / max(self.counts.sum(), 1))

    def loss(self, unlike: Floats) -> tuple[float, Floats]:
        """For each pair's dissimilarity: log loss, or half the squared error. With its gradient."""
        if self.options.shape[1] > 1:
            return _choice_loss(unlike, self.options, self.sums)
        errors = unlike - self.level(unlike) + self.sums[:, 0] / self.counts
        return float(self.counts @ errors**2 / 2), self.counts * errors


def _minimum(objective: Callable[[Floats], Any], start: Floats, bounds: Any = None) -> Floats:
    options = {"maxiter": _STEPS, "ftol": 1e-7}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(found.x)


def embed(judgments: Judgments, among: Booleans, rng: np.random.Generator) -> Floats:
    """(stimulus, 1 + DIMENSIONS): oddness u and place e; NaN for one with no judgment in training.

    A pair's dissimilarity is ‖e - e′‖ + u + u′: an odd image is unlike everything. Minimises the
    loss plus PRECISION·(‖e‖² + ‖u/_ODDNESS‖²)/2.
    """
    training, count = Training.of(judgments, among), judgments.stimuli
    pairs = judgments.pairs[training.places]
    left, right = np.ascontiguousarray(pairs.T)

    def objective(flat: Floats) -> tuple[float, Floats]:
        oddness, places = _ODDNESS * flat[:count], flat[count:].reshape(count, -1)
        distances = np.sqrt(_squared_distances(places, pairs) + 1e-6)
        loss, slopes = training.loss(distances + oddness[left] + oddness[right])
        own = _ODDNESS * (np.bincount(left, slopes, count) + np.bincount(right, slopes, count))
        gradient = np.concatenate([own, _pulls(places, pairs, slopes / distances).ravel()])
        return loss + PRECISION * float(flat @ flat) / 2, gradient + PRECISION * flat

    start = np.concatenate([np.zeros(count), rng.normal(0, 0.1, count * DIMENSIONS)])
    flat = _minimum(objective, start)
    found = np.column_stack([_ODDNESS * flat[:count], flat[count:].reshape(count, -1)])
    found[np.bincount(pairs.ravel(), minlength=count) == 0] = np.nan
    return found


def feature_distances(columns: Iterable[Floats], pairs: Integers) -> Floats:
    """(pair, 2): `raw`, and the plain distance, from runs of columns (stimulus, feature)."""
    squares, lengths = np.zeros(len(pairs)), np.zeros(pairs.shape)
    for block in columns:
        centred = np.ascontiguousarray(block - block.mean(axis=0, dtype=np.float64))
        squares += _squared_distances(centred, pairs)
        lengths += np.square(centred).sum(axis=1)[pairs]
    left, right = np.sqrt(lengths).T
    # An image at the centre has no direction, and is taken to be at right angles to all.
    unit = np.nan_to_num(ratio(squares - (left - right) ** 2, left * right), nan=2.0)
    return np.column_stack([np.sqrt(unit.clip(0)), np.sqrt(squares)])


def _predicted_embedding(x: Floats, embedding: Floats, units: Integers) -> tuple[Floats, Floats]:
    """Each stimulus's oddness and place, by a fit that has not seen its unit."""
    known = ~np.isnan(embedding[:, 0])
    if len(np.unique(units[known])) < 2:
        return np.zeros(len(x)), np.zeros((len(x), 1))
    centred = np.nan_to_num(embedding - embedding[known].mean(axis=0))
    found = np.hstack(cross_fitted(x, known * 1.0, units, np.hsplit(centred, [1])))
    # The mean of the others moves against a unit that is left out, and would give its place away.
    sums = np.zeros((units.max() + 1, centred.shape[1]))
    np.add.at(sums, units, centred)
    found += (sums / (known.sum() - np.bincount(units, known))[:, None])[units]
    # Ridge draws the places that it is unsure of to the centre, where they would pass for alike.
    lengths = np.square(found[:, 1:]).sum(axis=1, keepdims=True)
    return found[:, 0], np.nan_to_num(ratio(found[:, 1:], np.sqrt(lengths + lengths.mean())))


def _weights(training: Training, terms: Floats) -> Floats:
    """For terms (training pair, term), of which the first is `raw`. None is below 0."""
    least = np.zeros(terms.shape[1])
    least[0] = _LEAST
    if not len(terms):
        return least
    spread = terms.std(axis=0)
    spread[spread <= 1e-9 * np.abs(terms).max(axis=0)] = np.inf
    scaled, total = (terms - terms.mean(axis=0)) / spread, training.counts.sum()

    def objective(weights: Floats) -> tuple[float, Floats]:
        loss, slopes = training.loss(scaled @ weights)
        return (loss + weights @ weights / 2) / total, (slopes @ scaled + weights) / total

    found: Floats = _minimum(objective, least, [(0, None)] * len(least)) / spread
    return found.clip(least)


@dataclass(frozen=True)
class Fold:
    """What is learned from some stimuli, and tested on items that have none of them."""

    judgments: Judgments
    among: Booleans
    tested: Integers

    def raw(self, distances: Floats) -> Floats:
        """(tested, option): minus the distance or, for triplets, log probabilities."""
        if self.judgments.are_triplets:
            return self._predict(lambda places: distances[places, :1])
        return np.asarray(-distances[self.judgments.options[self.tested], 0])

    def fitted(self, distances: Floats, x: Floats, embedding: Floats, units: Integers) -> Floats:
        """The same, but a pair gets a standardised rating. `x` is (stimulus, component)."""
        oddness, points = _predicted_embedding(x, embedding, units)

        def terms(places: Integers) -> Floats:
            pairs = self.judgments.pairs[places]
            learned = np.sqrt(_squared_distances(points, pairs)), oddness[pairs].sum(axis=1)
            return np.column_stack([distances[places], *learned])

        return self._predict(terms)

    def _predict(self, terms: Callable[[Integers], Floats]) -> Floats:
        training = Training.of(self.judgments, self.among)
        known, options = terms(training.places), self.judgments.options[self.tested]
        weights = _weights(training, known)
        unlike = (terms(options.ravel()) @ weights).reshape(options.shape)
        if self.judgments.are_triplets:
            return np.asarray(log_softmax(-unlike, axis=1))
        return training.level(known @ weights) - unlike
