import numpy as np
import xarray as xr

from patchyard.analyses.brightness.variables import BRIGHTNESS
from patchyard.methods.behaviour.bootstrap import Estimate, Sample
from patchyard.methods.labelled import compared, resampled, resamples_of
from patchyard.storage.results.definitions import members
from patchyard.storage.results.groups import Layout
from patchyard.tasks.images.decoding import plan_images
from patchyard.tasks.planning.later import rows_of
from patchyard.tasks.planning.outputs import Output
from patchyard.tasks.planning.pieces import Pieces


def measure(pixels, rng):
    levels = pixels.mean(axis=(1, 2), dtype=float)
    drawn = rng.choice(levels, (1000, len(levels))).mean(axis=1)
    mean = Estimate(levels.mean(), drawn, [Sample(len(levels), len(levels) - 1)])
    return xr.Dataset(resampled("", mean=mean))


def compare(classes):
    return xr.Dataset(compared("class", brightness=resamples_of(classes, "mean")))


def plan(planner, name, section):
    images, means = plan_images(planner, section.dataset), {}
    for label in section.classes:
        rows = np.flatnonzero(np.array(images.collection.labels) == label)
        means[label] = planner.map(measure, rows_of(images.array, images.stage, rows))
    results = [planner.map(compare, Pieces.of("class", means).joined())]
    definition = {
        "dataset": images.definition,
        "seed": planner.study.seed,
        "class": members(section.classes),
    }
    known = xr.Dataset({"class": section.classes, "other_class": section.classes})
    return [Output(Layout(f"brightness/{name}", BRIGHTNESS, definition, known), results)]
