"""Wider intervals for held-out predictions, since other stimuli would also give other fits.

Resamples keep the fits as they are. That is enough for a model's own log loss and accuracy, which
the tested stimuli decide. It is not enough in the two cases here.
"""

from patchyard.methods.behaviour.bootstrap import Estimate


def _widened(estimate: Estimate, factor: float) -> Estimate:
    subjects, stimuli = estimate.samples
    return Estimate(estimate.value, estimate.resampled, (subjects, stimuli._replace(factor=factor)))


def loss_comparison(difference: Estimate, folds: int) -> Estimate:
    """Each stimulus counts twice: as it is tested, and as it teaches (Nadeau & Bengio 2003)."""
    return _widened(difference, 1 + folds / (folds - 1))


def correlation(r: Estimate) -> Estimate:
    """With few groups, each fold's fit shifts a whole group, and r is one of those few points.

    Its variance then goes with Fisher's 1/(groups - 3), and not with 1/(groups - 1).
    """
    groups = r.samples[1].size
    return _widened(r, max(groups - 1, 1) / max(groups - 3, 1))
