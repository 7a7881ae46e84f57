"""How far subjects agree with each other, and with a model.

`answers` is (subjects, stimuli, 2): the number of negative and of positive answers.
"""

from collections.abc import Callable

import numpy as np

from patchyard.methods.arrays import Array, Booleans, Floats, Integers
from patchyard.methods.behaviour.means import mean, ratio, tally


def _mean_with_others(between: Callable[[slice], Floats], subjects: int) -> Floats:
    """Each row's mean off the diagonal, of a square table that is never held whole."""
    means, size = np.empty(subjects), max(1, (1 << 17) // subjects)
    for start in range(0, subjects, size):
        rows = between(slice(start, start + size))
        np.fill_diagonal(rows[:, start:], np.nan)
        means[start : start + size] = mean(rows, axis=1)
    return means


def disagreement(answers: Array) -> Floats:
    """For each subject, how often the others answer the same stimuli differently (section 4.1).

    This is the mean over the other subjects, so a subject with many trials counts once.
    """
    flat, opposite = (each.reshape(len(answers), -1) for each in (answers, answers[..., ::-1]))
    shown = answers.sum(axis=-1)
    return _mean_with_others(
        lambda rows: ratio(flat[rows] @ opposite.T, shown[rows] @ shown.T), len(answers)
    )


def _leaders(votes: Floats) -> Booleans:
    leaders: Booleans = votes > votes.max(axis=1, keepdims=True) - 1e-9
    return leaders


def sole(leaders: Booleans) -> Integers:
    """The one class that leads in each row, or -1 for a tie."""
    return np.where(leaders.sum(axis=1) == 1, leaders.argmax(axis=1), -1)


def majorities(
    subject: Integers, stimulus: Integers, response: Integers
) -> tuple[Booleans, Integers]:
    """Each stimulus's most common answers, and for each trial the other subjects' (-1 for a tie).

    Each subject has one vote per stimulus, shared among their answers. A response of -1 is none.
    """
    given, stimuli = response >= 0, int(stimulus.max()) + 1
    cells, cell = np.unique(subject.astype(np.int64) * stimuli + stimulus, return_inverse=True)
    own = np.zeros((len(cells), max(int(response.max(initial=0)) + 1, 2)))
    np.add.at(own, (cell[given], response[given]), 1)
    own /= np.maximum(own.sum(axis=1, keepdims=True), 1)
    total = np.zeros((stimuli, own.shape[1]))
    np.add.at(total, cells % stimuli, own)
    return _leaders(total), sole(_leaders(total[cells % stimuli] - own))[cell]


def majority_of_the_rest(stimulus: Integers, response: Integers) -> Integers:
    """For each answer of a table of counts, the most common of its stimulus's other answers.

    It is -1 for a tie, and where there is no other answer.
    """
    answers = max(int(response.max(initial=0)) + 1, 2)
    votes = tally((stimulus, response), (int(stimulus.max(initial=0)) + 1, answers))
    cells, cell = np.unique(stimulus.astype(np.int64) * answers + response, return_inverse=True)
    rest = votes[cells // answers]
    rest[np.arange(len(cells)), cells % answers] -= 1
    return sole(_leaders(rest))[cell]


def kappa(both_right: Array, first_right: Array, second_right: Array, n: Array) -> Floats:
    """Error consistency, from counts among n trials of two observers on the same stimuli."""
    both, first, second = (ratio(count, n) for count in (both_right, first_right, second_right))
    observed = 1 - first - second + 2 * both
    expected = first * second + (1 - first) * (1 - second)
    return ratio(observed - expected, 1 - expected)


def model_consistency(right: Array, shown: Array, model_right: Floats) -> Floats:
    """κ between each subject and a model, on being right or wrong (Geirhos et al. 2020).

    `right` and `shown` are (subjects, stimuli) counts of trials. `model_right` is (..., subjects,
    stimuli) of 1, 0 or NaN. κ is NaN when neither of the two ever errs.
    """
    known, model = ~np.isnan(model_right), np.nan_to_num(model_right)
    counts = right * model, right * known, shown * model, shown * known
    return kappa(*(np.sum(each, axis=-1) for each in counts))


def mispredicted(predicted: Array, answers: Array) -> tuple[Array, Array]:
    """For each stimulus with a predicted 0 or 1: its trials with the other label, and all."""
    known = predicted >= 0
    wrong = np.where(predicted == 1, answers[..., 0], answers[..., 1])
    return known * wrong, known * answers.sum(axis=-1)


def mutual_error_consistency(right: Array, shown: Array) -> Floats:
    """Error consistency, from counts among n trials of two observers on the same stimuli."""
    """Each subject's mean κ with the others, over all pairs of their trials of one stimulus."""

    def between(rows: slice) -> Floats:
        own_right, own_shown = right[rows], shown[rows]
        return kappa(
            own_right @ right.T, own_right @ shown.T, own_shown @ right.T, own_shown @ shown.T
        )

    return _mean_with_others(between, len(right))
