"""A network's layers, and how a layer's map becomes a vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np

from patchyard.methods.arrays import Array, Floats

LAST, LOGITS = "last", "logits"


@dataclass(frozen=True)
class Layer:
    name: str
    shape: tuple[int, ...]
    """Of its output for one image."""
    main: bool
    """It is a stage or a block, not a part of one."""
    operations: float = 0
    """Floating-point operations of its own, for one image."""

    def width(self, grid: int = 1) -> int:
        """The number of features that it gives."""
        return int(reduce(self.name, np.zeros((1, *self.shape), np.float32), grid).shape[1])


def depths(layers: Sequence[Layer]) -> dict[str, float]:
    """Each layer's place, from 0 at the first main layer to 1 at `last`, with the main ones evenly
    spaced. Those that come before the first are at 0, and those after `last` at 1."""
    names = [layer.name for layer in layers]
    main = [index for index, layer in enumerate(layers[: names.index(LAST) + 1]) if layer.main]
    places = np.interp(range(len(layers)), main, np.linspace(1, 0, len(main))[::-1])
    return dict(zip(names, places.tolist(), strict=True))


def reduce(layer: str, values: Array, grid: int) -> Floats:
    """A layer's output as float32 (image, feature), which shares no memory with it.

    A map is averaged over each cell of a `grid` × `grid` division. Tokens are a square map, after
    any extra ones; the first of those, the class token, goes in front. It alone is `last`.
    """
    if values.ndim == 3:
        count, tokens, width = values.shape
        side = isqrt(tokens)
        extra = tokens - side * side
        if extra and layer == LAST:
            return np.array(values[:, 0], np.float32)
        patches = values[:, extra:].reshape(count, side, side, width)
        cells = _cell_means(np.moveaxis(patches, 3, 1), grid)
        return np.hstack([values[:, 0], cells], dtype=np.float32) if extra else cells
    if values.ndim == 4:
        channels_last = values.shape[1] == values.shape[2] != values.shape[3]
        return _cell_means(np.moveaxis(values, 3, 1) if channels_last else values, grid)
    return np.array(values, np.float32).reshape(len(values), -1)


def _cell_means(maps: Array, grid: int) -> Floats:
    """(image, channel, height, width) to (image, channel × cell), with adaptive pooling's cells."""

    def spans(side: int) -> list[slice]:
        cells = min(grid, side)
        return [slice(i * side // cells, -(-(i + 1) * side // cells)) for i in range(cells)]

    means = [
        maps[:, :, rows, columns].mean(axis=(2, 3), dtype=np.float32)
        for rows in spans(maps.shape[2])
        for columns in spans(maps.shape[3])
    ]
    return np.stack(means, axis=2).reshape(len(maps), -1)


def class_log_probabilities(outputs: Floats, members: Array) -> Floats:
    """ln P(class), from a classifier's logits or probabilities, (image, output).

    `members` is boolean (class, output). A class gets the mean probability of its outputs, so that
    one with many is not favoured (Geirhos et al. 2020), and the classes are scaled to sum to 1.
    """
    from scipy.special import log_softmax, logsumexp

    logits = outputs.astype(np.float64)
    normalised = (logits >= 0).all(axis=1) & np.isclose(logits.sum(axis=1), 1, atol=1e-4)
    logits[normalised] = np.log(logits[normalised].clip(1e-38))
    means = [logsumexp(logits[:, row], axis=1) - np.log(row.sum()) for row in members]
    return np.asarray(log_softmax(np.column_stack(means), axis=1), np.float32)
