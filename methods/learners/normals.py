"""What is made of a hyperplane's normal, which a fit gives as weights over its stimuli."""

from collections.abc import Iterable

import numpy as np

from patchyard.methods.arrays import Floats
from patchyard.methods.behaviour.means import ratio
from patchyard.methods.learners.validation import unit_normal


def recovery(weights: Floats, true: Floats, gram: Floats, scale: Floats) -> Floats:
    """Cosines with a unit normal. `weights` are of the stimuli before `scale` made them unit."""
    cosines: Floats = unit_normal(weights / np.where(scale > 0, scale, np.inf), gram) @ gram @ true
    return cosines


def decision_images(weights: Floats, parts: Iterable[tuple[slice, Floats]]) -> Floats:
    """(..., *image): unit normals on pixels, from the images of the stimuli, a part at a time."""
    centred = weights - weights.mean(axis=-1, keepdims=True)  # the same as centring the images
    pictures = np.asarray(sum(np.tensordot(centred[..., part], x, 1) for part, x in parts))
    image = tuple(range(weights.ndim - 1, pictures.ndim))
    return ratio(pictures, np.sqrt(np.sum(pictures**2, axis=image, keepdims=True)))


def strides(weights: Floats, blocks: Iterable[Floats]) -> tuple[Floats, Floats]:
    """The mean stimulus, and the step along each normal that is the stimuli's deviation there.

    `blocks` are the stimuli's features, some columns at a time. With no hyperplane a step is NaN.
    """
    means, normals, projections = [], [], np.zeros(weights.shape)
    for block in blocks:
        means.append(block.mean(axis=0, dtype=np.float64))
        centred = block - means[-1]
        normals.append(weights @ centred)
        projections += normals[-1] @ centred.T
    normal = np.concatenate(normals, axis=-1)
    length = ratio(projections.std(axis=-1), np.sum(normal**2, axis=-1))
    return np.concatenate(means), normal * length[..., None]
