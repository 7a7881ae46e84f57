"""A network's layers, and how a layer's map becomes a vector."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from math import isqrt, prod

import numpy as np

from patchyard.methods.arrays import Array, Floats

LAST, LOGITS, PROJECTION = "last", "logits", "projection"
_EXTRA_TOKENS = 16  # the most class and register tokens


@dataclass(frozen=True)
class Layer:
    name: str
    shape: tuple[int, ...]
    """Of its output for one image."""
    main: bool
    """It is a stage or a block, not a part of one."""
    operations: float = 0
    """Floating-point operations of its own, for one image."""
    channels_last: bool = False
    """A map is (height, width, channel)."""
    patches: tuple[int, int] = (1, 1)
    """The rows and columns of the map that tokens form, after any extra ones."""
    constant: bool = False
    """It is the same for every image."""

    def width(self, grid: int = 1) -> int:
        """The number of features that it gives."""
        return int(self.features(np.zeros((1, *self.shape), np.float32), grid).shape[1])

    def features(self, values: Array, grid: int) -> Floats:
        """Its output as float32 (image, feature), which shares no memory with it.

        A map is averaged over each cell of a `grid` × `grid` division. Tokens are a map, after any
        extra ones; the first of those, the class token, goes in front. It alone is `last`.
        """
        if values.ndim == 3:
            count, tokens, width = values.shape
            extra = tokens - prod(self.patches)
            if extra and self.name == LAST:
                return np.array(values[:, 0], np.float32)
            patches = values[:, extra:].reshape(count, *self.patches, width)
            cells = _cell_means(np.moveaxis(patches, 3, 1), grid)
            return np.hstack([values[:, 0], cells], dtype=np.float32) if extra else cells
        if values.ndim == 4:
            return _cell_means(np.moveaxis(values, 3, 1) if self.channels_last else values, grid)
        return np.array(values, np.float32).reshape(len(values), -1)


def layer_of(
    name: str,
    values: Array,
    main: bool,
    operations: float,
    size: tuple[int, int],
    earlier: Iterable[Layer],
) -> Layer:
    """From its output for different images of this size, with the layout that its shape tells."""
    shape = values.shape[1:]
    constant = len(values) > 1 and np.array_equal(values[0], values[1])
    if len(shape) == 2:
        patches = _patches(shape[0], size, earlier)
        return Layer(name, shape, main, operations, patches=patches, constant=constant)
    channels_last = layouts(shape, size) == [True]
    return Layer(name, shape, main, operations, channels_last, constant=constant)


def layouts(shape: tuple[int, ...], size: tuple[int, int]) -> list[bool]:
    """The values of `channels_last` that give a map the proportions of the image."""
    if len(shape) != 3:
        return []
    sides = {False: shape[1:], True: shape[:2]}
    return [
        channels_last
        for channels_last, (rows, columns) in sides.items()
        if abs(rows * size[1] - columns * size[0]) < max(size)
    ]


def _patches(tokens: int, size: tuple[int, int], earlier: Iterable[Layer]) -> tuple[int, int]:
    """The map from which the tokens were made, or else the largest in the image's proportions."""
    for layer in earlier:
        if layouts(layer.shape, size):
            rows, columns = layer.shape[:2] if layer.channels_last else layer.shape[1:]
            if 0 <= tokens - rows * columns <= _EXTRA_TOKENS:
                return rows, columns
    rows = min(tokens, max(1, isqrt(tokens * size[0] // size[1])))
    return rows, min(tokens // rows, max(1, rows * size[1] // size[0]))


def nearest_name(wanted: str, layers: Collection[Layer]) -> str | None:
    """Of a misspelt or renamed layer. A library that renames its blocks keeps their numbers."""
    numbers = re.findall(r"\d+", wanted)
    alike = [layer for layer in layers if numbers and re.findall(r"\d+", layer.name) == numbers]
    if re.search(r"\d$", wanted):
        alike = [layer for layer in alike if layer.main] or alike
    names = [layer.name for layer in alike or layers]
    return next(iter(get_close_matches(wanted, names, 1, 0.3 if alike else 0.6)), None)


def depths(layers: Sequence[Layer]) -> dict[str, float]:
    """Each layer's place, from 0 at the first main layer to 1 at `last`, with the main ones evenly
    spaced. Those that come before the first are at 0, and those after `last` at 1."""
    names = [layer.name for layer in layers]
    main = [index for index, layer in enumerate(layers[: names.index(LAST) + 1]) if layer.main]
    places = np.interp(range(len(layers)), main, np.linspace(1, 0, len(main))[::-1])
    return dict(zip(names, places.tolist(), strict=True))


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


def zero_shot_log_probabilities(images: Floats, classes: Floats) -> Floats:
    """ln P(class), from projections (image, feature) and `prompts.class_vectors`."""
    from scipy.special import log_softmax

    directions = images / np.linalg.norm(images.astype(np.float64), axis=1, keepdims=True)
    return np.asarray(log_softmax(directions @ classes.T, axis=1), np.float32)
