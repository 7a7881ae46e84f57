"""Principal components of features of any width, from their products with some landmark images.

If every image is a landmark, or the landmarks span the features, these are the exact components.
No label or answer enters.
"""

import numpy as np
from scipy import linalg

from patchyard.methods.arrays import Array, Floats

LANDMARKS = 2048
COMPONENTS = 1024
CLASSES = 512  # the most that get a column of their own
_FLAT = 1e-10  # an eigenvalue below this share of the largest is rounding


def centred_products(left: Floats, landmarks: Floats) -> Floats:
    """(left, landmark), about the landmarks' mean. Those over runs of columns add up."""
    centre = landmarks.mean(axis=0, dtype=np.float64)
    products: Floats = (left - centre) @ (landmarks - centre).T
    return products


def principal_axes(products: Floats) -> Floats:
    """(landmark, component): each unit axis as a sum of the centred landmarks, the longest first.

    An image's coordinates are its products times these. Equal images get one axis of zeros.
    """
    values, vectors = linalg.eigh(products, driver="evd", check_finite=False)
    values, vectors = values[::-1][:COMPONENTS], vectors[:, ::-1][:, :COMPONENTS]
    if not values[0] > 0:
        return np.zeros((len(products), 1))
    kept = values > _FLAT * values[0]
    axes: Floats = vectors[:, kept] / np.sqrt(values[kept])
    return axes


def on_features(landmarks: Floats, axes: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """Slopes (component, t) as weights (feature, t), and what those give the landmarks' mean."""
    centre = landmarks.mean(axis=0, dtype=np.float64)
    weights = (landmarks - centre).T @ (axes @ slopes)
    return weights, centre @ weights


def colour_and_contrast(images: Floats) -> Floats:
    """(image, statistic): the mean of each channel, and then the standard deviation of each."""
    flat = images.reshape(len(images), images.shape[1] * images.shape[2], -1)
    return np.hstack([flat.mean(1, dtype=np.float64), flat.std(1, dtype=np.float64)])


def standardised(columns: Floats) -> Floats:
    """A column that varies only by rounding is 0."""
    spread = columns.std(axis=0)
    varies = spread > 1e-6 * np.abs(columns).max()
    return np.asarray((columns - columns.mean(axis=0)) / np.where(varies, spread, np.inf))


def class_columns(labels: Array) -> Floats:
    """(image, class): 1 for each image's class, if that is among the largest."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    columns: Floats = np.equal.outer(codes, np.argsort(-sizes, kind="stable")[:CLASSES]) * 1.0
    return columns
