"""Learning rules: from the examples so far to a score for each class of the next stimulus.

Every rule takes the same two arrays, with the trials in the order shown:

    gram    (trial, trial)          inner products of the stimuli's features
    taught  (..., trial, class)     what each trial teaches: 1 for its class, or all 0 for nothing.
                                    Fractions teach in part.

It returns scores in the shape of `taught`. Those of trial t depend on the stimuli up to t, and on
`taught` before t. The origin of the features is the mean of the stimuli up to t, and their unit is
those stimuli's root mean squared distance from it, so a rule's settings suit any representation.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from patchyard.methods.arrays import Floats


def prototype_rule(gram: ArrayLike, taught: ArrayLike, forgetting: float = 0.0) -> Floats:
    """Minus the squared distance to the mean of a class's examples.

    An example loses the share `forgetting` of its weight with each trial. A class with no example
    scores -2, as an unrelated stimulus would.
    """
    return _scores("prototype", gram, taught, forgetting)


def exemplar_rule(
    gram: ArrayLike, taught: ArrayLike, sensitivity: float = 2.5, forgetting: float = 0.0
) -> Floats:
    """log Σ weight · exp(-sensitivity · distance) over a class's examples (Nosofsky 1986).

    Weights fade as in `prototype_rule`. A class with no example scores as one at a distance of √2.
    """
    return _scores("exemplar", gram, taught, sensitivity, forgetting)


def delta_rule(gram: ArrayLike, taught: ArrayLike, rate: float = 0.3) -> Floats:
    """A hyperplane for each class, which moves by rate · (taught - softmax(scores)) · stimulus."""
    return _scores("delta", gram, taught, rate)


def svm_rule(gram: ArrayLike, taught: ArrayLike, cost: float = 0.1) -> Floats:
    """Hyperplanes that move as little as will put the taught class ahead by a margin of 1.

    Each trial solves the soft-margin SVM's problem on that one example, from the weights so far:
    minimise ½‖change‖² + cost · hinge loss against the best other class. This is the
    passive-aggressive rule PA-I (Crammer et al. 2006).
    """
    return _scores("svm", gram, taught, cost)


class Rule(NamedTuple):
    scores: Callable[..., Floats]
    grid: Mapping[str, Sequence[float]]
    """The values of each setting that a subject may have."""


RULES = {
    "prototype": Rule(prototype_rule, {"forgetting": (0, 0.01, 0.03, 0.1)}),
    "exemplar": Rule(exemplar_rule, {"sensitivity": (1, 2.5, 6, 15), "forgetting": (0, 0.03)}),
    "delta": Rule(delta_rule, {"rate": (0.03, 0.1, 0.3, 1, 3)}),
    "svm": Rule(svm_rule, {"cost": (0.01, 0.03, 0.1, 0.3, 1)}),
}


def _scores(name: str, gram: ArrayLike, taught: ArrayLike, *settings: float) -> Floats:
    from patchyard.methods.learning import loops  # Numba is slow to import

    gram, taught = np.ascontiguousarray(gram, float), np.asarray(taught, float)
    if taught.ndim < 2 or gram.shape != (taught.shape[-2],) * 2 or taught.shape[-1] < 2:
        raise ValueError(
            "gram must be (trials, trials) and taught (trials, classes), with two classes or "
            f"more, not {gram.shape} and {taught.shape}"
        )
    learners = np.ascontiguousarray(taught.reshape(-1, *taught.shape[-2:]).swapaxes(1, 2))
    scores: Floats = getattr(loops, name)(gram, learners, *map(float, settings))
    return scores.swapaxes(1, 2).reshape(taught.shape)
