"""How well a subject's race predicts trials that it was not fitted to, and where it fails."""

from dataclasses import dataclass

import numpy as np

from patchyard.methods.arrays import Array, Booleans, Floats, Integers
from patchyard.methods.behaviour.bootstrap import combined, half_width, jackknife_error
from patchyard.methods.behaviour.means import binned, cell_means, mean, standard_error
from patchyard.methods.behaviour.summary import subject_mean_interval
from patchyard.methods.decisions.race_model import FEWEST, RaceModel, fit_race

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
FEWEST_TIMES = 5  # behind a subject's quantiles of one outcome in one condition
REPLICAS = 10  # simulated experiments behind a predicted quantile
BINS = 5  # of the balance of evidence


@dataclass(frozen=True)
class HeldOutRace:
    """One entry per trial: NaN or -1 where too few trials were left to fit."""

    loss: Floats
    balance: Floats
    answers: Integers
    """(replica, trial), drawn from the model."""
    times: Floats
    folds: dict[int, RaceModel]
    """By the fold that each left out."""
    whole: RaceModel | None
    """Fitted to all trials, each with the evidence of the fold that held it out."""


def cross_validate_race(
    evidence: Floats,
    fold: Integers,
    answer: Integers,
    rt: Floats,
    conditions: Integers,
    rng: np.random.Generator,
) -> HeldOutRace:
    """From one subject's timed answers, (fold, trial, answer) evidence and (trial, column) levels.

    Every fit starts afresh, since a start from another fold's fit would have seen the test trials.
    """

    def levels(rows: Booleans | slice) -> dict[str, Array]:
        return {str(column): each[rows] for column, each in enumerate(conditions.T)}

    loss, balance = np.full((2, len(rt)), np.nan)
    answers, times = np.full((REPLICAS, len(rt)), -1), np.full((REPLICAS, len(rt)), np.nan)
    models = {}
    for index in np.unique(fold):
        own, test, train = evidence[index], fold == index, fold != index
        if train.sum() < FEWEST:
            continue
        model = models[int(index)] = fit_race(own[train], answer[train], rt[train], levels(train))
        trials = own[test], answer[test], rt[test], levels(test)
        loss[test], balance[test] = -model.log_density(*trials), model.balance(*trials)
        for row in range(REPLICAS):
            answers[row, test], times[row, test] = model.simulate(own[test], rng, levels(test))
    whole = None
    if len(rt) >= FEWEST:
        whole = fit_race(evidence[fold, np.arange(len(rt))], answer, rt, levels(slice(None)))
    return HeldOutRace(loss, balance, answers, times, models, whole)


def outcome_quantiles(right: Booleans, rt: Floats) -> Floats:
    """(correct or wrong, quantile): the median over (replica, trial) of each replica's quantiles.

    Replicas have as many trials as were observed, so a small sample biases both alike.
    """
    found = np.full((2, len(QUANTILES)), np.nan)
    for side, own in enumerate((right, ~right)):
        enough = own.sum(axis=1) >= FEWEST_TIMES
        if enough.any():
            times = np.sort(np.where(own, rt, np.inf)[enough], axis=1)
            place = np.outer(own[enough].sum(axis=1) - 1, QUANTILES)
            low, high = (
                np.take_along_axis(times, end(place).astype(int), 1) for end in (np.floor, np.ceil)
            )
            found[side] = np.median(low + place % 1 * (high - low), axis=0)
    return found


def confidence_by_balance(balance: Floats, confidence: Floats, wrong: Integers) -> Floats:
    """(correct or wrong, bin): a subject's confidence less their mean, in fifths of the balance."""
    return cell_means((wrong, binned(balance, BINS)[0]), (2, BINS), confidence - mean(confidence))


def spread(evidence: Floats) -> float:
    """The root mean square of (trial, answer) evidence about each trial's mean. NaN for none."""
    return float(np.sqrt(mean(evidence.var(axis=1))))


def mean_of_subjects(values: Floats, comparisons: int = 1) -> Floats:
    """(value, low or high; ...): a mean, with an interval for other subjects and other stimuli.

    `values` is (trials, subject, ...): from all trials, and then without each set of stimuli.
    """
    whole, without = values[0], values[1:]
    error, freedom = jackknife_error(whole, without), len(without) - 1
    own = np.moveaxis(whole, 0, -1)
    return np.array(subject_mean_interval(own, error, freedom, comparisons=comparisons))


def level_ratio(values: Floats, reference: Floats, comparisons: int = 1) -> Floats:
    """(value, low or high): the ratio of two levels' geometric means.

    Both are (trials, subject), as in `mean_of_subjects`. The ratio is paired if any subject had
    both levels. Otherwise the interval is Welch's.
    """
    own, other = np.log(values), np.log(reference)
    if not np.isnan(own[0] - other[0]).all():
        ends = mean_of_subjects(own - other, comparisons)
    else:
        apart = (mean(own, 1) - mean(other, 1))[:, None]
        errors = (
            standard_error(own[0]),
            standard_error(other[0]),
            jackknife_error(apart[0], apart[1:]),
        )
        freedoms = np.sum(~np.isnan(own[0])) - 1, np.sum(~np.isnan(other[0])) - 1, len(apart) - 2
        half = half_width(*combined([each**2 for each in errors], freedoms), comparisons)
        ends = apart[0] + np.array([0, -half, half])
    ratio: Floats = np.exp(ends)
    return ratio
