"""The race's likelihood, and the lead that its winner is expected to have.

With drift v and bound b, write a = (b - vt)/√t and c = (b + vt)/√t. An accumulator finishes at t
with density b t^(-3/2) φ(a), and is still running with probability Φ(a) - exp(2bv) Φ(-c). The
factor exp(2bv) overflows, but the product equals φ(a) R(c), where R is Mills's ratio.
"""

import math

import numpy as np

from patchyard.methods.arrays import Floats, Integers
from patchyard.methods.compiled import kernel

_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(20)


@kernel
def _mills(x: float) -> float:
    """R(x) = Φ(-x)/φ(x), for x ≥ 0."""
    if x < 30:
        return 0.5 * math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2 + _LOG_ROOT_2PI)
    y = 1 / (x * x)
    return (1 - y * (1 - 3 * y * (1 - 5 * y * (1 - 7 * y * (1 - 9 * y))))) / x


@kernel
def _running(a: float, reflected: float) -> float:
    """log(Φ(a) - φ(a) × reflected), which is finite however far below 0 `a` is."""
    log_phi = -a * a / 2 - _LOG_ROOT_2PI
    if a > 0:
        return math.log(1 - 0.5 * math.erfc(a / math.sqrt(2)) - math.exp(log_phi) * reflected)
    return log_phi + math.log(_mills(-a) - reflected)


@kernel
def log_density(
    drift: Floats, bound: Floats, seconds: Floats, answer: Integers
) -> tuple[Floats, Floats, Floats, Floats]:
    """log fₖ(t) + Σⱼ≠ₖ log(1 - Fⱼ(t)) for each trial's answer k and decision time t.

    `drift` is (trials, answers). Also returns the derivatives by drift, bound and time.
    """
    trials, answers = drift.shape
    value, by_drift = np.zeros(trials), np.zeros((trials, answers))
    by_bound, by_time = np.zeros(trials), np.zeros(trials)
    for i in range(trials):
        b, t = bound[i], seconds[i]
        if t <= 0:
            value[i] = -np.inf
            continue
        root = math.sqrt(t)
        for k in range(answers):
            v = drift[i, k]
            a = (b - v * t) / root
            log_phi = -a * a / 2 - _LOG_ROOT_2PI
            if k == answer[i]:
                value[i] += math.log(b / (t * root)) + log_phi
                by_drift[i, k] = a * root
                by_bound[i] += 1 / b - a / root
                by_time[i] += (b * b / t - 3) / (2 * t) - v * v / 2
            else:
                reflected = _mills((b + v * t) / root)
                running = _running(a, reflected)
                share = math.exp(log_phi - running)
                value[i] += running
                by_drift[i, k] = -2 * b * reflected * share
                by_bound[i] += 2 * share * (1 / root - v * reflected)
                by_time[i] -= b * share / (t * root)
    return value, by_drift, by_bound, by_time


@kernel
def expected_lead(drift: Floats, bound: Floats, seconds: Floats, answer: Integers) -> Floats:
    """How far the runner-up is from the bound, on average, when `answer` wins at this time.

    This is the integral over u of the probability that every loser is more than u√t behind. For
    one loser, that is (Φ(a - u) - exp(2bv) Φ(-c - u))/(1 - F(t)). NaN if the time is not above 0.
    """
    trials, answers = drift.shape
    lead, log_behind = np.full(trials, np.nan), np.zeros(len(_NODES))
    for i in range(trials):
        b, t = bound[i], seconds[i]
        if not t > 0:
            continue
        root, nearest = math.sqrt(t), np.inf
        for k in range(answers):
            if k != answer[i]:
                nearest = min(nearest, (b - drift[i, k] * t) / root)
        # Every loser is surely further behind than `start`, and one is surely nearer than `stop`.
        start, stop = max(nearest - 6, 0.0), nearest + math.sqrt(min(nearest, 0.0) ** 2 + 25)
        log_behind[:] = 0
        for k in range(answers):
            if k == answer[i]:
                continue
            a, c = (b - drift[i, k] * t) / root, (b + drift[i, k] * t) / root
            running = _running(a, _mills(c))
            for node in range(len(_NODES)):
                u = start + (stop - start) * (_NODES[node] + 1) / 2
                reflected = math.exp(-(a + c) * u) * _mills(c + u)
                log_behind[node] += _running(a - u, reflected) - running
        mean = 0.0
        for node in range(len(_NODES)):
            mean += _WEIGHTS[node] / 2 * math.exp(log_behind[node])
        lead[i] = root * (start + (stop - start) * mean)
    return lead
