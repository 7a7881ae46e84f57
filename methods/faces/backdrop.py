"""Removing the slivers of a photograph's backdrop that a face's outline takes in."""

import numpy as np
from scipy import ndimage

from patchyard.methods.arrays import Floats
from patchyard.methods.faces.frame import grid

RIM = 0.06  # how far inside the outline a sliver may reach, in the frame
LIKE = 0.6  # a pixel is backdrop once it is this share of the way from the skin's level to it
PLAIN = 0.25  # the largest interquartile range of a plain backdrop, as a share of that way


def without_slivers(face: Floats, mask: Floats) -> Floats:
    """The face with the nearest skin drawn over any plain backdrop between its jaw and its mask.

    The backdrop is what both sides of the frame show, level with the jaw. The mask, and so the
    face's area, stays. A face with no sliver is returned as it is.
    """
    inside, down = mask > 0, grid((face.shape[0], face.shape[1])).imag
    sides = face[(down[:, 0] > 0) & (down[:, 0] < 0.3)][:, [0, -1]]
    (low, level, high), skin = np.percentile(sides, [25, 50, 75]), np.median(face[inside])
    if high - low >= PLAIN * abs(level - skin):
        return face
    like = ((face - skin) / (level - skin) > LIKE) & (down > 0)
    rim = ndimage.distance_transform_edt(inside) <= RIM * min(face.shape)
    backdrop = ndimage.binary_propagation(like & ~inside, mask=like & rim)
    if not (backdrop & inside).any():
        return face
    # The next pixels are part backdrop.
    backdrop = ndimage.binary_dilation(backdrop, iterations=max(1, min(face.shape) // 80))
    nearest = ndimage.distance_transform_edt(
        backdrop | ~inside, return_distances=False, return_indices=True
    )
    return np.where(backdrop, face[tuple(nearest)], face)
