"""From stored values to grey levels, or to red, green and blue."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from patchyard.studies.errors import InputError

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""ITU-R BT.601, as in MATLAB's rgb2gray."""


def to_grey(values: NDArray[Any], where: str, white: float | None = None) -> NDArray[Any]:
    """(height, width), or with 1 to 4 channels after those, as uint8 or float32.

    What is transparent shows mid-grey. `white` is the value of full opacity.
    """
    eight_bit = values.dtype == np.uint8
    if values.ndim == 3 and values.shape[2] > 1:
        channels = values.shape[2]
        grey = finite(values[..., 0], where)
        if channels >= 3:  # as differences from red, so that equal channels stay exact
            red = grey.copy()
            for channel in (1, 2):
                grey = grey + LUMA[channel] * (finite(values[..., channel], where) - red)
        if channels in (2, 4):
            alpha = finite(values[..., -1], where)
            white = white or (255 if eight_bit else float(alpha.max()) or 1)
            grey = grey + (1 - alpha / white) * (white * 128 / 255 - grey)
        return np.rint(grey).astype(np.uint8) if eight_bit else grey
    values = values.reshape(values.shape[:2])
    return np.array(values, order="C") if eight_bit else finite(values, where)


def to_colour(values: NDArray[Any], where: str, white: float | None = None) -> NDArray[Any]:
    """The same, as (height, width, 3)."""
    values = np.atleast_3d(values)
    alpha = [-1] if values.shape[2] in (2, 4) else []
    channels = (0, 1, 2) if values.shape[2] >= 3 else (0, 0, 0)
    return np.stack([to_grey(values[..., [each, *alpha]], where, white) for each in channels], -1)


def finite(values: NDArray[Any], where: str) -> NDArray[np.float32]:
    with np.errstate(over="ignore", invalid="ignore"):
        single = np.array(values, np.float32, order="C")
    if not np.isfinite(single).all():
        raise InputError(f"{where} holds NaN or infinite values. Fill them in, or remove it.")
    return single
