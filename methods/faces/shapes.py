"""Landmarks: the outline that they enclose, their mean, and the flow that they imply."""

import numpy as np
import scipy

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.faces.frame import AREA, Placement, Points, Shape, ellipse, grid

# The 179- and 189-point templates of Psychomorph and WebMorph also mark ears, hair and neck.
PSYCHOMORPH = (179, 189)
OFF_THE_FACE = [*range(115, 125), *range(145, 158), 183, 184]
FEWEST_WITH_OUTLINE = 12


def _xy(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def _hull(points: Points) -> "scipy.spatial.ConvexHull":
    try:
        return scipy.spatial.ConvexHull(_xy(points))
    except scipy.spatial.QhullError:
        raise ValueError("the landmarks enclose no area") from None


def face_points(landmarks: Array) -> Points:
    """Those of (point, 2) landmarks, as x and y, that lie on the face."""
    points: Points = landmarks[:, 0].astype(float) + 1j * landmarks[:, 1]
    if len(points) in PSYCHOMORPH:
        points = points[~np.isin(np.arange(len(points)), OFF_THE_FACE)]
    _hull(points)
    return points


def area_and_centroid(points: Points) -> tuple[float, complex]:
    """Of the convex hull, by the shoelace formula."""
    corner = points[_hull(points).vertices]
    following = np.roll(corner, -1)
    doubled = (corner.conj() * following).imag
    return doubled.sum() / 2, (doubled * (corner + following)).sum() / (3 * doubled.sum())


def coverage(points: Points, shape: Shape) -> Floats:
    """How much of each pixel lies in the convex hull of points in the frame, from 0 to 1."""
    pixels = grid(shape)
    outside = np.full(shape, -np.inf)
    for x, y, offset in _hull(points).equations:
        np.maximum(outside, x * pixels.real + y * pixels.imag + offset, out=outside)
    return np.asarray((0.5 - outside * min(shape)).clip(0, 1), np.float32)


def _fit(source: Points, target: Points) -> Placement:
    """The similarity that takes `source` nearest to `target`, in least squares."""
    centred = source - source.mean()
    scale = complex(np.vdot(centred, target) / np.vdot(centred, centred))
    return Placement(scale, complex(target.mean() - scale * source.mean()))


def mean_shape(faces: list[Points]) -> Points:
    """The generalised Procrustes mean in the frame, as upright as the faces are on average.

    A few inner landmarks, such as eyes, nose and mouth, get the standard outline appended.
    """
    units = np.array([(face - face.mean()) / face.std() for face in faces])
    # The mean is the leading singular vector (Kent 1994), which leaves only its rotation open.
    mean: Points = np.linalg.svd(units, full_matrices=False)[2][0]
    mean = mean * np.exp(1j * np.angle(np.vdot(mean, units.sum(axis=0))))
    if len(mean) < FEWEST_WITH_OUTLINE:
        mean = np.append(0.19 * mean / mean.std() + 0.07j, ellipse(24))
    area, centroid = area_and_centroid(mean)
    mean = (mean - centroid) * np.sqrt(AREA / area)
    return np.asarray(mean * min(1.0, 0.45 / np.abs(_xy(mean)).max()))


def place(face: Points, mean: Points) -> tuple[Placement, Points]:
    """Turn a face like the mean, with the same area and centre. Gives its points in the frame."""
    nearest = _fit(mean[: len(face)], face)
    face = np.append(face, nearest(mean[len(face) :]))
    area, centroid = area_and_centroid(face)
    scale = np.sqrt(area / area_and_centroid(mean)[0]) * np.exp(1j * np.angle(nearest.scale))
    return Placement(scale, centroid), (face - centroid) / scale


def landmark_flow(points: Points, mean: Points, shape: Shape) -> Points:
    """For each pixel of the mean face, the way to the same place on this face, in the frame.

    It is affine on each triangle of the mean's Delaunay mesh, and dies out beyond the picture.
    """
    anchors = max(shape) / min(shape) * np.exp(2j * np.pi * np.arange(8) / 8)
    moves = np.append(points - mean, np.zeros(len(anchors)))
    between = scipy.interpolate.LinearNDInterpolator(_xy(np.append(mean, anchors)), moves, 0)
    flow: Points = between(_xy(grid(shape)))
    return flow
