"""The groups `features/<name>` and `datasets/<name>`, which let a store stand alone."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from patchyard.methods.coding.activation import EDGES
from patchyard.methods.coding.encoder import SparseEncoder
from patchyard.methods.coding.mismatch import mismatch_score
from patchyard.methods.coding.patches import extract_patches, patch_moments
from patchyard.methods.images import fit_image
from patchyard.methods.representations.texture_shape import TextureShape
from patchyard.storage.cache import Array, CachedArray, Entry
from patchyard.storage.readers.images import Batch
from patchyard.storage.results.definitions import NOTES
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.schema.inputs import CHANNELS, DATASET, FEATURES
from patchyard.studies.features import SparseFeatures
from patchyard.tasks.descriptions.codes import plan_codes
from patchyard.tasks.descriptions.faces import plan_faces
from patchyard.tasks.features.dictionaries import load_dictionary, plan_dictionary
from patchyard.tasks.features.plan import plan_encoding
from patchyard.tasks.images.decoding import plan_shown_images
from patchyard.tasks.images.preview import EXAMPLES, spread
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output, Unit

_LISTED = 50
_PICTURE = (128, 128)
_SAMPLED_PIXELS = 1 << 17
_LEARNED = ("basis", "projection", "theta", "tau", "cdf", "unconverged")


def plan_features(planner: Planner, name: str, settings: SparseFeatures) -> list[Output]:
    learned, scenes = plan_dictionary(planner, settings), planner.collection(settings.scenes)
    shown, pixels = min(2, len(scenes)), settings.patch**2
    layout = Layout(
        f"features/{name}",
        FEATURES,
        learned.definition,
        {"magnitude": EDGES[1:], "scene": scenes.names[:shown]},
        {variable: {} for variable in (*_LEARNED, "scene_picture", "scene_covariance")},
        sizes={"component": pixels - 1, "atom": settings.atoms, "pixel": pixels}
        | {"other_pixel": pixels, "y": _PICTURE[0], "x": _PICTURE[1]},
        attrs={
            "settings": settings.model_dump_json(exclude={"scenes", "sweep", "codes"}),
            "credit": scenes.credit,
            "scenes": len(scenes),
            "patches": learned.patches,
        },
    )
    run = partial(_write_features, learned.stage.entry, scenes.batch(0, shown), settings.patch)
    description = (
        f"{settings.atoms} atoms from the {learned.patches:,} patches of {len(scenes):,} scenes"
    )
    unit = Unit(run, 0.2, scenes.reader_bytes)
    output = Output(layout, {"store dictionaries": [unit]}, [learned.stage], [description])
    return [output, plan_codes(planner, name, settings)] if settings.codes else [output]


def plan_dataset(planner: Planner, name: str) -> list[Output]:
    images, used = plan_shown_images(planner, name), planner.study.representations_of(name)
    collection = images.collection
    sparse = {features: each for features, each in used.items() if isinstance(each, SparseFeatures)}
    learned = {features: plan_dictionary(planner, sparse[features]) for features in sparse}
    skipped = [f"{name}: {reason}" for name, reason in collection.skipped[:_LISTED]]
    known: dict[str, Any] = {"image": collection.names}
    if collection.labels:
        known["label"] = collection.labels
    examples = spread(len(images), min(EXAMPLES, max(1, (1 << 21) // prod(images.shape))))
    known["example_image"] = [collection.names[row] for row in examples]
    pending: dict[str, dict[str, int]] = {"example_pixels": {}}
    units = [Unit(partial(_write_examples, "example_pixels", images.array, examples))]
    if colour := images.shown.colour:
        known["channel"], pending["example_colour"] = CHANNELS, {}
        units.append(Unit(partial(_write_examples, "example_colour", images.shown.array, examples)))
    if sparse:
        known["features"] = list(sparse)
        pending |= {"mismatch": {"features": 1}, "unconverged": {"features": 1}}
    sample = spread(len(images), max(4, min(128, _SAMPLED_PIXELS // prod(images.shape))))
    for index, (features, settings) in enumerate(sparse.items()):
        entry = learned[features].stage.entry
        units.append(Unit(partial(_write_match, images.array, sample, settings, entry, index), 0.4))
    layout = Layout(
        f"datasets/{name}",
        DATASET,
        {
            **images.definition,
            "features": {features: each.definition for features, each in learned.items()},
            NOTES: [skipped, len(collection.skipped), list(sparse), *["colour"] * colour],
        },
        known,
        pending,
        sizes={"y": images.shape[0], "x": images.shape[1]},
        attrs={
            "credit": collection.credit,
            "skipped": skipped,
            "n_skipped": len(collection.skipped),
        },
    )
    description = [f"{len(images):,} images, analysed at {images.shape[0]}×{images.shape[1]}"]
    description[0] += ", also in colour" * colour
    description += [_class_counts(collection.labels), *(f"skipped: {each}" for each in skipped)]
    needs = [
        images.stage,
        *[images.shown.stage] * colour,
        *(each.stage for each in learned.values()),
    ]
    outputs = [Output(layout, {"describe datasets": units}, needs, description)]
    if images.alignment:
        parts = [features for features, each in used.items() if isinstance(each, TextureShape)]
        encoding = (
            plan_encoding(planner, name, parts[0], images.alignment.dataset) if parts else None
        )
        outputs.append(plan_faces(images, encoding))
    return outputs


def _class_counts(labels: Sequence[str] | None) -> str:
    if labels is None:
        return "no labels"
    counts = Counter(labels)
    listed = ", ".join(f"{label} ({count:,})" for label, count in list(counts.items())[:_LISTED])
    return f"{len(counts):,} classes: {listed}{', ...' * (len(counts) > _LISTED)}"


def _write_features(dictionary: Entry, scenes: Batch, side: int, group: Group) -> None:
    for name, values in dictionary.summary(0, *_LEARNED).items():
        group.write(name, values)
    pictures, covariances = [], []
    for scene in scenes.read():
        pictures.append(fit_image(scene, _PICTURE, "crop"))
        stride = 1 + int(np.sqrt(scene.size * side**2 / (1 << 22)))
        patches = extract_patches(scene, side, stride)
        covariances.append(patch_moments(patches) / len(patches))
    group.write("scene_picture", pictures)
    group.write("scene_covariance", covariances)


def _write_examples(variable: str, images: CachedArray, rows: Array, group: Group) -> None:
    group.write(variable, images.take(rows))


def _write_match(
    images: CachedArray,
    rows: Array,
    settings: SparseFeatures,
    entry: Entry,
    features: int,
    group: Group,
) -> None:
    sample, dictionary = images.take(rows), load_dictionary(entry)
    group.write("mismatch", mismatch_score(sample, settings, dictionary), features=features)
    encoder, few = SparseEncoder(settings, dictionary), sample[::4]
    missed = sum(encoder.encode(image[None])[1] for image in few)
    patches = len(few) * settings.patches((sample.shape[1], sample.shape[2]))
    group.write("unconverged", missed / patches, features=features)
