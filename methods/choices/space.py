"""Any representation as a few hundred coordinates, in which a linear readout is a smooth one.

The kernel is exp(-‖x - y‖²/2m), where m is the mean of ‖x - y‖² over pairs of landmarks. An image's
coordinates are its kernels with the landmarks, whitened (Nyström's method). That is exact if every
stimulus is a landmark and no component is dropped. No label or answer enters.
"""

import numpy as np
from scipy import linalg

from patchyard.methods.arrays import Floats

LANDMARKS = 1024
COMPONENTS = 512


def learn_space(distances: Floats) -> tuple[float, Floats]:
    """The kernel's scale, and the whitening (landmark, component), from squared distances."""
    scale = 2 * float(distances.mean()) or 1.0
    values, vectors = linalg.eigh(np.exp(-distances / scale), driver="evd", check_finite=False)
    values, vectors = values[::-1][:COMPONENTS], vectors[:, ::-1][:, :COMPONENTS]
    return scale, vectors / np.sqrt(np.where(values > 1e-9 * values[0], values, np.inf))


def coordinates(distances: Floats, scale: float, whitening: Floats) -> Floats:
    """(image, component) from squared distances (image, landmark)."""
    whitened: Floats = np.exp(-distances / scale) @ whitening
    return whitened


def squared_distances(left: Floats, right: Floats) -> Floats:
    """(left, right). Those over runs of columns add up to those over all columns."""
    centre = right.mean(axis=0, dtype=np.float64)
    x, y = left - centre, right - centre
    distances: Floats = np.square(x).sum(axis=1)[:, None] + np.square(y).sum(axis=1) - 2 * x @ y.T
    return distances
