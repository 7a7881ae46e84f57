"""Signal detection with equal variances (Graf & Wichmann, section 2)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from patchyard.methods.arrays import Array, Booleans, Floats


@dataclass(frozen=True)
class Detection:
    """One value per subject. NaN for a subject who did not answer both classes."""

    d_prime: Floats
    """Z(P₊) + Z(P₋), for the rates P of correct answers to each class."""
    bias: Floats
    """η = Z²(P₊) - Z²(P₋): above 0 if the subject favours the positive class."""
    criterion: Floats
    """c = (Z(P₋) - Z(P₊))/2: above 0 if the subject favours the negative class."""
    extreme: Booleans
    """A rate was 0 or 1, so that only the correction keeps these finite."""


def detect(correct: Array, shown: Array) -> Detection:
    """From (subjects, 2) counts of the negative and positive class, with rates (k + ½)/(n + 1)."""
    z = np.where(shown > 0, ndtri((correct + 0.5) / (shown + 1)), np.nan)
    extreme = (shown > 0) & ((correct == 0) | (correct == shown))
    minus, plus = z[..., 0], z[..., 1]
    return Detection(plus + minus, plus**2 - minus**2, (minus - plus) / 2, np.any(extreme, axis=-1))
