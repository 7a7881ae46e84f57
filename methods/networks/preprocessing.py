"""From an 8-bit image to a network's input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.scales import Levels, rescale

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Preprocessing:
    """All that is done to an image. Levels run from 0 to 1 where `mean` and `std` apply."""

    size: tuple[int, int]
    """The height and width of the input."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    """One for each of the network's channels."""
    filter: str = "bicubic"
    """Pillow's name for it."""
    crop: float | None = None
    """The share of the shorter side that a centre crop keeps. None stretches the whole image."""

    def seen(self, image: Array) -> Array:
        """uint8 (height, width) or (height, width, 3), as uint8 (*size, channel)."""
        picture = Image.fromarray(image).convert("L" if len(self.mean) == 1 else "RGB")
        height, width = self.size
        if self.crop:
            # As in transformers, the shorter side is exact and the longer is rounded down.
            side, shorter = int(max(self.size) / self.crop + 1e-6), min(picture.size)
            width, height = (side * each // shorter for each in picture.size)
        picture = picture.resize((width, height), Image.Resampling[self.filter.upper()])
        top, left = (height - self.size[0]) // 2, (width - self.size[1]) // 2
        levels = np.atleast_3d(np.asarray(picture))
        return levels[top : top + self.size[0], left : left + self.size[1]]

    def in_words(self) -> str:
        size = "{}×{}".format(*self.size)
        fitted = (
            f"a centre crop of {self.crop:.1%} of the shorter side is resized to {size}"
            if self.crop
            else f"the whole image is stretched to {size}"
        )
        mean, std = (", ".join(f"{value:.4g}" for value in each) for each in (self.mean, self.std))
        return f"{fitted} ({self.filter}) and normalised by mean {mean} and deviation {std}"

    def inputs(self, images: Sequence[Array] | Array) -> Floats:
        """float32 (image, channel, *size)."""
        levels = np.stack([self.seen(image).transpose(2, 0, 1) for image in images])
        mean, std = (np.array(each, np.float32)[:, None, None] for each in (self.mean, self.std))
        return np.ascontiguousarray((levels / np.float32(255) - mean) / std, np.float32)


def eight_bit(images: Array, levels: Levels) -> Array:
    scaled = rescale(np.asarray(images, np.float32), levels)
    return np.asarray(scaled.round().clip(0, 255), np.uint8)


def own_preprocessing(keys: Mapping[str, Any], side: int = 224, channels: int = 3) -> Preprocessing:
    """What the keys of a transformers image processor ask for, with its centre crop.

    What they leave out is `side`, ImageNet's mean and deviation, and the bicubic filter.
    """
    resized = _shape(keys.get("size") or side)
    size = (
        _shape(keys["crop_size"]) if keys.get("do_center_crop") and keys["crop_size"] else resized
    )
    crop = keys.get("crop_pct") if size[0] < 384 else None  # ConvNeXt's rule
    mean, std = keys.get("image_mean", IMAGENET_MEAN), keys.get("image_std", IMAGENET_STD)
    if not keys.get("do_normalize", True):
        mean, std = 0, 1
    white = 255 * keys.get("rescale_factor", 1 / 255) if keys.get("do_rescale", True) else 255
    return Preprocessing(
        size,
        per_channel(np.divide(mean, white), channels),
        per_channel(np.divide(std, white), channels),
        Image.Resampling(keys.get("resample", Image.Resampling.BICUBIC)).name.lower(),
        min(1.0, crop or size[0] / resized[0]),
    )


def per_channel(values: Any, channels: int) -> tuple[float, ...]:
    """One value stands for every channel, and three are averaged for a grey network."""
    fitted = values if np.size(values) == channels else np.mean(values)
    return tuple(np.broadcast_to(fitted, channels).astype(float).round(9).tolist())


def _shape(size: int | Mapping[str, int]) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    side = size.get("shortest_edge") or size.get("longest_edge")
    return (side, side) if side else (size["height"], size["width"])
