"""Each model's errors, and the comparison of all models."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import xarray as xr

from patchyard.analyses.recognition.design import Predictions
from patchyard.analyses.recognition.splits import Splits
from patchyard.methods.labelled import along
from patchyard.methods.recognition import errors
from patchyard.methods.recognition.errors import EFFECTS, Design, Outcome
from patchyard.storage.results.variables import DONE
from patchyard.tasks.planning.mapping import Job
from patchyard.tasks.planning.pieces import Pieces
from patchyard.tasks.planning.planner import Planner

MOST_CONFUSED = 2048  # classes; with more, their square would outgrow the predictions
_CHUNK = 1 << 20  # predictions, if one number of shots has fewer


def score(outcome: Outcome, design: Design, classes: int) -> xr.Dataset:
    found = errors.score_model(design, design.fair(outcome.predicted), outcome.missed, classes)
    fits = along("split", n_components=outcome.components.astype(np.int32), penalty=outcome.penalty)
    return found.assign(fits | along("split", status=np.full(len(design.train), DONE)))


def predictions(outcome: Outcome, design: Design, classes: int) -> xr.Dataset:
    predicted = design.fair(outcome.predicted).astype(np.int32)
    if design.test is None:
        found = along("split test_image", prediction=predicted)
    else:
        found = along("split query", episode_prediction=predicted)
    if classes <= MOST_CONFUSED:
        counts = errors.count_confusions(design.answers(), predicted, classes)
        found |= along("class predicted", confusion=counts.astype(np.int32))
    return xr.Dataset(found)


def plan_scores(
    planner: Planner, splits: Splits, fitted: Mapping[str, Predictions], classifiers: Sequence[str]
) -> Iterator[Pieces]:
    classes, designs = len(splits.classes), {shots: splits.design(shots) for shots in splits.train}
    size, images = max(design.size for design in designs.values()), len(splits.truth)

    def each_model(function: Callable[..., xr.Dataset], job: Job) -> Pieces:
        def by_shots(own: Predictions, classifier: str) -> Pieces:
            calls = {n: (own[classifier, n], design, classes) for n, design in designs.items()}
            maps = {n: planner.map(function, *given, job=job) for n, given in calls.items()}
            return Pieces.of("shots", maps)

        def by_classifier(own: Predictions) -> Pieces:
            return Pieces.of("classifier", {name: by_shots(own, name) for name in classifiers})

        return Pieces.of("features", {name: by_classifier(own) for name, own in fitted.items()})

    scores = each_model(score, Job("score models", 0.02 + 5e-7 * size + 6e-4 * classes, 160 * size))
    yield scores.without(*EFFECTS).chunked(features=1)
    stored = size + classes**2 * (classes <= MOST_CONFUSED)
    job = Job("store errors", 0.01 + 6e-8 * size, 24 * size, 4 * stored, cached=False)
    shots = max(1, _CHUNK // stored)
    yield each_model(predictions, job).chunked(features=1, classifier=1, shots=shots)
    effects = len(fitted) * len(classifiers) * len(designs) * 3 * (len(splits) + images)
    job = Job("store errors", 0.05 + 5e-8 * effects * len(fitted), 40 * effects, cached=False)
    yield planner.map(errors.compare, scores.joined(), job=job)
