"""Where a face may be in a photograph that has no landmarks."""

from functools import cache
from typing import Any

import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from patchyard.methods.arrays import Array
from patchyard.methods.faces.frame import HALF_HEIGHT, HALF_WIDTH, Placement, Reduced

SEARCH_SIDE = 160  # pixels on the shorter side; the cascade's window is 24
FRAME_PER_BOX, DROP_PER_BOX = 1.25, 0.03  # put the standard outline between forehead and chin


@cache
def _cascade() -> Any:
    return Cascade(lbp_frontal_face_cascade_filename())


def detect(photograph: Array) -> list[Placement]:
    """Up to three frontal faces that span a seventh of the shorter side or more, largest first."""
    small = Reduced.of(photograph, SEARCH_SIDE / min(photograph.shape)).image
    side, span = min(small.shape), np.ptp(small)
    if side < 24 or span == 0:
        return []
    boxes = _cascade().detect_multi_scale(
        (small - small.min()) / span,
        scale_factor=1.15,
        step_ratio=1,
        min_size=(24, 24),
        max_size=(side, side),
    )
    zoom = min(photograph.shape) / side
    return [
        Placement(
            zoom * FRAME_PER_BOX * box["width"],
            zoom * (box["c"] + 1j * box["r"] + box["width"] * (0.5 + (0.5 + DROP_PER_BOX) * 1j)),
        )
        for box in sorted(boxes, key=lambda box: -box["width"])[:3]
    ]


def whole(photograph: Array) -> Placement:
    """The placement of a face that is already cropped: its outline just fits the picture."""
    height, width = photograph.shape
    scale = min(width / (2 * HALF_WIDTH), height / (2 * HALF_HEIGHT))
    return Placement(scale, complex(width - 1, height - 1) / 2)


def in_head(photograph: Array) -> list[Placement]:
    """Where the face is if a whole head fills the picture, which the detector often misses."""
    return [whole(photograph).moved(0.75, across + 0.08j) for across in (0, -0.1, 0.1)]
