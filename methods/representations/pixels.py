"""The pixel baseline."""

from typing import Literal

import numpy as np

from patchyard.methods.arrays import Floats
from patchyard.methods.representations.base import Representation


class Pixels(Representation):
    """Levels after resizing, and nothing else."""

    type: Literal["pixels"] = "pixels"
    colour: bool = False
    """Keep red, green and blue apart, in place of grey."""

    def encode(self, images: Floats) -> Floats:
        return np.asarray(images, np.float32).reshape(len(images), -1)
