"""Racing diffusion (Tillman, Van Zandt & Logan 2020), driven by evidence about the stimulus.

Each answer has an accumulator with unit noise. The first to climb from 0 to the bound is given.
"""

from dataclasses import dataclass

import numpy as np

from patchyard.methods.arrays import Floats, Integers

SLOWEST_DRIFT = 1e-4  # as good as 0, at which a finishing time has no mean to draw it by
BOUND = 2.0  # of a typical simulated observer, as of people who name digits
CRITERIA = (0.25, 0.5, 0.75)  # the shares of their trials that they rate below 2, 3 and 4


def centred(evidence: Floats) -> Floats:
    """Each answer's evidence above the mean of all answers."""
    above: Floats = evidence - evidence.mean(axis=-1, keepdims=True)
    return above


def rectified(drive: Floats) -> Floats:
    """The drift log(1 + exp(drive)): about the drive where that is large, and never negative."""
    drift: Floats = np.logaddexp(0, drive) + SLOWEST_DRIFT
    return drift


def run_race(
    drift: Floats, bound: Floats | float, rng: np.random.Generator
) -> tuple[Integers, Floats, Floats]:
    """For (trials, answers) drifts: the winner, its seconds, and its lead over the runner-up.

    The draws are exact, with no time step. A finishing time is inverse Gaussian. Given that time,
    the way still to go is the length of a Brownian bridge in three dimensions (Williams 1974).
    """
    bounds = np.reshape(bound, (-1, 1))
    finish = rng.wald(bounds / drift, bounds**2)
    first = finish.min(axis=1, keepdims=True)
    left = 1 - first / finish
    bridge = rng.normal(size=(3, *drift.shape)) * np.sqrt(first * left)
    bridge[0] += bounds * left
    behind = np.partition(np.linalg.norm(bridge, axis=0), 1, axis=1)[:, 1]
    return finish.argmin(axis=1), first[:, 0], behind


@dataclass(frozen=True)
class Decisions:
    """One entry per trial."""

    answer: Integers
    rt: Floats
    confidence: Floats


def simulate_observer(
    scores: Floats,
    shown: Integers,
    rng: np.random.Generator,
    *,
    drift: float = 3.0,
    variability: float = 0.2,
    non_decision: float = 0.3,
) -> Decisions:
    """One observer's answers to the stimuli `shown`, from (stimuli, answers) scores on any scale.

    `drift` drives the best answer to an average stimulus. The observer's gain, bound, non-decision
    time and criteria of confidence are log-normal, and their bias for each answer is normal, all
    with the deviation `variability`. Confidence, from 1 to 4, rates the winner's lead against
    the noise that has built up, since a slow win says less than a fast one.
    """
    evidence = centred(scores)
    evidence = evidence[shown] / (evidence.max(axis=1).mean() or 1)
    gain, caution, delay, modesty = rng.lognormal(0, variability, 4)
    bias = rng.normal(0, variability, scores.shape[1])
    bound = BOUND * caution
    answer, seconds, lead = run_race(rectified(drift * gain * evidence + bias), bound, rng)
    sureness = lead / np.sqrt(seconds)
    rating = 1.0 + np.digitize(sureness, modesty * np.quantile(sureness, CRITERIA))
    return Decisions(answer, seconds + non_decision * delay, rating)
