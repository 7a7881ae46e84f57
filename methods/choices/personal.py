"""Each subject's own sharpness, and leaning towards each answer, on top of any model."""

import numpy as np
import scipy
from scipy import special

from patchyard.methods.arrays import Booleans, Floats, Integers
from patchyard.methods.behaviour.means import tally

SHARPNESS_PRIOR, BIAS_PRIOR = 10.0, 3.0  # nats for a square of 1


def personal_loss(
    log_p: Floats, cell: Integers, subject: Integers, response: Integers, tested: Booleans
) -> Floats:
    """-ln P of the trials `tested`, where P = softmax((1 + sharpness)·log_p + bias).

    `log_p` is (cell, answer), and the rest are answered trials. The other trials fit each subject's
    numbers, so their rows of `log_p` must be cross-fitted.
    """
    subjects, answers = int(subject.max()) + 1, log_p.shape[1]
    evidence = np.ascontiguousarray((log_p - log_p.mean(axis=1, keepdims=True)).T)
    keys = subject[~tested].astype(np.int64) * len(log_p) + cell[~tested]
    visits, visit = np.unique(keys, return_inverse=True)
    who, where = np.divmod(visits, len(log_p))
    counts, own = tally((response[~tested], visit), (answers, len(visits))), evidence[:, where]
    totals = counts.sum(axis=0)
    prior = np.array([SHARPNESS_PRIOR, *[BIAS_PRIOR] * answers])[:, None]
    # In units of about a standard error, all subjects converge together.
    unit = 1 / np.sqrt(2 * prior + np.bincount(who, totals, subjects) * prior / (6 * answers))

    def adjusted(numbers: Floats, rows: Floats, of: Integers) -> Floats:
        own: Floats = special.log_softmax(rows * (1 + numbers[0, of]) + numbers[1:, of], axis=0)
        return own

    def loss(flat: Floats) -> tuple[float, Floats]:
        numbers = flat.reshape(unit.shape) * unit
        fitted = adjusted(numbers, own, who)
        excess = np.exp(fitted) * totals - counts
        slopes = [np.bincount(who, x, subjects) for x in ((excess * own).sum(axis=0), *excess)]
        value = np.sum(prior * numbers**2) - np.vdot(counts, fitted)
        return value, ((slopes + 2 * prior * numbers) * unit).ravel()

    found = scipy.optimize.minimize(
        loss, np.zeros(unit.size), jac=True, method="L-BFGS-B", options={"ftol": 1e-5}
    )
    held_out = adjusted(
        found.x.reshape(unit.shape) * unit, evidence[:, cell[tested]], subject[tested]
    )
    return -held_out[response[tested], np.arange(tested.sum())]
