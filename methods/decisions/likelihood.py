"""The likelihood of one subject's trials, a few of which are contaminants, and its maximum."""

import numpy as np
import scipy
from scipy.special import expit

from patchyard.methods.arrays import Floats, Integers
from patchyard.methods.decisions.density import log_density
from patchyard.methods.decisions.race import rectified

SLOW = 0.99  # contaminants are uniform up to this quantile of the times, which no outlier moves
TAIL = 5  # after that, their density falls by this power of the time
SHIFT = 0.5  # the deviation of a normal prior on the logarithm of a condition's factor
TOLERANCE = 0.05  # on the gradient: about the distance from the maximum, in standard errors
EVALUATIONS = 300


def stray_density(rt: Floats, slow: float, answers: int) -> Floats:
    """A contaminant's log density: uniform, with a tail so that no time is impossible."""
    flat = np.log((TAIL - 1) / TAIL / slow / answers)
    density: Floats = flat - TAIL * np.log(np.maximum(rt / slow, 1))
    return density


def stray_times(slow: float, count: int, rng: np.random.Generator) -> Floats:
    """Draws from `stray_density`."""
    late = rng.random(count) < 1 / TAIL
    return slow * np.where(late, 1 + rng.pareto(TAIL - 1, count), rng.random(count))


def mixed(race: Floats, stray: Floats, share: float) -> Floats:
    """The log density of a mixture with this share of contaminants."""
    with np.errstate(divide="ignore"):
        total: Floats = np.logaddexp(np.log1p(-share) + race, np.log(share) + stray)
    return total


class Likelihood:
    """A function of (non-decision time, urgency, *log gains, *log bounds).

    `design` is (trials, 1 + levels): ones, then an indicator of each level of each condition. The
    prior makes a condition's factors multiply to 1, and steadies a level with few trials.
    """

    def __init__(
        self, evidence: Floats, answer: Integers, rt: Floats, design: Floats, contaminants: float
    ) -> None:
        self.evidence, self.answer, self.rt, self.design = evidence, answer, rt, design
        self.contaminants, self.slow = contaminants, float(np.quantile(rt, SLOW))
        self.stray = stray_density(rt, self.slow, evidence.shape[1])
        self.precision = np.r_[0, 0, np.tile(np.arange(design.shape[1]) > 0, 2)] / SHIFT**2

    def by_trial(self, x: Floats) -> tuple[Floats, Floats]:
        """Each trial's log density, and its (trials, parameters) gradient."""
        gain, bound = np.exp(x[2:].reshape(2, -1) @ self.design.T)
        scaled = gain[:, None] * self.evidence
        race, by_drift, by_bound, by_time = log_density(
            rectified(x[1] + scaled), bound, self.rt - x[0], self.answer
        )
        total = mixed(race, self.stray, self.contaminants)
        by_drive = by_drift * expit(x[1] + scaled)
        gradient = np.c_[
            -by_time,
            by_drive.sum(axis=1),
            np.einsum("ik,ik->i", by_drive, scaled)[:, None] * self.design,
            (by_bound * bound)[:, None] * self.design,
        ]
        return total, gradient * ((1 - self.contaminants) * np.exp(race - total))[:, None]

    def start(self) -> Floats:
        """One accumulator that matches the quartiles, after half of a fast trial's time."""
        fast, low, middle, high = np.quantile(self.rt, [0.05, 0.25, 0.5, 0.75])
        mean = middle - fast / 2
        bound = mean**1.5 / max((high - low) / 1.35, mean / 20)
        gain = bound / mean / max(self.evidence.max(axis=1).mean(), 1e-12)
        shifts = np.zeros(self.design.shape[1] - 1)
        x: Floats = np.r_[fast / 2, 0, np.log(gain), shifts, np.log(bound), shifts]
        return x

    def maximum(self) -> tuple[Floats, bool]:
        """The best parameters that were found, and whether they are a maximum.

        The gradient also vanishes where the race explains nothing, so most trials must be its own.
        """
        start = self.start()
        gradient = self.by_trial(start)[1]
        # The search runs in standard errors, which more than halves its steps. Their matrix is
        # triangular, so that a non-decision time of at least 0 is still a limit on one coordinate.
        information = gradient.T @ gradient + np.diag(self.precision + 1)
        scale = np.linalg.cholesky(np.linalg.inv(information))
        limits = [(-start[0] / scale[0, 0], None)] + [(None, None)] * (len(start) - 1)

        def loss(z: Floats) -> tuple[float, Floats]:
            x = start + scale @ z
            with np.errstate(all="ignore"):
                total, gradient = self.by_trial(x)
            value = float(self.precision @ x**2 / 2 - total.sum())
            slope = (self.precision * x - gradient.sum(axis=0)) @ scale
            # A step so wild that it overflows is merely a very bad one.
            return (value, slope) if np.isfinite([value, *slope]).all() else (1e12, z)

        options = {"ftol": 0, "gtol": TOLERANCE / 5, "maxcor": 30, "maxfun": EVALUATIONS}
        found = scipy.optimize.minimize(
            loss, 0 * start, jac=True, method="L-BFGS-B", bounds=limits, options=options
        )
        x = start + scale @ found.x
        if found.x[0] <= limits[0][0]:
            x[0], found.jac[0] = 0, min(found.jac[0], 0)
        with np.errstate(all="ignore"):
            strays = self.contaminants * np.exp(self.stray - self.by_trial(x)[0]).mean()
        return x, bool(np.abs(found.jac).max() < TOLERANCE and strays < 0.5)
