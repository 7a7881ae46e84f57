"""The groups `normals/<name>/<features>`: the mean face, moved along each learner's normal."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np

from patchyard.methods.faces.correspondence import rebuild
from patchyard.methods.learners.normals import strides
from patchyard.methods.representations.texture_shape import TextureShape
from patchyard.storage.cache import Array, CachedArray
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.schema.faces import NORMALS
from patchyard.tasks.features.encoding import column_blocks, keep_features
from patchyard.tasks.features.states import Packed, unpack
from patchyard.tasks.observers.pairs import Analysis, PairPlan
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output, Unit

STEPS = np.array([-4.0, -2.0, 0.0, 2.0, 4.0])
MOST_PAIRS = 10  # pictures of more would outweigh the results


def plan_normals(
    planner: Planner, analysis: Analysis, pairs: Sequence[PairPlan], observers: Layout
) -> Iterator[Output]:
    """A group for each texture-shape representation of the analysis that `observers` lays out."""
    design, images = analysis.design, analysis.images
    for name, encoding in analysis.encodings.items():
        settings = planner.study.representations[name]
        if not (images and isinstance(settings, TextureShape)):
            continue
        features = keep_features(planner, encoding, design.rows)
        known = {key: observers.known[key] for key in ("learner", "labels")} | {"step": STEPS}
        for key in ("pair", "negative", "positive"):
            known[key] = np.array(observers.known[key], object)[:MOST_PAIRS]
        faces = len(analysis.learners) * (1 + analysis.choices) * len(STEPS)
        write = partial(_write, features.array, encoding.packed)
        units = [
            Unit(
                partial(write, np.searchsorted(design.rows, pair.rows), plan.normals(name), index),
                encoding.width * (5e-7 * faces + 2e-8 * len(pair)),
                8 * faces * encoding.width + 20 * min(len(pair) * encoding.width, 1 << 24),
            )
            for index, (pair, plan) in enumerate(
                zip(design.pairs[:MOST_PAIRS], pairs, strict=False)
            )
        ]
        layout = Layout(
            f"normals/{observers.path.partition('/')[2]}/{name}",
            NORMALS,
            observers.definition,
            known,
            {"moved_face": {"pair": 1}},
            sizes={"y": images.shape[0], "x": images.shape[1]},
            attrs={"features": name, "simulated": observers.attrs["simulated"]},
        )
        needs = [features.stage, encoding.stage, *(stage for plan in pairs for stage in plan.needs)]
        yield Output(layout, {"move faces": units}, needs, ["faces along each learner's normal"])


def _write(
    features: CachedArray,
    packed: Packed,
    rows: Array,
    read_weights: Callable[[], Array],
    pair: int,
    group: Group,
) -> None:
    settings = cast(TextureShape, unpack(packed))
    average, weights = settings.average, read_weights()
    mean, stride = strides(weights, column_blocks(features, rows))
    if settings.parts == "shape":  # a shape needs some texture to be seen
        mean[: average.texture.size] = average.texture.ravel()
    faces = np.full((*weights.shape[:2], len(STEPS), *average.texture.shape), np.nan, np.float32)
    for model in np.ndindex(weights.shape[:2]):
        if not np.isnan(stride[model]).any():
            faces[model] = [rebuild(mean + step * stride[model], average) for step in STEPS]
    group.write("moved_face", faces, pair=pair)
