"""Splits of a small dataset: one Gram matrix serves every fit and every test."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from patchyard.analyses.recognition.design import Predictions, fit_seconds, outcome_of, view_rows
from patchyard.analyses.recognition.splits import Splits
from patchyard.methods.recognition.classifiers import fit_classifier
from patchyard.methods.recognition.errors import Outcome, decide
from patchyard.storage.cache import Array, CachedArray, Summary, slices
from patchyard.tasks.features.encoding import Encoding, keep_features
from patchyard.tasks.features.gram import load_gram, plan_gram
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Unit, per_unit

MAX_VECTORS = 4096  # beyond this, the square of the dataset costs more than folding


def fit_from_gram(
    planner: Planner, encoding: Encoding, splits: Splits, classifiers: Sequence[str]
) -> Predictions:
    rows, views = np.arange(len(splits.targets)), encoding.views
    groups = splits.clusters
    gram = plan_gram(planner, keep_features(planner, encoding, rows, views))
    found: Predictions = {}
    for classifier in classifiers:
        for shots, train in splits.train.items():
            seconds = fit_seconds(classifier, train.shape[1] * views)
            size = per_unit(seconds, 5 * len(rows), aim=2.0)
            identity = classifier, train, splits.targets, groups, size
            stage = planner.stage("fits", 1, [gram.stage], *identity)
            fit = partial(_fit, gram.array, views, classifier, splits.targets, groups)
            units = [
                Unit(partial(fit, train[part]), seconds * len(train[part]), 8 * gram.array.nbytes)
                for part in slices(len(train), size)
            ]
            stage = stage.doing("fit classifiers", units, (), 5 * len(train) * len(rows))
            found[classifier, shots] = outcome_of(stage)
    return found


def _fit(
    array: CachedArray, views: int, classifier: str, targets: Array, groups: Array, train: Array
) -> Summary:
    gram, count, found = load_gram(array), int(targets.max()) + 1, []
    for rows in train:
        vectors = view_rows(rows, views)
        products, images = gram[vectors], rows.repeat(views)
        within = products[:, vectors]
        fitted = fit_classifier(classifier, within, targets[images], count, views, groups[images])
        decided = decide(fitted.scores(products[:, ::views].T), targets)
        found.append((*decided, fitted.components, fitted.penalty))
    return Outcome(*map(np.array, zip(*found, strict=True)))._asdict()
