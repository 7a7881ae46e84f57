"""Views of a training image, which teach a classifier what to ignore."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from patchyard.methods.arrays import Array, Floats

ROTATION = np.radians(10)
SHEAR = 0.15  # pixels across for each row
ZOOM = 1.08
# Each warp turns, slants and zooms at once. The three signs are orthogonal across the four, so a
# linear classifier can discount each change on its own.
_WARPS = [
    (turn * ROTATION, slant * SHEAR, ZOOM ** (turn * slant))
    for turn, slant in ((1, 1), (-1, 1), (1, -1), (-1, -1))
]


def training_views(image: Floats) -> Iterator[Floats]:
    """The image, four warps of it, and last its left-right mirror image."""
    yield image
    for each in _WARPS:
        yield warp(image, *each)
    yield image[:, ::-1]


def landmark_views(points: Array) -> Iterator[Array]:
    """Where those views show a face's points, which are x + iy from the centre of the image."""
    from scipy.optimize import linear_sum_assignment

    yield points
    for each in _WARPS:
        down, across = np.linalg.solve(_source(*each), [points.imag, points.real])
        yield across + 1j * down
    # A mirror makes the left eye the right one, so each point takes its counterpart's place.
    mirrored = -points.conj()
    yield mirrored[linear_sum_assignment(np.abs(points[:, None] - mirrored) ** 2)[1]]


def warp(image: Floats, radians: float, shear: float, zoom: float) -> Floats:
    """Turn an image anticlockwise, slant it and shrink it about its centre, repeating its edges."""
    if image.ndim == 3:
        channels = np.moveaxis(image, 2, 0)
        return np.stack([warp(each, radians, shear, zoom) for each in channels], axis=2)
    # Interpolating a constant image would leave rounding noise, which whitening then scales up.
    if image.min() == image.max():
        return image
    source, centre = _source(radians, shear, zoom), (np.array(image.shape) - 1) / 2
    warped: Floats = ndimage.affine_transform(
        image, source, centre - source @ centre, mode="nearest"
    )
    return warped


def _source(radians: float, shear: float, zoom: float) -> Floats:
    """From a (row, column) of the warped image to that of the original, both from the centre."""
    cos, sin = np.cos(radians), np.sin(radians)
    matrix: Floats = np.array([[cos, sin], [-sin, cos]]) @ [[1, 0], [shear, 1]] * zoom
    return matrix


def with_views(images: Floats, landmarks: Array | None = None) -> list[Array]:
    """Every view of each image in turn, and then of its landmarks, if they are given."""
    seen = [np.array([view for image in images for view in training_views(image)])]
    if landmarks is not None:
        seen.append(np.array([view for face in landmarks for view in landmark_views(face)]))
    return seen
