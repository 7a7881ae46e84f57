"""Answering "none of these", at a known rate for images that do belong to a class."""

import numpy as np

from patchyard.methods.arrays import Booleans, Floats, Integers
from patchyard.methods.recognition.classifiers import calibrate, fit_classifier
from patchyard.methods.seeding import generator

FOLDS = 10
ENOUGH = 500  # held-out images; no further fold is fitted


def deal_folds(classes: Integers, groups: Integers, seed: int) -> tuple[Integers, Booleans]:
    """Each image's fold, and whether it is scored there.

    Groups are dealt out class by class, so that a fold takes as little of a class as it can. An
    image is not scored if its class has no image in another fold, or if earlier folds give enough.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((generator(seed, "rejection").random(len(first)), classes[first]))
    folds, scored = np.argsort(order)[group] % FOLDS, np.zeros(len(classes), bool)
    for fold in range(FOLDS):
        present = np.unique(classes[folds != fold])
        if len(present) > 1 and scored.sum() < ENOUGH:
            scored |= (folds == fold) & np.isin(classes, present)
    return folds, scored


def held_out_scores(
    name: str, gram: Floats, classes: Integers, folds: Integers, scored: Booleans, penalty: float
) -> Floats:
    """The highest score of each scored image, from a classifier fitted to the other folds.

    `gram` has a row for each view of each image. Images that are not scored get NaN.
    """
    views, highest = len(gram) // len(classes), np.full(len(classes), np.nan)
    for fold in np.unique(folds[scored]):
        present, own = np.unique(classes[folds != fold], return_inverse=True)
        held = np.flatnonzero((folds == fold) & scored)
        kept = np.flatnonzero((folds != fold).repeat(views))
        within, across = gram[np.ix_(kept, kept)], gram[np.ix_(held * views, kept)]
        fitted = fit_classifier(name, within, own.repeat(views), len(present), views, None, penalty)
        shares = fitted.centre
        squares = gram.diagonal()[held * views] - 2 * across @ shares + shares @ within @ shares
        highest[held] = calibrate(name, fitted.scores(across), np.sqrt(squares.clip(0))).max(axis=1)
    return highest


def threshold(held_out: Floats, rate: float) -> float:
    """The score below which at most `rate` of new images like the n held-out ones will fall.

    A new score is equally likely to take any of n + 1 ranks, so it is below the k-th lowest with
    probability k / (n + 1). A rate under 1 / (n + 1) therefore rejects nothing.
    """
    ordered = np.sort(held_out[np.isfinite(held_out)])
    rank = min(len(ordered), int(rate * (len(ordered) + 1) + 1e-9))
    return float(ordered[rank - 1]) if rank else -np.inf
