"""The group `predictions/<name>`: a label and scores for each new image, streamed."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from patchyard.methods.recognition.classifiers import calibrate
from patchyard.methods.recognition.folding import score
from patchyard.storage.cache import CachedArray
from patchyard.storage.results.definitions import NOTES
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.schema.recognition import PREDICTIONS
from patchyard.storage.schema.variables import DONE
from patchyard.studies.recognition import Predict
from patchyard.tasks.inputs.images import plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output
from patchyard.tasks.recognition.design import class_indices, matched_encodings
from patchyard.tasks.recognition.folding import plan_weights, scoring_units
from patchyard.tasks.representations.encoding import Encoder


def plan_predictions(planner: Planner, name: str, section: Predict) -> list[Output]:
    place, (features,) = f"predict.{name}", planner.study.select(section.features)
    train, images = plan_images(planner, section.train), plan_images(planner, section.dataset)
    classes, targets = class_indices(train, place)
    trained, tested = matched_encodings(planner, features, train, images, place)
    everything = {len(train): np.arange(len(train))[None]}
    weights = plan_weights(planner, trained, targets, everything, [section.classifier])
    label = partial(_label, section.classifier, classes)
    size, units = scoring_units(tested, weights, len(images), label)
    attrs = section.model_dump() | {"features": features}
    definition = {
        "train": train.definition,
        "dataset": images.definition,
        "features": {"train": trained.definition, "dataset": tested.definition},
        "classifier": section.classifier,
        NOTES: [attrs, size],
    }
    known = {"image": images.collection.names, "class": classes}
    pending = {variable: {"image": size} for variable in ("label", "score", "status")}
    layout = Layout(f"predictions/{name}", PREDICTIONS, definition, known, pending, attrs=attrs)
    description = (
        f"{len(images):,} images of {images.name}, labelled from the {len(train):,} of "
        f"{train.name} by {features} and {section.classifier}"
    )
    return [Output(layout, {"label images": units}, [weights.stage, tested.stage], [description])]


def _label(
    classifier: str,
    classes: Sequence[str],
    encode: Encoder,
    weights: CachedArray,
    rows: slice,
    group: Group,
) -> None:
    features = encode(np.arange(rows.start, rows.stop), 1)[0][:, 0]
    scores = score(features, weights.read()[0, 0])
    group.write("score", calibrate(classifier, scores), image=rows)
    group.write("label", [classes[best] for best in scores.argmax(axis=1)], image=rows)
    group.write("status", DONE, image=rows)
