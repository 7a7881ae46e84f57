"""The interval of a mean, which stays in the range of what is averaged."""

import numpy as np
from scipy.special import stdtrit

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.behaviour.means import mean, standard_error

FRACTION, DIFFERENCE, UNBOUNDED = (0.0, 1.0), (-1.0, 1.0), (-np.inf, np.inf)


def mean_interval(
    values: Array, bounds: tuple[float, float] = UNBOUNDED, axis: int = 0
) -> tuple[Floats, Floats, Floats]:
    """The mean of the values that are not NaN, and the ends of its 95% t interval.

    The true mean lies within `bounds`, so cutting the interval there loses no coverage. One value
    gives no interval.
    """
    count = np.sum(~np.isnan(values), axis)
    return t_interval(mean(values, axis), standard_error(values, axis), count, bounds)


def t_interval(
    centre: Floats, error: Floats, count: Array, bounds: tuple[float, float]
) -> tuple[Floats, Floats, Floats]:
    """The same, from a mean of `count` values and its standard error."""
    half = stdtrit(count - 1, 0.975) * error
    return centre, np.clip(centre - half, *bounds), np.clip(centre + half, *bounds)


def tail(comparisons: int = 1) -> float:
    """The chance beyond each end, for this many 95% intervals to hold together (Bonferroni)."""
    return 0.025 / max(1, comparisons)


def pairs_among(models: int) -> int:
    """The comparisons behind a ranking: the data choose its leader, so every pair counts."""
    return models * (models - 1) // 2
