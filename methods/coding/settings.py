"""The settings of sparse features, and the sizes that follow from them.

Studies are checked and costed with these, so this imports nothing that is slow.
"""

from math import prod, sqrt
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

SCENE_BORDER = 6  # pixels cropped from each side of a whitened scene
LEARNING_KEYS = {"patch", "atoms", "beta", "sigma", "schedule"}  # all that decide a dictionary

PRESETS: dict[str, dict[str, Any]] = {
    "few-shot": {
        "resolution": 32,
        "coarse": 0.625,
        "lighting": 10,
        "contrast": 0.9,
        "threshold": 0.7,
        "sign_split": True,
        "pooling": 3,
        "power": 0.5,
        "augment": True,
    }
}


def patch_grid(shape: tuple[int, int], side: int, stride: int = 1) -> tuple[int, int]:
    """The rows and columns of patch positions in an image."""
    return max(0, (shape[0] - side) // stride + 1), max(0, (shape[1] - side) // stride + 1)


def inference_seconds(atoms: int) -> float:
    """The rough cost of one patch."""
    return 2e-10 * atoms * min(atoms + 24, 200)


class SparseSettings(BaseModel):
    """How a dictionary is learned, and how an image is coded with it."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    preset: Literal["few-shot"] | None = None
    """Settings for the least error from few examples. Other keys override it."""
    atoms: int = Field(128, ge=1, le=4096)
    """The size of the dictionary."""
    patch: int = Field(8, ge=2, le=32)
    """The side of a patch in pixels."""
    stride: int = Field(1, ge=1)
    """Pixels between the patches of an encoded image."""
    beta: float = Field(0.4, ge=1e-3, le=100)
    """The weight of the sparse penalty."""
    sigma: float = Field(1, ge=1e-2, le=100)
    """The scale of the sparse penalty."""
    activation: Literal["gaussian", "abs"] = "gaussian"
    """What is applied to the magnitude of a code: the fitted activation, or nothing."""
    pooling: float = Field(0, ge=0, le=256)
    """The standard deviation of Gaussian spatial pooling in pixels; 0 is the paper."""
    schedule: Literal["fast", "paper"] = "fast"
    """How the dictionary is learned."""

    resolution: int = Field(0, ge=0, le=4096)
    """Code each image at the area of a square of this side, in its own proportions; 0 is as is."""
    lighting: float = Field(0, ge=0, le=1000)
    """Even out lighting: divide by 1 + this × the local brightness, which runs from 0 to 1."""
    coarse: float = Field(0, ge=0, le=1)
    """The relative size of a second, blurred scale, which keeps its lighting; 0 is none."""
    contrast: float = Field(0, ge=0, le=0.999)
    """Even out contrast: the share of a patch's divisor that is its own power, not the image's."""
    threshold: float = Field(0, ge=0, le=0.98)
    """Silence codes below this quantile of the scenes' magnitudes."""
    sign_split: bool = False
    """Keep positive and negative codes apart, which doubles the features."""
    power: float = Field(1, ge=0.1, le=4)
    """Raise the pooled values to this power."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and isinstance(keys.get("preset"), str):
            return PRESETS.get(keys["preset"], {}) | keys
        return keys

    @property
    def rectified(self) -> bool:
        """Whether activations are measured from their floor, so that none is negative."""
        return bool(self.threshold or self.sign_split or self.power != 1)

    @property
    def pooling_step(self) -> int:
        """Patch positions between pooling windows: 4/3 of their width, which loses little."""
        return max(1, round(self.pooling * 4 / 3 / self.stride))

    def scales(self, shape: tuple[int, int]) -> list[tuple[int, int]]:
        """The heights and widths at which such an image is coded; none if no patch fits it."""

        def scaled(factor: float) -> tuple[int, int]:
            height, width = (max(self.patch, round(side * factor)) for side in shape)
            return height, width

        if self.resolution:
            shape = scaled(self.resolution / sqrt(shape[0] * shape[1]))
        if min(shape) < self.patch:
            return []
        return [shape, scaled(self.coarse)] if self.coarse else [shape]

    def windows(self, scale: tuple[int, int]) -> int:
        """The number of places at which one scale has features."""
        rows, columns = patch_grid(scale, self.patch, self.stride)
        return -(-rows // self.pooling_step) * -(-columns // self.pooling_step)

    def patches(self, shape: tuple[int, int]) -> int:
        """The number of patches in one view of an image of this height and width."""
        return sum(prod(patch_grid(scale, self.patch, self.stride)) for scale in self.scales(shape))

    def width(self, shape: tuple[int, int]) -> int:
        if not self.scales(shape):
            raise ValueError(f"its {self.patch}-pixel patches do not fit")
        signs = 2 if self.sign_split else 1
        return sum(map(self.windows, self.scales(shape))) * self.atoms * signs
