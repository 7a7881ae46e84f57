"""From predictions to errors, and from the errors of splits to means and comparisons."""

from collections.abc import Iterable

import numpy as np

from patchyard.methods.arrays import Floats, Integers
from patchyard.methods.intervals import DIFFERENCE, FRACTION, mean_interval


def split_errors(truth: Integers, predicted: Integers) -> Floats:
    """The error of each split, from predictions (split, image) that are -1 where untested."""
    errors: Floats = np.mean(predicted != truth, axis=1, where=predicted >= 0)
    return errors


def count_confusions(truth: Integers, predicted: Integers, classes: int) -> Integers:
    """Counts (true class, predicted class) over all splits."""
    cells = (truth.astype(np.int64) * classes + predicted)[predicted >= 0]
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def summarise(error: Floats) -> dict[str, Floats]:
    """Means over splits of errors (features, classifier, shots, split), and paired differences.

    Each figure comes with `_low` and `_high`. Those without `shots` are averaged over them.
    """
    overall = error.mean(axis=2)
    means = np.nan_to_num(overall.mean(axis=-1), nan=np.inf)
    best = np.unravel_index(means.argmin(), means.shape)
    figures: dict[str, Iterable[Floats]] = {
        "mean_error": mean_interval(error, FRACTION, -1),
        "overall_error": mean_interval(overall, FRACTION, -1),
        "lead": mean_interval(overall - overall[best], DIFFERENCE, -1),
        "difference": _paired(error),
        "overall_difference": _paired(overall),
    }
    return {
        name + end: values
        for name, figure in figures.items()
        for end, values in zip(("", "_low", "_high"), figure, strict=True)
    }


def _paired(error: Floats) -> Floats:
    """(mean or end, features, baseline, ...): each representation's error less each other's."""
    return np.stack([mean_interval(error - baseline, DIFFERENCE, -1) for baseline in error], axis=2)
