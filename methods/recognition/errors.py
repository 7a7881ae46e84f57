"""From scores to errors, and from the errors of splits to means and comparisons."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from patchyard.methods.arrays import Booleans, Floats, Integers
from patchyard.methods.behaviour.means import mean, ratio
from patchyard.methods.intervals import DIFFERENCE, FRACTION, mean_interval, t_interval

TOP = 5
UNEVEN = 1.5  # test images of the largest class, as a multiple of the smallest's
_ENDS = "", "_low", "_high"
_CELLS = 1 << 20


class Outcome(NamedTuple):
    """What one model made of some splits."""

    predicted: Integers
    """(split, test image): the class, or -1 where the image is not tested."""
    missed: Booleans
    """(split, test image): the true class is not among the five highest scores."""
    components: Integers
    penalty: Floats


def decide(scores: Floats, truth: Integers) -> tuple[Integers, Booleans]:
    """The best class of scores (..., class), and whether the top five miss the truth (...).

    Of equal scores, the first class counts as the higher.
    """
    true = np.broadcast_to(truth, scores.shape[:-1])[..., None]
    own = np.take_along_axis(scores, true, axis=-1)
    above = np.where(np.arange(scores.shape[-1]) < true, scores >= own, scores > own)
    return scores.argmax(axis=-1).astype(np.int32), above.sum(axis=-1) >= TOP


def is_uneven(truth: Integers) -> bool:
    """Whether the plain error of these test images would favour the larger classes."""
    _, counts = np.unique(truth, return_counts=True)
    return bool(counts.max() > UNEVEN * counts.min())


def share_tested(flags: Booleans, predicted: Integers) -> Floats:
    """For each split, the share of its tested images that are flagged."""
    tested = predicted >= 0
    return ratio((flags & tested).sum(axis=1), tested.sum(axis=1))


def class_errors(truth: Integers, predicted: Integers, classes: int) -> dict[str, Floats]:
    """Each split's `balanced_error`, and each `class_error` over the splits that test the class.

    The balanced error is the mean of the errors of the classes that the split tests.
    """
    truth = np.broadcast_to(truth, predicted.shape)
    balanced, sums = np.empty(len(predicted)), np.zeros((3, classes))
    step = max(1, _CELLS // max(classes, predicted.shape[1]))
    for start in range(0, len(predicted), step):
        part = slice(start, start + step)
        tested, size = predicted[part] >= 0, len(predicted[part]) * classes
        cells = (np.arange(0, size, classes)[:, None] + truth[part])[tested]
        wrong = np.bincount(cells, (predicted[part] != truth[part])[tested], size)
        errors = ratio(wrong, np.bincount(cells, minlength=size)).reshape(-1, classes)
        balanced[part] = mean(errors, axis=1)
        sums += np.nansum([~np.isnan(errors), errors, errors**2], axis=1)
    count, total, squares = sums
    centre = ratio(total, count)
    spread = np.sqrt(ratio(squares - centre * total, count * (count - 1)).clip(0))
    figure = t_interval(centre, spread, count, FRACTION)
    return {"balanced_error": balanced, **_named({"class_error": figure})}


def count_confusions(truth: Integers, predicted: Integers, classes: int) -> Integers:
    """Counts (true class, predicted class) over all splits."""
    cells = (truth.astype(np.int64) * classes + predicted)[predicted >= 0]
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def confusion_shares(counts: Integers) -> Floats:
    """Counts (..., true class, predicted class) as shares of each true class."""
    return ratio(counts, counts.sum(axis=-1, keepdims=True))


def summarise(errors: Iterable[Floats]) -> dict[str, Floats]:
    """Means over splits, and paired differences, of errors (features, classifier, shots, split).

    Each figure has a first axis with one entry for each of `errors`, and comes with `_low` and
    `_high`. Those without `shots` are averaged over them.
    """
    each = [_summarise(error) for error in errors]
    return {name: np.array([figures[name] for figures in each]) for name in each[0]}


def _summarise(error: Floats) -> dict[str, Floats]:
    overall = error.mean(axis=2)
    means = np.nan_to_num(overall.mean(axis=-1), nan=np.inf)
    best = np.unravel_index(means.argmin(), means.shape)
    return _named(
        {
            "mean_error": mean_interval(error, FRACTION, -1),
            "overall_error": mean_interval(overall, FRACTION, -1),
            "lead": mean_interval(overall - overall[best], DIFFERENCE, -1),
            "difference": _paired(error),
            "overall_difference": _paired(overall),
        }
    )


def _paired(error: Floats) -> Floats:
    """(mean or end, features, baseline, ...): each representation's error less each other's."""
    return np.stack([mean_interval(error - baseline, DIFFERENCE, -1) for baseline in error], axis=2)


def _named(figures: dict[str, Iterable[Floats]]) -> dict[str, Floats]:
    return {
        name + end: values
        for name, figure in figures.items()
        for end, values in zip(_ENDS, figure, strict=True)
    }
