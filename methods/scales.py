"""Which values of some images are black and white, and whether two sets of images agree in that."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from patchyard.methods.arrays import Array, Floats

Levels = tuple[float, float]
"""The values of black and white."""

EIGHT_BIT = 0.0, 255.0
_WHITES = 1.0, 255.0, 65535.0
_ROUNDING = 1e-3  # of white
_DIMMER = 10  # times, beyond which images are no longer just darker than others
_SHARED = 0.55  # of the joint range. -1 to 1 and 0 to 1 share a half


def _apart(levels: Levels) -> Levels:
    if levels[0] == levels[1]:
        raise ValueError("black and white must differ")
    return levels


GivenLevels = Annotated[Levels, AfterValidator(_apart)]
"""As a key of a study."""


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    """The extremes of the values."""
    levels: Levels | None
    """None if the values do not settle them."""

    @classmethod
    def of(cls, images: Iterable[Array]) -> "Scale":
        """Black is 0, and white is the least of 1, 255 and 65,535 that holds the values.

        Unless they have 8 bits, they must reach a quarter of it. The extremes are never taken for
        black and white, since that would change the images' contrast.
        """
        rows = np.array(
            [(each.min(), each.max(), each.dtype == np.uint8) for each in images], float
        )
        low, high = float(rows[:, 0].min()), float(rows[:, 1].max())
        if rows[:, 2].all():
            return cls(low, high, (0.0, 1.0) if high == 1 else EIGHT_BIT)
        for white in _WHITES:
            if low >= -_ROUNDING * white and white / 4 <= high <= (1 + _ROUNDING) * white:
                return cls(low, high, (0.0, white))
        return cls(low, high, None)

    @classmethod
    def between(cls, levels: Levels) -> "Scale":
        """That of images whose black and white are given."""
        return cls(min(levels), max(levels), levels)

    def is_like(self, other: "Scale") -> bool:
        """Whether a value can be taken to mean the same in both. Black images fit any scale."""
        if self.low == self.high == 0 or other.low == other.high == 0:
            return True
        if self.levels and other.levels:
            dimmer, brighter = sorted([self.high, other.high])
            return self.levels == other.levels and brighter <= _DIMMER * dimmer
        shared = min(self.high, other.high) - max(self.low, other.low)
        joint = max(self.high, other.high) - min(self.low, other.low)
        return shared >= _SHARED * joint

    def __str__(self) -> str:
        return f"{self.low:.4g} to {self.high:.4g}"


def rescale(values: Floats, levels: Levels, onto: Levels = EIGHT_BIT) -> Floats:
    """Move black and white from `levels` to `onto`. Nothing is clipped."""
    gain = (onto[1] - onto[0]) / (levels[1] - levels[0])
    return (values - levels[0]) * gain + onto[0]
