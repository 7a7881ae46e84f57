"""The group `predictions/<name>`: a label and scores for each new image, streamed."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from patchyard.methods.recognition.rejection import threshold
from patchyard.storage.cache import Entry
from patchyard.storage.results.definitions import NOTES
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.results.variables import DONE
from patchyard.storage.schema.recognition import NO_CLASS, PREDICTIONS
from patchyard.studies.recognition import Predict
from patchyard.tasks.features.encoding import Encoder
from patchyard.tasks.features.states import Packed
from patchyard.tasks.images.copies import clusters
from patchyard.tasks.images.decoding import plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import CHUNK_BYTES, Output, Unit
from patchyard.tasks.predict.fitting import CachedModel, check_rate, plan_model
from patchyard.tasks.predict.recipe import recipe_text, state_text
from patchyard.tasks.recognition.design import class_indices, matched_encodings
from patchyard.tasks.recognition.folding import scoring_units

_WHOLE = "bias", "centre", "penalty", "state", "held_out_score", "threshold"
_ERROR = "held_out_error", "held_out_error_low", "held_out_error_high"


def plan_predictions(planner: Planner, name: str, section: Predict) -> list[Output]:
    place, (features,) = f"predict.{name}", planner.study.select(section.features)
    train = plan_images(planner, section.train)
    images = plan_images(planner, section.dataset, like=section.train)
    classes, targets = class_indices(train, place)
    trained, tested = matched_encodings(planner, features, train, images, place)
    together = clusters(planner, train), clusters(planner, train, by_group=False)
    model, fitting = plan_model(planner, trained, section.classifier, targets, *together)
    if section.reject:
        check_rate(section.reject, model.held_out, classes, f"{place}.reject")
    label = partial(_label, model, section.reject, classes)
    size, units = scoring_units(tested, model.weights, len(images), lambda _: label)
    attrs = section.model_dump(exclude={"reject"}) | {"features": features}
    definition = {
        "train": train.definition,
        "dataset": images.definition,
        "features": {"train": trained.definition, "dataset": tested.definition},
        "classifier": section.classifier,
        NOTES: [attrs, size],
    }
    if section.reject:
        definition["reject"] = {"rate": section.reject, "seed": planner.study.seed}
    known = {"image": images.collection.names, "class": classes}
    known["train_image"] = train.collection.names
    pending = {variable: {"image": size} for variable in ("label", "score", "status")}
    pending |= {variable: {} for variable in (*_WHOLE, *_ERROR)}
    pending["weight"] = {"class": max(1, CHUNK_BYTES // (4 * trained.width))}
    recipe = recipe_text(planner, tested.packed, images)
    layout = Layout(
        f"predictions/{name}",
        PREDICTIONS,
        definition,
        known,
        pending,
        sizes={"feature": trained.width},
        attrs=attrs | {"reject": section.reject or 0, "recipe": recipe},
    )
    description = (
        f"{len(images):,} images of {images.name}, labelled from the {len(train):,} of "
        f"{train.name} by {features} and {section.classifier}"
    )
    aligning = [images.alignment.stage] if images.alignment else []
    template = aligning[0].entry if aligning else None
    keep = partial(_keep, model, section.reject, tested.packed, template)
    steps = {"label images": [Unit(keep, memory=3 * model.weights.nbytes), *units]}
    return [Output(layout, steps, [fitting, tested.stage, *aligning], [description])]


def _keep(
    cached: CachedModel, reject: float | None, packed: Packed, template: Entry | None, group: Group
) -> None:
    group.write("state", state_text(packed, template))
    model = cached.read()
    group.write("weight", model.weights[:, :-1])
    group.write("bias", model.weights[:, -1])
    group.write("centre", model.centre)
    group.write("held_out_score", model.held_out)
    group.write("threshold", threshold(model.held_out, reject) if reject else np.nan)
    summary = cached.weights.entry.summary()
    group.write("penalty", summary["penalty"])
    for variable, value in zip(_ERROR, summary["error"], strict=True):
        group.write(variable, value)


def _label(
    model: CachedModel,
    reject: float | None,
    classes: Sequence[str],
    encode: Encoder,
    rows: slice,
    group: Group,
) -> None:
    features = encode(np.arange(rows.start, rows.stop), 1)[0][:, 0]
    best, scores = model.read().classify(features, reject)
    group.write("score", scores, image=rows)
    group.write("label", [classes[each] if each >= 0 else NO_CLASS for each in best], image=rows)
    group.write("status", DONE, image=rows)
