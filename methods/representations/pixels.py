"""The pixel baseline."""

from typing import Literal

import numpy as np
from pydantic import Field

from patchyard.methods.arrays import Floats
from patchyard.methods.representations.base import Representation


class Pixels(Representation):
    """Levels after resizing, as they are or blurred."""

    type: Literal["pixels"] = "pixels"
    colour: bool = False
    """Keep red, green and blue apart, in place of grey."""
    blur: float | None = Field(None, ge=0, le=256, strict=True)
    """The standard deviation of a Gaussian blur, in pixels. Default: none."""

    def seconds(self, shape: tuple[int, int], landmarks: bool) -> float:
        return super().seconds(shape, landmarks) * (1 + (self.blur or 0) / 8)

    def encode(self, images: Floats) -> Floats:
        if self.blur:
            from scipy.ndimage import gaussian_filter

            images = gaussian_filter(np.asarray(images, np.float32), self.blur, axes=(1, 2))
        return np.asarray(images, np.float32).reshape(len(images), -1)
