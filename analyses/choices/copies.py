"""Choices among the distorted copies of a derived dataset, whose levels are conditions."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import xarray as xr

from patchyard.analyses.choices.saved import SavedModel
from patchyard.methods.behaviour.bootstrap import Resampling
from patchyard.methods.choices.scores import Scoring
from patchyard.methods.decisions.psychometric import FEWEST_LEVELS
from patchyard.methods.labelled import estimates, texts
from patchyard.storage.cache import Array
from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.images.derived import step_columns
from patchyard.studies.choices import Choices
from patchyard.tasks.planning.pieces import Pieces
from patchyard.tasks.planning.planner import Planner


def with_levels(section: Choices, images: Collection | None) -> Choices:
    """The section, with each condition of the dataset under `by`."""
    steps = list(step_columns(images))
    if not steps or steps in section.crossings:
        return section
    return section.model_copy(update={"by": [steps, *(section.by or ())]})


def curve_step(images: Collection | None, shown: Mapping[str, object]) -> str | None:
    """The step that psychometric functions run along unless the study names a column.

    There is none where several steps vary, or where levels are no axis, as angles and inf are not.
    """
    (step, *others) = step_columns(images) or [""]
    levels = np.array(shown.get(step, ()), float)
    ordered = step != "rotate" and np.isfinite(levels).all()
    return step if not others and ordered and np.sum(levels > 0) >= FEWEST_LEVELS else None


def own_accuracy(model: Mapping[str, Array], conditions: list[str]) -> xr.Dataset:
    """That of a model's saved answers at each level, whichever images it saw there."""
    stimulus = model["stimulus"]
    resampling = Resampling(1, np.zeros(stimulus.max() + 1, int), 0, ())
    scoring = Scoring(np.zeros_like(stimulus), stimulus, resampling)
    rates = scoring.rates(model["right"], model["copy"], len(conditions))
    found = estimates("condition", condition_saved_accuracy=rates)
    return xr.Dataset(found, {"condition": texts(conditions)})


def plan_own_accuracy(
    planner: Planner, saved: Mapping[str, SavedModel], conditions: list[str]
) -> Pieces:
    models = {}
    for name, model in saved.items():
        arrays = {"stimulus": model.stimulus, "copy": model.copy, "right": model.right}
        models[name] = planner.map(own_accuracy, planner.keep(partial(dict, arrays)), conditions)
    return Pieces.of("features", models)
