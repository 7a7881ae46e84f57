"""Which of two cues answers follow, where they point to different classes (Geirhos et al. 2019)."""

import numpy as np

from patchyard.methods.arrays import Floats, Integers
from patchyard.methods.choices.scores import Scoring
from patchyard.methods.intervals import FRACTION

NO_RIVAL = -1


def follows_label(answer: Integers, label: Integers, rival: Integers) -> Floats:
    """1 for an answer that names the label, 0 for the rival, and NaN for neither or no conflict."""
    conflict = (label >= 0) & (rival != NO_RIVAL) & (rival != label)
    return np.select([conflict & (answer == label), conflict & (answer == rival)], [1, 0], np.nan)


def pooled_bias(scoring: Scoring, follows: Floats) -> Floats:
    """(value, low or high): the share of these trials, over subjects and stimuli.

    Resamples have no spread where every answer is alike, so the interval is at least Wilson's.
    """
    value, low, high = scoring.means(follows[None])[0].with_ends(FRACTION)
    _, least, most = scoring.pooled_rate(follows)
    return np.array([value, np.fmin(low, least), np.fmax(high, most)])
