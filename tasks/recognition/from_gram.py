"""Splits of a small dataset: one Gram matrix serves every fit and every test."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from patchyard.methods.recognition.classifiers import fit_classifier
from patchyard.storage.cache import Array, CachedArray, Entry, Summary, slices
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Unit, per_unit
from patchyard.tasks.recognition.design import Predictions, Splits
from patchyard.tasks.recognition.folding import fit_seconds, view_rows
from patchyard.tasks.representations.encoding import Encoding, keep_features
from patchyard.tasks.representations.gram import load_gram, plan_gram

MAX_VECTORS = 4096  # beyond this, the square of the dataset costs more than folding


def fit_from_gram(
    planner: Planner, encoding: Encoding, design: Splits, classifiers: Sequence[str]
) -> Predictions:
    rows, views, count = np.arange(len(design.targets)), encoding.views, len(design.classes)
    gram = plan_gram(planner, keep_features(planner, encoding, rows, views))
    stages, read = [], {}
    for classifier in classifiers:
        for shots, train in design.train.items():
            seconds = fit_seconds(classifier, train.shape[1] * views)
            size = per_unit(seconds, 4 * len(rows), aim=2.0)
            stage = planner.stage("fits", 1, [gram.stage], classifier, train, design.targets, size)
            fit = partial(_fit, gram.array, views, classifier, design.targets, count)
            units = [
                Unit(partial(fit, train[part]), seconds * len(train[part]), 6 * gram.array.nbytes)
                for part in slices(len(train), size)
            ]
            kept = 4 * len(train) * len(rows)
            stages.append(stage.doing("fit classifiers", units, (), kept))
            read[classifier, shots] = partial(_read, stage.entry, len(units))
    return Predictions(stages, read)


def _fit(
    array: CachedArray, views: int, classifier: str, targets: Array, count: int, train: Array
) -> Summary:
    gram = load_gram(array)
    predictions = np.empty((len(train), len(targets)), np.int32)
    components = np.empty(len(train), np.int32)
    for split, rows in enumerate(train):
        vectors = view_rows(rows, views)
        products = gram[vectors]
        fitted = fit_classifier(
            classifier, products[:, vectors], targets[rows].repeat(views), count, views
        )
        predictions[split] = fitted.scores(products[:, ::views].T).argmax(axis=1)
        components[split] = fitted.components
    return {"predictions": predictions, "components": components}


def _read(entry: Entry, units: int) -> tuple[Array, Array]:
    parts = [entry.summary(unit) for unit in range(units)]
    return (
        np.concatenate([part["predictions"] for part in parts]),
        np.concatenate([part["components"] for part in parts]),
    )
