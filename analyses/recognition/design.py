"""What every way of fitting shares: classes, comparable features, and outcomes."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from patchyard.methods.recognition.errors import Outcome
from patchyard.storage.cache import Array, Entry
from patchyard.storage.files.listing import natural
from patchyard.studies.errors import InputError
from patchyard.studies.features import Precomputed
from patchyard.tasks.features.encoding import Encoding
from patchyard.tasks.features.plan import plan_encoding
from patchyard.tasks.images.decoding import Images
from patchyard.tasks.planning.later import Later, later
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage

Predictions = dict[tuple[str, int], Later[Outcome]]
"""One representation's, by classifier and shots."""


def over_conditions(each: Sequence[Predictions]) -> Predictions:
    """The same fits, whose predictions get a first axis of these conditions."""
    return {model: later(_stacked, [own[model] for own in each]) for model in each[0]}


def _stacked(outcomes: Sequence[Outcome]) -> Outcome:
    predicted, missed, *_ = zip(*outcomes, strict=True)
    return outcomes[0]._replace(predicted=np.array(predicted), missed=np.array(missed))


def outcome_of(stage: Stage, prefix: str = "") -> Later[Outcome]:
    """Of a stage whose units each took some splits."""
    return Later(partial(_joined, stage.entry, len(stage.units), prefix), [stage], prefix)


def _joined(entry: Entry, units: int, prefix: str) -> Outcome:
    keys = [prefix + name for name in Outcome._fields]
    parts = [entry.summary(unit, *keys) for unit in range(units)]
    return Outcome(*(np.concatenate([part[key] for part in parts]) for key in keys))


def fit_seconds(classifier: str, vectors: int, stacked: bool = False) -> float:
    """The rough cost of one fit."""
    if classifier == "softmax":
        return 2e-3 + 1.5e-7 * vectors**2 + 1.5e-10 * vectors**3
    if classifier == "ridge-cv":
        return 1e-4 + 2e-7 * vectors**2 + 2e-10 * vectors**3
    return (2e-5 if stacked else 3e-4) + 2e-8 * vectors**2 + 1e-11 * vectors**3


def view_rows(images: Array, views: int) -> Array:
    """The rows of kept features that hold every view of these images (..., image)."""
    rows: Array = images[..., None] * views + np.arange(views)
    return rows.reshape(*images.shape[:-1], -1)


def class_indices(images: Images, place: str) -> tuple[list[str], Array]:
    """The classes of a dataset that is trained on, and each image's index among them."""
    classes = sorted(set(_labels(images, place)), key=natural)
    if len(classes) < 2:
        raise InputError(
            f'{place}: every image of datasets.{images.name} has the label "{classes[0]}". '
            "Give images of two classes or more."
        )
    return classes, indices_among(images, classes, place)


def matched_encodings(
    planner: Planner, features: str, train: Images, test: Images, place: str
) -> tuple[Encoding, Encoding]:
    """One representation of two datasets, refused unless their vectors can be compared."""
    fitted = plan_encoding(planner, train.name, features)
    tested = plan_encoding(planner, test.name, features, like=train.name)
    if isinstance(settings := planner.study.representations[features], Precomputed):
        if train.name != test.name and not isinstance(settings.path, dict):
            raise InputError(
                f"{place}: features.{features} has one array for two datasets. Give each its own: "
                f"path = {{ {train.name} = ..., {test.name} = ... }}."
            )
        if fitted.width == tested.width:
            return fitted, tested
        raise InputError(
            f"{place}: features.{features} has {fitted.width} columns for datasets.{train.name} "
            f"but {tested.width} for datasets.{test.name}. Give arrays of one width."
        )
    if train.shape != test.shape:
        sizes = [
            f"datasets.{each.name} is {each.shape[0]}×{each.shape[1]}" for each in (train, test)
        ]
        raise InputError(f'{place}: {" but ".join(sizes)}. Give both the same "size".')
    return fitted, tested


def _labels(images: Images, place: str) -> Sequence[str]:
    if images.collection.labels is None:
        raise InputError(
            f"{place}: datasets.{images.name} has no labels. Put its images in a folder for each "
            'class, or set its "labels".'
        )
    return images.collection.labels


def indices_among(images: Images, classes: Sequence[str], place: str) -> Array:
    index, labels = {label: i for i, label in enumerate(classes)}, _labels(images, place)
    if unknown := sorted(set(labels) - index.keys()):
        raise InputError(
            f'{place}: datasets.{images.name} has the label "{unknown[0]}", which no training '
            "image has. Remove those images, or give both datasets the same labels."
        )
    return np.array([index[label] for label in labels], np.int32)
