"""Which values of a dataset are black and white."""

import numpy as np

from patchyard.methods.networks.preprocessing import usual_levels
from patchyard.tasks.inputs.images import Images
from patchyard.tasks.inputs.scattered import Scattered
from patchyard.tasks.planning.planner import Planner

_SAMPLE = 32  # images from which black and white are judged


def plan_levels(planner: Planner, images: Images) -> tuple[float, float]:
    """The values of black and white, from a sample of the images as their files hold them."""
    collection = images.collection

    def judge() -> tuple[float, float]:
        step = max(1, len(collection) // _SAMPLE) if collection.seekable else 1
        rows = np.arange(0, len(collection), step)[:_SAMPLE]
        return usual_levels(Scattered.of(collection, rows, images.in_colour.colour).read())

    return (0.0, 255.0) if images.faces else planner.opened(("levels", images.name), judge)
