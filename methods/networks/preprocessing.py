"""What is done to an 8-bit image, in terms that a store keeps and a report can draw."""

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
    """One for each of the network's channels, with red first."""
    filter: str = "bicubic"
    """Pillow's name for it."""
    crop: float | None = None
    """The share of the shorter side that a centre crop keeps. None stretches the whole image."""
    bgr: bool = False
    """The network takes blue first."""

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
        order = ", with its channels in the order BGR" if self.bgr else ""
        return f"{fitted} ({self.filter}) and normalised by mean {mean} and deviation {std}{order}"

    def inputs(self, images: Sequence[Array] | Array) -> Floats:
        """float32 (image, channel, *size), for a network that has no processor of its own."""
        levels = np.stack([self.seen(image) for image in images]) / np.float32(255)
        normalised = (levels - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)
        return np.ascontiguousarray(np.moveaxis(self.in_order(normalised), 3, 1), np.float32)

    def in_order(self, values: Any) -> Array:
        """Channels, along the last axis, from red first to the network's order, or back."""
        return np.asarray(values)[..., :: -1 if self.bgr else 1]


def eight_bit(images: Array, levels: Levels) -> Array:
    scaled = rescale(np.asarray(images, np.float32), levels)
    return np.asarray(scaled.round().clip(0, 255), np.uint8)


def stated_preprocessing(
    keys: Mapping[str, Any], side: int = 224, channels: int = 3
) -> Preprocessing:
    """What the usual keys of an image processor say, with its centre crop. It may do more.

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


def probes(size: tuple[int, int], count: int) -> Array:
    """Fixed images, uint8 (image, *size, 3), that differ in brightness, layout and detail."""
    rng = np.random.default_rng(0)
    rows, columns = (4 * np.arange(side) // side for side in size)
    blocks = rng.random((count, 4, 4, 3))[:, rows][:, :, columns]
    brightness = np.linspace(0, 1, count)[:, None, None, None]
    return np.asarray(255 * (brightness + 2 * blocks + rng.random(blocks.shape)) / 4, np.uint8)
