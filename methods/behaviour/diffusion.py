"""Simulated observers: evidence with unit noise drifts from 0 until it reaches +1 or -1."""

from dataclasses import dataclass

import numpy as np

from patchyard.methods.arrays import Booleans, Floats, Integers

STEP = 0.002  # seconds
# A path can cross a bound and return between two steps. Moving the bound inwards by
# -ζ(½)/√(2π) × √step makes up for that (Siegmund 1979).
BOUND = 1 - 0.5826 * STEP**0.5
REFLECTION = 0.5  # seconds of further evidence behind a rating of confidence
CRITERIA = (0.3, 1.1)  # of that evidence, between the ratings 1, 2 and 3


@dataclass(frozen=True)
class Responses:
    """One entry per trial."""

    stimulus: Integers
    positive: Booleans
    rt: Floats
    confidence: Floats


def diffuse(drift: Floats, rng: np.random.Generator) -> tuple[Booleans, Floats]:
    """Whether each path ends at the upper bound, and after how many seconds."""
    evidence, steps = np.zeros((2, len(drift)))
    running = np.arange(len(drift))
    while len(running):
        noise = rng.normal(0, STEP**0.5, (len(running), 128))
        paths = evidence[running, None] + np.cumsum(noise + STEP * drift[running, None], axis=1)
        crossed = np.abs(paths) >= BOUND
        ended = crossed.any(axis=1)
        last = np.where(ended, crossed.argmax(axis=1), paths.shape[1] - 1)
        evidence[running] = paths[np.arange(len(running)), last]
        steps[running] += last + 1
        running = running[~ended]
    return evidence > 0, steps * STEP


def observe(
    distance: Floats,
    shown: Integers,
    rng: np.random.Generator,
    *,
    drift: float,
    variability: float,
    non_decision: float,
) -> Responses:
    """One observer's answers to the stimuli `shown`, given every stimulus's signed distance.

    The drift is `drift` at the mean unsigned distance. The observer has a gain and a criterion of
    their own. Confidence rates the evidence for the choice that arrives just after it.
    """
    gain, criterion = rng.normal(0, variability, 2)
    relative = distance[shown] / (np.abs(distance).mean() or 1)
    rate = drift * np.exp(gain) * relative - criterion
    positive, seconds = diffuse(rate, rng)
    later = rng.normal(rate * REFLECTION, REFLECTION**0.5) * np.where(positive, 1, -1)
    return Responses(shown, positive, seconds + non_decision, 1.0 + np.digitize(later, CRITERIA))
