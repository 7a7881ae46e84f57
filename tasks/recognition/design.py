"""Which images each split trains and tests on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from patchyard.methods.recognition.splits import draw_splits
from patchyard.storage.builtin import published_splits
from patchyard.storage.cache import Array
from patchyard.storage.listing import natural
from patchyard.studies.errors import InputError
from patchyard.studies.features import Precomputed
from patchyard.studies.recognition import Recognition
from patchyard.tasks.inputs.images import Images, plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage
from patchyard.tasks.representations.encoding import Encoding
from patchyard.tasks.representations.plan import plan_encoding

MAX_STORED = 1 << 28  # indices of training images, or predictions of one classifier and shots


@dataclass(frozen=True)
class Splits:
    classes: Sequence[str]
    targets: Array
    """The class index of each image that splits draw from."""
    truth: Array
    """The class index of each test image."""
    train: Mapping[int, Array]
    """For each number of shots, the training rows (split, example)."""
    fixed_test: bool

    @property
    def splits(self) -> int:
        return len(next(iter(self.train.values())))


@dataclass(frozen=True)
class Predictions:
    """The predictions of one representation, wherever they were computed."""

    needs: Sequence[Stage]
    read: Mapping[tuple[str, int], Callable[[], tuple[Array, Array]]]
    """By classifier and shots: gives predictions (split, test image) and components (split,)."""


def class_indices(images: Images, place: str) -> tuple[list[str], Array]:
    """The classes of a dataset that is trained on, and each image's index among them."""
    classes = sorted(set(_labels(images, place)), key=natural)
    if len(classes) < 2:
        raise InputError(
            f'{place}: every image of datasets.{images.name} has the label "{classes[0]}". '
            "Give images of two classes or more."
        )
    return classes, _indices(images, classes, place)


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


def plan_design(planner: Planner, place: str, section: Recognition) -> Splits:
    images = plan_images(planner, section.dataset)
    classes, targets = class_indices(images, place)
    if section.test == section.dataset:
        raise InputError(f'{place}: "test" is the training dataset. Remove it to test on the rest.')
    test = plan_images(planner, section.test) if section.test else images
    truth = _indices(test, classes, place)

    counts, most = np.bincount(targets), max(section.shots)
    room = counts.min() if section.test else counts.min() - 1
    if most > room:
        scarce = f'class "{classes[counts.argmin()]}" of datasets.{images.name}'
        size = "1 image" if counts.min() == 1 else f"{counts.min()} images"
        reason = "" if section.test else ", and one must be left to test on"
        remedy = f"Lower shots to {room}, or add images." if room else "Add images to it."
        raise InputError(
            f"{place}.shots: {most} shots are too many: {scarce} has {size}{reason}. {remedy}"
        )
    train: dict[int, Array]
    if section.splits == "published":
        source = planner.study.datasets[section.dataset].images
        train = {shots: np.asarray(published_splits(source, shots)) for shots in section.shots}
    else:
        stored = section.splits * max(len(test), most * len(classes) * len(section.shots))
        if stored > MAX_STORED:
            raise InputError(
                f"{place}: {section.splits:,} splits would store {stored:,} indices at once, past "
                f'the limit of {MAX_STORED:,}. Lower "splits".'
            )
        drawn = draw_splits(targets, most, section.splits, planner.study.seed)
        train = {shots: drawn[:, : shots * len(classes)] for shots in section.shots}
    return Splits(classes, targets, truth, train, fixed_test=bool(section.test))


def _labels(images: Images, place: str) -> Sequence[str]:
    if images.collection.labels is None:
        raise InputError(
            f"{place}: datasets.{images.name} has no labels. Put its images in a folder for each "
            'class, or set its "labels".'
        )
    return images.collection.labels


def _indices(images: Images, classes: Sequence[str], place: str) -> Array:
    index, labels = {label: i for i, label in enumerate(classes)}, _labels(images, place)
    if unknown := sorted(set(labels) - index.keys()):
        raise InputError(
            f'{place}: datasets.{images.name} has the label "{unknown[0]}", which no training '
            "image has. Remove those images, or give both datasets the same labels."
        )
    return np.array([index[label] for label in labels], np.int32)
