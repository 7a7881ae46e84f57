"""The Gram matrix of kept features."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from patchyard.methods.recognition.classifiers import inner_products
from patchyard.storage.cache import Array, CachedArray
from patchyard.tasks.features.encoding import KeptFeatures, column_blocks
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, GIGAFLOP, Stage, Unit

_ROWS = 512


@dataclass(frozen=True)
class Gram:
    array: CachedArray
    """float64, uncentred. Only the lower triangle is computed; read it with `load_gram`."""
    stage: Stage


def plan_gram(planner: Planner, features: KeptFeatures) -> Gram:
    count, width = features.array.shape
    stage = planner.stage("gram", 1, [features.stage], _ROWS)
    array = stage.entry.array("gram", (count, count), _ROWS, "float64")
    units = [
        Unit(
            partial(_fill, features.array, rows, array),
            rows.stop * width * (2 * array.rows * GIGAFLOP + 4 * GIGABYTE) / 1e9,
            32 * array.rows * count + (1 << 28) + 32 * 1024 * count,
        )
        for rows in array.chunks
    ]
    return Gram(array, stage.doing("multiply features", units, [array]))


@lru_cache(maxsize=1)
def load_gram(array: CachedArray) -> Array:
    """A worker keeps the last that it read, since the fits of one matrix run one after another."""
    gram = array.read()
    for rows in array.chunks:
        gram[: rows.start, rows] = gram[rows, : rows.start].T
    gram.flags.writeable = False
    return gram


def _fill(features: CachedArray, rows: slice, array: CachedArray) -> None:
    products = np.zeros((rows.stop - rows.start, len(array)))
    for block in column_blocks(features, np.arange(rows.stop)):
        own = block[rows]
        products[:, rows] += inner_products(own, own)
        if rows.start:
            products[:, : rows.start] += inner_products(own, block[: rows.start])
    array.write(rows.start, products)
