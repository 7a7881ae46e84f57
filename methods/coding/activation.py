"""The activation G, which makes the magnitudes of the scenes' codes Gaussian (equations 2 and 5).

F(|s|) = P(1/θ, (|s|/τ)^θ), with P the regularised incomplete gamma function, and G = Φ⁻¹(F) with F
clipped to [0.01, 0.99]. Histograms have 16 bins to the octave, so that a magnitude's bin is read
off the bits of its float32.
"""

import numpy as np
import scipy
from scipy import special

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.compiled import kernel

LIMIT = float(special.ndtri(0.99))
_SHIFT = 19  # of a float32's 23 fraction bits, the first four choose the bin
_LOWEST, _HIGHEST = (int(np.float32(2.0**power).view(np.int32)) for power in (-20, 10))
EDGES = np.arange(_LOWEST, _HIGHEST + 1, 1 << _SHIFT, dtype=np.int32).view(np.float32).astype(float)
_FITTED = EDGES[1:] <= 15  # the paper's range
_DEGREE = 10
_FRACTIONS = np.sin(np.linspace(0, np.pi / 2, 7)) ** 2
_LOG2 = np.polyfit(_FRACTIONS, np.log2(1 + _FRACTIONS), 6).astype(np.float32)  # of 1 + x, to 5e-6


@kernel
def _count(bits: Array, counts: Integers) -> None:
    for row in range(bits.shape[0]):
        for atom in range(bits.shape[1]):
            offset = min(max(bits[row, atom] & 0x7FFFFFFF, _LOWEST), _HIGHEST - 1) - _LOWEST
            counts[np.uint64(offset >> _SHIFT), atom] += 1


def magnitude_histogram(codes: Floats) -> Integers:
    """Counts (bin, atom) of the magnitudes of float32 codes (n, atoms), between EDGES."""
    counts = np.zeros((len(EDGES) - 1, codes.shape[1]), np.int32)
    _count(codes.view(np.int32), counts)
    return counts.astype(np.int64)


def magnitude_cdf(magnitude: Floats, theta: Floats | float, tau: Floats | float) -> Floats:
    """F of equation 5."""
    cdf: Floats = special.gammainc(1 / theta, (magnitude / tau) ** theta)
    return cdf


def magnitude_quantile(share: float, theta: Floats, tau: Floats) -> Floats:
    """The inverse of F."""
    magnitude: Floats = tau * special.gammaincinv(1 / theta, share) ** (1 / theta)
    return magnitude


def fit_activation(counts: Integers) -> tuple[Floats, Floats]:
    """θ and τ of each atom: least squares to its empirical cdf, evenly over |s| from 0 to 15."""
    magnitudes, weights = EDGES[1:][_FITTED], np.sqrt(np.diff(EDGES)[_FITTED])
    cdfs = counts.cumsum(axis=0) / counts.sum(axis=0)

    def residuals(logs: Floats, cdf: Floats) -> Floats:
        return np.asarray(weights * (magnitude_cdf(magnitudes, *np.exp(logs)) - cdf))

    logs = [
        scipy.optimize.least_squares(
            residuals,
            [0, np.log(EDGES[1 + np.searchsorted(cdf, 0.5)])],
            args=(cdf[_FITTED],),
            bounds=([-3, -60], [3, 10]),
        ).x
        for cdf in cdfs.T
    ]
    theta, tau = np.exp(logs).T
    return theta, tau


def activation_table(theta: Floats, tau: Floats) -> Floats:
    """G of each atom as a polynomial in t, where t = a·log₂|s| + b runs from -1 to 1 between the
    clips. The rows of (row, atom) are a, b and the coefficients, highest first.

    A polynomial vectorises; looking up values in a table took a sixth as long as inference.
    """
    low, high = (np.log2(magnitude_quantile(share, theta, tau)) for share in (0.01, 0.99))
    nodes = np.cos(np.linspace(0, np.pi, _DEGREE + 1))
    magnitudes = 2 ** (low + (high - low) * (nodes[:, None] + 1) / 2)
    coefficients = np.polyfit(nodes, special.ndtri(magnitude_cdf(magnitudes, theta, tau)), _DEGREE)
    return np.vstack(
        [2 / (high - low), (high + low) / (low - high), coefficients], dtype=np.float32
    )


@kernel
def _evaluate(bits: Array, table: Floats, values: Floats) -> None:
    one = np.float32(1)
    for row in range(bits.shape[0]):
        for atom in range(bits.shape[1]):
            fraction = np.float32(np.int32(bits[row, atom] & 0x7FFFFF)) * np.float32(2.0**-23)
            log = np.float32(0)
            for coefficient in _LOG2:
                log = log * fraction + coefficient
            log += np.float32(np.int32((bits[row, atom] >> 23 & 0xFF) - 127))
            t = min(max(log * table[0, atom] + table[1, atom], -one), one)
            value = np.float32(0)
            for power in range(_DEGREE + 1):
                value = value * t + table[2 + power, atom]
            values[row, atom] = value


def activate(codes: Floats, table: Floats) -> Floats:
    """G of float32 codes (n, atoms), within 1e-3 where θ ≤ 5. Sparse codes have θ ≤ 2."""
    values = np.empty_like(codes)
    _evaluate(codes.view(np.int32), table, values)
    return values
