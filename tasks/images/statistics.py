"""What a result keeps of some images themselves: their colour and contrast, or small pictures."""

import numpy as np
import xarray as xr

from patchyard.methods.components import colour_and_contrast
from patchyard.methods.images import resize
from patchyard.methods.labelled import along
from patchyard.storage.cache import Array, CachedArray
from patchyard.tasks.images.decoding import Images, with_channels
from patchyard.tasks.planning.later import Later, handle
from patchyard.tasks.planning.mapping import Job
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import per_unit

SIDE = 80  # the longer of a thumbnail


def plan_statistics(planner: Planner, images: Images, rows: Array) -> Later[Array]:
    """The mean level and the contrast of these images, in each channel that they have."""
    values = int(np.prod(images.array.shape[1:]))
    seconds = 2e-5 + 1e-8 * values
    size = min(len(rows), per_unit(seconds, 16 * values))
    job = Job("measure images", seconds * size, 1 << 26, parts=["image"])
    array, over = handle(images.array, images.stage), {"start": range(0, len(rows), size)}
    return planner.map(measure, array, rows, size, over=over, job=job).values("statistics")


def measure(images: CachedArray, rows: Array, size: int, start: int) -> xr.Dataset:
    own = np.arange(start, min(start + size, len(rows)))
    found = colour_and_contrast(images.take(rows[own]))
    return xr.Dataset(along("image statistic", statistics=found), {"image": own})


def thumbnails(images: CachedArray, rows: Array, *chosen: Array) -> xr.Dataset:
    """Pictures of the stimuli whose places are among `chosen`, from 0 to 1 at their extremes.

    `rows` has each stimulus's row of the dataset. A place of -1 is no stimulus.
    """
    places = np.setdiff1d(np.concatenate([each.ravel() for each in chosen]), [-1])
    height, width = images.shape[1:3]
    zoom = min(1, SIDE / max(height, width))
    shape = max(1, round(zoom * height)), max(1, round(zoom * width))
    pictures, lowest, highest = [], np.inf, -np.inf
    for row in rows[places]:
        (image,) = with_channels(images.take([row]))
        lowest, highest = min(lowest, image.min()), max(highest, image.max())
        pictures.append(np.dstack([resize(image[..., channel], shape) for channel in range(3)]))
    levels = (np.array(pictures) - lowest) / (highest - lowest or 1)
    return xr.Dataset(
        along("picture", picture_stimulus=places)
        | along("picture y x channel", thumbnail=levels.clip(0, 1).astype(np.float32))
    )
