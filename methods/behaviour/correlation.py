"""Spearman's rank correlation with tied ranks, for many rows at once (section 4.2)."""

import numpy as np
from scipy.special import ndtr

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.behaviour.means import ratio

FEWEST = 3  # two points always correlate perfectly


def _ranks(values: Floats) -> Floats:
    """Tied ranks less their mean along the last axis, and 0 for NaN."""
    # Means of the same numbers in another order differ in their last bits, yet are ties.
    order = np.argsort(values, axis=-1)
    ordered, place = np.take_along_axis(values, order, axis=-1), np.arange(values.shape[-1])
    known = ~np.isnan(ordered)
    scale = np.max(np.abs(ordered), axis=-1, keepdims=True, where=known, initial=0)
    apart = ~(np.diff(ordered, axis=-1, prepend=np.nan, append=np.nan) <= 1e-12 * scale)
    first = np.maximum.accumulate(np.where(apart[..., :-1], place, 0), axis=-1)
    last = np.minimum.accumulate(np.where(apart[..., 1:], place, len(place))[..., ::-1], axis=-1)
    centred = (first + last[..., ::-1] + 1 - known.sum(axis=-1, keepdims=True)) / 2
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, centred * known, axis=-1)
    return ranks


def tied_ranks(values: Floats) -> Floats:
    """Ranks (n,) from 1, of which ties share their mean. scipy.stats is slow to import."""
    return _ranks(values.astype(float)) + (len(values) + 1) / 2


def _cosine(x: Floats, y: Floats, n: Array) -> Floats:
    xy, xx, yy = (np.einsum("...i,...i->...", a, b) for a, b in ((x, y), (x, x), (y, y)))
    return np.where(n >= FEWEST, ratio(xy, np.sqrt(xx * yy)), np.nan)


def spearman(x: Floats, y: Floats) -> Floats:
    """r along the last axis, over the places where both are known. NaN if either is constant."""
    missing = np.isnan(x) | np.isnan(y)
    x, y = (_ranks(np.where(missing, np.nan, values)) for values in (x, y))
    return _cosine(x, y, np.sum(~missing, axis=-1))


def spearman_table(xs: Floats, ys: Floats) -> Floats:
    """`spearman` of each of (a, rows, n) with each of (b, rows, n), as (a, b, rows).

    A row is ranked once, and again only for a partner that lacks other places than it does.
    """
    lacks_x, lacks_y = np.isnan(xs), np.isnan(ys)
    table = _cosine(_ranks(xs)[:, None], _ranks(ys), np.sum(~lacks_y, axis=-1))
    a, b, row = np.nonzero(np.any(lacks_x[:, None] != lacks_y, axis=-1))
    table[a, b, row] = spearman(xs[a, row], ys[b, row])
    return table


def significance(r: Floats, n: Array) -> tuple[Floats, Floats]:
    """z = r√(N - 1), and the two-sided P = 2Φ(-|z|). The paper's P = Φ(z) is one-sided."""
    z = r * np.sqrt(np.maximum(n - 1, 0))
    return z, 2 * ndtr(-np.abs(z))
