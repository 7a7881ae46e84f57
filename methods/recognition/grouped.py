"""Splits and episodes in which no group, such as a person, is in both training and test."""

from collections.abc import Sequence

import numpy as np

from patchyard.methods.arrays import Floats, Integers
from patchyard.methods.seeding import generator

_ATTEMPTS = 200
_POOL = 20  # times the images that an episode takes of a class: all that it looks at


class TooFewGroupsError(ValueError):
    """Its argument is a class that the last attempt left with too few training images."""


def draw_grouped(
    classes: Integers,
    groups: Integers,
    shots: Sequence[int],
    count: int,
    seed: int,
    ways: int | None = None,
    queries: int | None = None,
) -> dict[int, tuple[Integers, Integers]]:
    """For each number of shots: training rows (split, example) and test rows (split, query).

    Groups are set aside for testing, in a random order, until each class has `queries` images in
    them. Training images come from the other groups, at random. Without `queries`, half of what a
    class can spare is set aside, and no test rows are given: test on every group not trained on.
    """
    members = np.split(np.argsort(classes, kind="stable"), np.bincount(classes).cumsum()[:-1])
    drawn: dict[int, tuple[Integers, Integers]] = {}
    for each in shots:
        splits = []
        for split in range(count):
            rng = generator(seed, "grouped split", split)
            pools = members
            if queries:
                most = _POOL * (each + queries)
                pools = [members[one] for one in rng.choice(len(members), ways, replace=False)]
                pools = [one if len(one) <= most else rng.choice(one, most, False) for one in pools]
            splits.append(_divide(np.concatenate(pools), classes, groups, each, queries, rng))
        train, test = zip(*splits, strict=True)
        drawn[each] = np.array(train, np.int32), np.array(test, np.int32)
    return drawn


def _divide(
    pool: Integers,
    classes: Integers,
    groups: Integers,
    shots: int,
    queries: int | None,
    rng: np.random.Generator,
) -> tuple[Integers, Integers]:
    present, own, sizes = np.unique(classes[pool], return_inverse=True, return_counts=True)
    distinct, group = np.unique(groups[pool], return_inverse=True)
    for attempt in range(_ATTEMPTS):
        # Where groups are few or large, setting fewer aside may leave enough to train on.
        wanted = queries or np.maximum(1, ((sizes - shots) * 0.5 ** (attempt + 1)).astype(int))
        turn = rng.permutation(len(distinct))[group] + rng.random(len(pool))
        first = _first_of_each(own, turn, wanted)
        free = np.flatnonzero(~np.isin(group, group[first]))
        left = np.bincount(own[free], minlength=len(present))
        if left.min() >= shots:
            train = free[_first_of_each(own[free], rng.random(len(free)), shots)]
            if not queries:
                return pool[train], pool[:0]
            aside = np.setdiff1d(np.arange(len(pool)), free, assume_unique=True)
            test = aside[_first_of_each(own[aside], rng.random(len(aside)), queries)]
            return pool[train], pool[test]
    raise TooFewGroupsError(int(present[left.argmin()]))


def _first_of_each(classes: Integers, keys: Floats, wanted: Integers | int) -> Integers:
    """The places of the `wanted` lowest keys of each class."""
    order, sizes = np.lexsort((keys, classes)), np.bincount(classes)
    rank = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
    first: Integers = order[rank < np.broadcast_to(wanted, sizes.shape).repeat(sizes)]
    return first
