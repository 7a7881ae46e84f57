"""Which images each split or episode trains and tests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from patchyard.methods.recognition.episodes import draw_episodes
from patchyard.methods.recognition.errors import is_uneven
from patchyard.methods.recognition.grouped import TooFewGroupsError, draw_grouped
from patchyard.methods.recognition.splits import draw_splits
from patchyard.storage.builtin import published_splits
from patchyard.storage.cache import Array, fingerprint
from patchyard.storage.results.definitions import AT_LEAST, CONTENT
from patchyard.studies.errors import InputError
from patchyard.studies.recognition import Recognition
from patchyard.tasks.inputs.images import Images, plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.recognition.design import class_indices, group_indices, indices_among
from patchyard.tasks.recognition.given import check_episodes, padded, read_episodes

MAX_STORED = 1 << 28  # indices of training images, or predictions of one classifier and shots
QUERIES = 15


@dataclass(frozen=True)
class Splits:
    classes: Sequence[str]
    targets: Array
    """The class index of each image that splits draw from."""
    truth: Array
    """The class index of each test image."""
    groups: Array | None
    """The group index of each image that splits draw from, if groups stay together."""
    fixed_test: bool
    uneven: bool
    train: Mapping[int, Array] = field(default_factory=dict)
    """For each number of shots, the training rows (split, example). Given episodes pad with -1."""
    test: Mapping[int, Array] = field(default_factory=dict)
    """The same for the test rows of episodes. Other splits test on all that they may."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """The `ways` and `queries` of episodes; of given ones, the median."""
    names: Sequence[str] = ()
    """Of given episodes."""
    definition: Any = "published"

    def __len__(self) -> int:
        return len(next(iter(self.train.values())))


def plan_splits(planner: Planner, place: str, section: Recognition) -> Splits:
    images = plan_images(planner, section.dataset)
    classes, targets = class_indices(images, place)
    if section.test == section.dataset:
        raise InputError(f'{place}: "test" is the training dataset. Remove it to test on the rest.')
    test = plan_images(planner, section.test) if section.test else images
    truth = indices_among(test, classes, place)
    groups = None
    if section.split_by == "group":
        groups = _groups(images, test, place, given=bool(section.episodes))
    splits = Splits(classes, targets, truth, groups, bool(section.test), is_uneven(truth))
    if section.episodes:
        return _given(splits, section, images, test, place)
    assert section.shots
    sizes = _sizes(splits, section, place)
    if section.splits == "published":
        source = planner.study.datasets[section.dataset].images
        train = {shots: np.asarray(published_splits(source, shots)) for shots in section.shots}
        return replace(splits, train=train)
    ways, columns = sizes.get("ways", len(classes)), len(section.shots)
    tested = columns * ways * sizes["queries"] if sizes else len(test)
    if (stored := section.splits * max(tested, columns * ways * section.shots[-1])) > MAX_STORED:
        raise InputError(
            f"{place}: {section.splits:,} splits would store {stored:,} indices at once, past "
            f'the limit of {MAX_STORED:,}. Lower "splits".'
        )
    definition = {"seed": planner.study.seed, AT_LEAST: section.splits, **sizes}
    splits = replace(splits, sizes=sizes, definition=definition, uneven=splits.uneven and not sizes)
    try:
        return _drawn(splits, section.shots, section.splits, planner.study.seed)
    except TooFewGroupsError as error:
        keys = '"shots" or "queries"' if sizes else '"shots"'
        raise InputError(
            f'{place}: with groups set aside for testing, class "{classes[error.args[0]]}" has too '
            f"few images left to train on. Lower {keys}, or add images of other groups."
        ) from None


def _groups(images: Images, test: Images, place: str, given: bool) -> Array:
    for each in (images, test):
        if each.collection.groups is None:
            raise InputError(
                f'{place}.split_by: datasets.{each.name} has no groups. Give its "labels" a '
                '"group": a column of the table, or a part of the pattern.'
            )
    shared = set(images.collection.groups or ()) & set(test.collection.groups or ())
    if shared and test is not images and not given:
        raise InputError(
            f'{place}.split_by: the group "{min(shared)}" is in both datasets.{images.name} and '
            f'datasets.{test.name}. Remove it from one, or set split_by = "image".'
        )
    return group_indices(images)


def _sizes(splits: Splits, section: Recognition, place: str) -> dict[str, int]:
    """The ways and queries of episodes, or nothing for whole splits, if the classes allow them."""
    assert section.shots
    classes, counts, most = splits.classes, np.bincount(splits.targets), section.shots[-1]
    spare = np.bincount(splits.truth, minlength=len(classes)) if section.test else counts - most
    episodic = bool(section.ways or section.queries)
    queries = section.queries or (int(np.clip(spare.min(), 1, QUERIES)) if episodic else 1)
    room = counts.min() if section.test else counts.min() - queries
    if most > room:
        scarce = f'class "{classes[int(counts.argmin())]}" of datasets.{section.dataset}'
        size = "1 image" if counts.min() == 1 else f"{counts.min()} images"
        left = "one" if queries == 1 else f'{queries} ("queries")'
        reason = "" if section.test else f", and {left} must be left to test on"
        remedy = f"Lower shots to {room}, or add images." if room > 0 else "Add images to it."
        raise InputError(
            f"{place}.shots: {most} shots are too many: {scarce} has {size}{reason}. {remedy}"
        )
    if not episodic:
        return {}
    if queries > spare.min():
        scarce = f'class "{classes[int(spare.argmin())]}" of datasets.{section.test}'
        raise InputError(
            f"{place}.queries: {scarce} has {spare.min()} of the {queries} images needed. "
            'Lower "queries", or add images.'
        )
    if (ways := section.ways or len(classes)) > len(classes):
        raise InputError(
            f"{place}.ways: datasets.{section.dataset} has {len(classes)} classes, not {ways}. "
            'Lower "ways".'
        )
    return {"ways": ways, "queries": queries}


def _drawn(splits: Splits, shots: Sequence[int], count: int, seed: int) -> Splits:
    if splits.groups is not None and not splits.fixed_test:
        drawn = draw_grouped(splits.targets, splits.groups, shots, count, seed, **splits.sizes)
        test = {each: drawn[each][1] for each in shots if splits.sizes}
        return replace(splits, train={each: drawn[each][0] for each in shots}, test=test)
    ways, test = splits.sizes.get("ways", len(splits.classes)), {}
    if splits.sizes:
        truth = splits.truth if splits.fixed_test else None
        queries = splits.sizes["queries"]
        rows, tested = draw_episodes(splits.targets, truth, ways, shots[-1], queries, count, seed)
        test = dict.fromkeys(shots, tested)
    else:
        rows = draw_splits(splits.targets, shots[-1], count, seed)
    return replace(splits, train={each: rows[:, : each * ways] for each in shots}, test=test)


def _given(
    splits: Splits, section: Recognition, images: Images, test: Images, place: str
) -> Splits:
    assert section.episodes
    episodes = read_episodes(section.episodes, images, test)
    check_episodes(section.episodes.path, episodes, images, test, splits.groups is not None)
    examples, queries = (list(side) for side in zip(*episodes.values(), strict=True))
    ways = np.array([len(set(splits.targets[rows].tolist())) for rows in examples])
    found = {
        "shots": [len(rows) for rows in examples] / ways,
        "ways": ways,
        "queries": [len(rows) for rows in queries] / ways,
    }
    sizes = {key: max(1, round(np.median(values))) for key, values in found.items()}
    shots = sizes.pop("shots")
    for key, has in {"shots": [shots], **sizes, "splits": len(episodes)}.items():
        if getattr(section, key) not in (has, None, Recognition.model_fields[key].default):
            raise InputError(
                f'{place}.{key}: {section.episodes.path} has {has}. Remove "{key}": the table '
                "decides it."
            )
    if len(episodes) * max(map(len, examples + queries)) > MAX_STORED:
        raise InputError(
            f"{place}: the episodes differ too much in size. Give the large ones apart."
        )
    train, tested = padded(examples), padded(queries)
    return replace(
        splits,
        uneven=any(is_uneven(splits.truth[rows]) for rows in queries),
        train={shots: train},
        test={shots: tested},
        sizes=sizes,
        names=list(episodes),
        definition={CONTENT: fingerprint(list(episodes), train, tested)},
    )
