"""Spearman's r with tied ranks (section 4.2), and Pearson's, for many rows at once."""

import numpy as np
from scipy.special import ndtr

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.behaviour.means import ratio

FEWEST = 3  # two points always correlate perfectly


def _ranks(values: Floats, times: Floats | None = None) -> Floats:
    """Tied ranks less their mean along the last axis, and 0 for NaN.

    Each place counts `times` times, which is how a resample needs no sorting of its own.
    """
    # Means of the same numbers in another order differ in their last bits, yet are ties.
    order = np.argsort(values, axis=-1)
    ordered, place = np.take_along_axis(values, order, axis=-1), np.arange(values.shape[-1])
    known = ~np.isnan(ordered)
    scale = np.max(np.abs(ordered), axis=-1, keepdims=True, where=known, initial=0)
    apart = ~(np.diff(ordered, axis=-1, prepend=np.nan, append=np.nan) <= 1e-12 * scale)
    first = np.maximum.accumulate(np.where(apart[..., :-1], place, 0), axis=-1)
    last = np.minimum.accumulate(np.where(apart[..., 1:], place, len(place))[..., ::-1], axis=-1)
    last = last[..., ::-1]
    if times is None:
        centred = (first + last + 1 - known.sum(axis=-1, keepdims=True)) / 2
    else:
        counts = known * np.take_along_axis(times[(None,) * (order.ndim - times.ndim)], order, -1)
        up_to = np.cumsum(counts, axis=-1)
        below, through = (
            np.take_along_axis(up_to - counts, first, -1),
            np.take_along_axis(up_to, last, -1),
        )
        centred = (below + through - up_to[..., -1:]) / 2
    ranks = np.empty(centred.shape)
    np.put_along_axis(ranks, order, centred * known, axis=-1)
    return ranks


def tied_ranks(values: Floats) -> Floats:
    """Ranks (n,) from 1, of which ties share their mean. scipy.stats is slow to import."""
    return _ranks(values.astype(float)) + (len(values) + 1) / 2


def _cosine(x: Floats, y: Floats, known: Array, times: Floats | None) -> Floats:
    if times is not None:
        x, y, known = x * np.sqrt(times), y * np.sqrt(times), known * times
    xy, xx, yy = (np.einsum("...i,...i->...", a, b) for a, b in ((x, y), (x, x), (y, y)))
    return np.where(known.sum(axis=-1) >= FEWEST, ratio(xy, np.sqrt(xx * yy)), np.nan)


def _unless_ones(times: Floats | None) -> Floats | None:
    return None if times is None or (len(times) == 1 and np.all(times == 1)) else times


def spearman(x: Floats, y: Floats, times: Floats | None = None) -> Floats:
    """r along the last axis, over the places where both are known. NaN if either is constant.

    `times` (rows, n) is how often each place counts.
    """
    missing, times = np.isnan(x) | np.isnan(y), _unless_ones(times)
    x, y = (_ranks(np.where(missing, np.nan, values), times) for values in (x, y))
    return _cosine(x, y, ~missing, times)


def pearson(x: Floats, y: Floats, times: Floats | None = None) -> Floats:
    """As `spearman`, of the values themselves."""
    known = ~(np.isnan(x) | np.isnan(y))
    counts = known if times is None else known * times

    def centred(values: Floats) -> Floats:
        values = np.where(known, values, 0)
        total = np.sum(values * counts, axis=-1, keepdims=True)
        deviations = values - ratio(total, counts.sum(axis=-1, keepdims=True))
        rounding = 1e-12 * np.abs(values).max(axis=-1, keepdims=True)
        return np.where(known & (np.abs(deviations) > rounding), deviations, 0)

    return _cosine(centred(x), centred(y), known, times)


def spearman_table(xs: Floats, ys: Floats, times: Floats | None = None) -> Floats:
    """`spearman` of each of (a, rows, n) with each of (b, rows, n), as (a, b, rows).

    Any of the three may have a single row. A row is ranked once, and again only for a partner that
    lacks other places than it does.
    """
    lacks_x, lacks_y, times = np.isnan(xs), np.isnan(ys), _unless_ones(times)
    table = _cosine(_ranks(xs, times)[:, None], _ranks(ys, times), ~lacks_y, times)
    for a, b in np.argwhere(np.any(lacks_x[:, None] != lacks_y, axis=(-2, -1))):
        table[a, b] = spearman(xs[a], ys[b], times)
    return table


def independent(known: Array, groups: Array) -> Array:
    """(...): the number of groups that have one of the stimuli `known` (..., stimuli)."""
    order = np.argsort(groups, kind="stable")
    starts = np.unique(groups[order], return_index=True)[1]
    count: Array = np.logical_or.reduceat(known[..., order], starts, axis=-1).sum(axis=-1)
    return count


def significance(r: Floats, n: Array) -> tuple[Floats, Floats]:
    """z = r√(N - 1), and the two-sided P = 2Φ(-|z|). The paper's P = Φ(z) is one-sided."""
    z = r * np.sqrt(np.maximum(n - 1, 0))
    return z, 2 * ndtr(-np.abs(z))
