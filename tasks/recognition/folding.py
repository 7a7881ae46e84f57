"""Splits of a large dataset: each classifier is folded back into weights on the features.

Only training images are kept. Test images are encoded once, scored for every split, and dropped, so
the cost grows with the size of the dataset and never with its square.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from patchyard.methods.recognition.classifiers import fit_classifier, inner_products
from patchyard.methods.recognition.folding import fold, score
from patchyard.storage.cache import Array, CachedArray, Entry, Summary, slices
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, GIGAFLOP, Stage, Unit, per_unit
from patchyard.tasks.recognition.design import Predictions, Splits
from patchyard.tasks.representations.encoding import Encoder, Encoding, column_blocks, keep_features

_HELD = 1 << 26  # features of one split that are kept in memory; more are read twice


@dataclass(frozen=True)
class Weights:
    array: CachedArray
    """float32 (split, model, class, feature + 1), with the bias last."""
    stage: Stage
    """Its summaries hold `components` (split, model)."""
    models: Sequence[tuple[str, int]]
    """The classifier and shots of each model."""


def fit_seconds(classifier: str, vectors: int) -> float:
    """The rough cost of one fit."""
    if classifier == "ridge":
        return 3e-4 + 2e-8 * vectors**2 + 1e-11 * vectors**3
    return 2e-3 + 1.5e-7 * vectors**2 + 1.5e-10 * vectors**3


def view_rows(images: Array, views: int) -> Array:
    """The rows of kept features that hold every view of these images."""
    rows: Array = images[:, None] * views + np.arange(views)
    return rows.ravel()


def plan_weights(
    planner: Planner,
    encoding: Encoding,
    targets: Array,
    train: Mapping[int, Array],
    classifiers: Sequence[str],
) -> Weights:
    """Fit every classifier on the rows `train[shots][split]`, whose classes are in `targets`."""
    used = np.unique(np.concatenate([rows.ravel() for rows in train.values()]))
    features = keep_features(planner, encoding, used, encoding.views)
    models, count = list(product(classifiers, train)), int(targets.max()) + 1
    splits = len(train[models[0][1]])
    vectors = encoding.views * len(np.unique(np.concatenate([rows[0] for rows in train.values()])))
    outputs = len(models) * count
    seconds = sum(
        fit_seconds(name, train[shots].shape[1] * encoding.views) for name, shots in models
    )
    seconds += vectors * encoding.width * ((vectors + 2 * outputs) * GIGAFLOP + 8 * GIGABYTE) / 1e9
    size = per_unit(seconds, 4 * outputs * encoding.width)
    identity = models, list(train.values()), targets[used], size
    stage = planner.stage("weights", 1, [features.stage], *identity)
    array = stage.entry.array("weights", (splits, len(models), count, encoding.width + 1), size)
    memory = 48 * vectors**2 + 12 * size * outputs * encoding.width + 6 * _HELD
    units = []
    for part in array.chunks:
        rows = [train[shots][part] for _, shots in models]
        fits = [
            (name, np.searchsorted(used, each), targets[each])
            for (name, _), each in zip(models, rows, strict=True)
        ]
        run = partial(_fold, features.array, encoding.views, fits, array, part)
        units.append(Unit(run, seconds * (part.stop - part.start), memory))
    return Weights(array, stage.doing("fit classifiers", units, [array]), models)


def scoring_units(
    encoding: Encoding, weights: Weights, images: int, run: Callable[..., Summary | None]
) -> tuple[int, list[Unit]]:
    """The images to a unit, and units that call `run(encoder, weights, rows)` on each run."""
    splits, models, count, width = weights.array.shape
    seconds = encoding.seconds + splits * models * count * width * GIGAFLOP / 1e9
    reading = GIGABYTE * weights.array.nbytes / 1e9
    # Each unit reads all the weights, so it takes enough images to make that a small part.
    size = per_unit(seconds, width + splits * models, most=8192, aim=max(1.0, 8 * reading))
    size, chunk = min(size, images), weights.array.rows * models * count
    memory = 8 * size * (width + splits * models + chunk) + 12 * chunk * width
    return size, [
        Unit(
            partial(run, encoding.encode, weights.array, rows),
            reading + seconds * (rows.stop - rows.start),
            memory,
        )
        for rows in slices(images, size)
    ]


def fit_by_folding(
    planner: Planner, fitted: Encoding, tested: Encoding, design: Splits, classifiers: Sequence[str]
) -> Predictions:
    weights = plan_weights(planner, fitted, design.targets, design.train, classifiers)
    size, units = scoring_units(tested, weights, len(design.truth), _test)
    stage = planner.stage("tests", 1, [weights.stage, tested.stage], size)
    kept = 4 * design.splits * len(weights.models) * len(design.truth)
    stage = stage.doing("classify test images", units, (), kept)
    read = {
        model: partial(_read, stage.entry, len(units), weights.array, index)
        for index, model in enumerate(weights.models)
    }
    return Predictions([stage, weights.stage], read)


def _fold(
    features: CachedArray,
    views: int,
    fits: Sequence[tuple[str, Array, Array]],
    array: CachedArray,
    splits: slice,
) -> Summary:
    weights = np.empty((splits.stop - splits.start, *array.shape[1:]), np.float32)
    components = np.empty(weights.shape[:2], np.int32)
    for split, folded in enumerate(weights):
        images = np.unique(np.concatenate([rows[split] for _, rows, _ in fits]))
        vectors = view_rows(images, views)
        gram = np.zeros((len(vectors), len(vectors)))
        fits_in_memory = len(vectors) * features.shape[1] <= _HELD
        held = list(column_blocks(features, vectors)) if fits_in_memory else None
        for block in held or column_blocks(features, vectors):
            gram += inner_products(block, block)
        duals = np.zeros((*folded.shape[:2], len(vectors)))
        for model, (name, rows, targets) in enumerate(fits):
            own = view_rows(np.searchsorted(images, rows[split]), views)
            classes = targets[split].repeat(views)
            fitted = fit_classifier(name, gram[np.ix_(own, own)], classes, folded.shape[1], views)
            duals[model][:, own], folded[model, :, -1] = fitted.dual.T, fitted.bias
            components[split, model] = fitted.components
        start = 0
        for block in held or column_blocks(features, vectors):
            folded[..., start : start + block.shape[1]] = fold(duals, block)
            start += block.shape[1]
    array.write(splits.start, weights)
    return {"components": components}


def _test(encode: Encoder, weights: CachedArray, rows: slice) -> Summary:
    features = encode(np.arange(rows.start, rows.stop), 1)[0][:, 0]
    predicted = np.empty((len(features), *weights.shape[:2]), np.int32)
    for splits in weights.chunks:
        predicted[:, splits] = score(features, weights.read(splits)).argmax(axis=-1)
    return {f"model-{model}": each for model, each in enumerate(predicted.T)}


def _read(tests: Entry, units: int, weights: CachedArray, model: int) -> tuple[Array, Array]:
    name = f"model-{model}"
    predictions = [tests.summary(unit, name)[name] for unit in range(units)]
    components = [weights.entry.summary(unit)["components"] for unit in range(len(weights.chunks))]
    return np.concatenate(predictions, axis=1), np.concatenate(components)[:, model]
