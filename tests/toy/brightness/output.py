import numpy as np
import xarray as xr

from patchyard.analyses.brightness.variables import BRIGHTNESS
from patchyard.methods.intervals import mean_interval
from patchyard.methods.labelled import estimates
from patchyard.storage.results.definitions import members
from patchyard.storage.results.groups import Layout
from patchyard.tasks.images.decoding import plan_images
from patchyard.tasks.planning.later import rows_of
from patchyard.tasks.planning.outputs import Output
from patchyard.tasks.planning.pieces import Pieces


def measure(pixels):
    levels = pixels.mean(axis=(1, 2), dtype=float)
    return xr.Dataset(estimates("", brightness=mean_interval(levels)))


def plan(planner, name, section):
    images, means = plan_images(planner, section.dataset), {}
    for label in section.classes:
        rows = np.flatnonzero(np.array(images.collection.labels) == label)
        means[label] = planner.map(measure, rows_of(images.array, images.stage, rows))
    definition = {"dataset": images.definition, "class": members(section.classes)}
    known = xr.Dataset({"class": section.classes})
    layout = Layout(f"brightness/{name}", BRIGHTNESS, definition, known)
    return [Output(layout, [Pieces.of("class", means)])]
