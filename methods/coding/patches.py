"""Patches, and the projection that gives them uncorrelated components of unit variance."""

import numpy as np
from scipy.linalg import helmert

from patchyard.methods.arrays import Floats
from patchyard.methods.coding.settings import patch_grid
from patchyard.methods.compiled import kernel


@kernel
def _cut(image: Floats, side: int, stride: int, patches: Floats) -> None:
    for row in range(patches.shape[0]):
        for column in range(patches.shape[1]):
            patch, total = patches[row, column], np.float32(0)
            for y in range(side):
                line = image[row * stride + y, column * stride :]
                for x in range(side):
                    patch[y * side + x] = line[x]
            for pixel in range(side * side):
                total += patch[pixel]
            mean = total / np.float32(side * side)
            for pixel in range(side * side):
                patch[pixel] -= mean


def extract_patches(image: Floats, side: int, stride: int = 1) -> Floats:
    """Every patch, row by row and less its own mean: (height, width) to (n, side²)."""
    patches = np.empty((*patch_grid(image.shape, side, stride), side * side), np.float32)
    _cut(np.require(image, np.float32, ["C", "W"]), side, stride, patches)
    return patches.reshape(-1, side * side)


def even_contrast(x: Floats, share: float) -> Floats:
    """Divide each of an image's projected patches (n, components) by its root mean square.

    Only `share` of that mean square is the patch's own and the rest is the image's, which keeps
    faint noise faint. A share of 0 changes nothing.
    """
    if not share:
        return x
    own = np.einsum("ij,ij->i", x, x) / x.shape[1]
    evened: Floats = x / np.sqrt(share * own + (1 - share) * own.mean() + 1e-20)[:, None]
    return evened


def patch_moments(patches: Floats) -> Floats:
    """Σ ppᵀ over (n, pixels) patches. It is float64, as the eigenvalues span five decades."""
    precise = patches.astype(np.float64)
    return precise.T @ precise


def fit_projection(covariance: Floats) -> Floats:
    """(pixels, pixels - 1) principal axes, largest first, each scaled to give unit variance.

    The constant patch, which subtracting the mean removed, is left out.
    """
    contrasts = helmert(len(covariance)).T
    variances, axes = np.linalg.eigh(contrasts.T @ covariance @ contrasts)
    if not variances[0] > 1e-10 * variances[-1]:
        raise ValueError("the patches do not vary in every direction")
    axes = contrasts @ axes[:, ::-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    projection: Floats = axes / np.sqrt(variances[::-1])
    return projection.astype(np.float32)
