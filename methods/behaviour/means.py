"""From trials to tables of means, in which a cell with nothing to average is NaN."""

import math

import numpy as np

from patchyard.methods.arrays import Array, Floats, Integers


def ratio(numerator: Array, denominator: Array) -> Floats:
    """The quotient, and NaN where the denominator is not above 0."""
    quotient: Floats = numerator / np.where(denominator > 0, denominator, np.nan)
    return quotient


def mean(values: Array, axis: int = 0) -> Floats:
    """The mean of the values that are not NaN."""
    return ratio(np.nansum(values, axis), np.sum(~np.isnan(values), axis))


def standard_error(values: Array, axis: int = 0) -> Floats:
    """The standard error of `mean`."""
    n = np.sum(~np.isnan(values), axis)
    squares = np.nansum((values - np.expand_dims(mean(values, axis), axis)) ** 2, axis)
    return np.sqrt(ratio(squares, n * (n - 1)))


def tally(cells: tuple[Array, ...], shape: tuple[int, ...], values: Array | None = None) -> Floats:
    """The number of trials in each cell, or the sum of their values. An index of -1 is no cell."""
    kept = np.all([index >= 0 for index in cells], axis=0)
    flat = np.ravel_multi_index([index[kept].astype(np.intp) for index in cells], shape)
    sums = np.bincount(flat, None if values is None else values[kept], math.prod(shape))
    return sums.reshape(shape).astype(np.float64)


def cell_means(cells: tuple[Array, ...], shape: tuple[int, ...], values: Array) -> Floats:
    """The mean value of the trials in each cell, such as each subject and stimulus."""
    known = ~np.isnan(values)
    return ratio(tally(cells, shape, np.where(known, values, 0)), tally(cells, shape, known))


def binned(values: Floats, most: int) -> tuple[Integers, Floats]:
    """Each value's bin, or -1, and `most` bins' means. Many distinct values go into quantiles."""
    known = ~np.isnan(values)
    edges = np.unique(values[known])
    if len(edges) > most:
        edges = np.unique(np.quantile(values[known], np.arange(1, most + 1) / most, method="lower"))
    which = np.where(known, np.searchsorted(edges, values), -1)
    return which, cell_means((which,), (most,), values)
