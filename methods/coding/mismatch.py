"""Noticing images whose local statistics are not the scenes' (Shan & Cottrell, section 3.6)."""

import numpy as np

from patchyard.methods.arrays import Floats
from patchyard.methods.coding.encoder import Dictionary
from patchyard.methods.coding.patches import extract_patches
from patchyard.methods.coding.settings import SparseSettings
from patchyard.methods.images import resize, whiten


def mismatch_score(images: Floats, settings: SparseSettings, dictionary: Dictionary) -> float:
    """The images' fine detail as a multiple of the scenes', at the size at which they are coded.

    Each projected component has unit power in the scenes. The score is the geometric mean power
    of the finer half of them over that of the coarser half: 1 for the scenes, more for noise and
    blocks, less for smooth images, which do no harm, and NaN for blank ones.
    """
    shape = settings.scales(images.shape[1:])[0]
    power = np.zeros(dictionary.projection.shape[1])
    for image in images:
        patches = extract_patches(whiten(resize(image, shape)), settings.patch)
        power += np.square(patches @ dictionary.projection).sum(axis=0, dtype=np.float64)
    if not power.any():
        return float("nan")
    logs, half = np.log(power.clip(1e-9 * power.max())), len(power) // 2
    return float(np.exp(logs[-half:].mean() - logs[:half].mean()))
