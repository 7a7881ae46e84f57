"""The stages of `texture-shape`: learn an average face, then put each face in correspondence."""

from dataclasses import asdict
from functools import lru_cache, partial

import numpy as np

from patchyard.methods.faces.correspondence import ROUNDS, AverageFace, encode, learn_average
from patchyard.methods.faces.preparation import sample_of
from patchyard.methods.representations.texture_shape import TextureShape
from patchyard.storage.cache import Array, Entry, Summary
from patchyard.studies.errors import InputError
from patchyard.tasks.inputs.faces import Faces
from patchyard.tasks.inputs.images import Images, plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit
from patchyard.tasks.representations.encoding import Encoding


def plan_texture_shape(
    planner: Planner, images: Images, name: str, settings: TextureShape
) -> Encoding:
    if images.faces is None:
        raise InputError(
            f'features.{name} needs prepared faces. Set prepare = "face" in '
            f"datasets.{images.name}, or leave these features out of its analyses."
        )
    average = plan_average(planner, images)
    definition = settings.model_dump(mode="json", exclude={"sweep"})
    return Encoding(
        partial(_encode, images.faces, average.entry, settings.parts),
        settings.width(images.shape),
        seconds_per_face(images.faces),
        planner.stage(settings.type, 1, [images.stage, average], definition),
        definition,
    )


def plan_average(planner: Planner, images: Images) -> Stage:
    """The average face of the dataset that these faces are aligned to."""
    assert images.alignment
    reference = plan_images(planner, images.alignment.dataset)
    assert reference.faces
    rows = sample_of(len(reference))
    unit = Unit(
        partial(_learn, reference.faces, rows),
        ROUNDS * len(rows) * seconds_per_face(reference.faces),
        48 * len(rows) * reference.shape[0] * reference.shape[1],
    )
    return planner.stage("average-face", 1, [reference.stage]).doing("average faces", [unit])


def seconds_per_face(faces: Faces) -> float:
    return (0.003 if faces.points else 0.03) + 4e-7 * faces.images.shape[1] * faces.images.shape[2]


@lru_cache(maxsize=4)
def load_average(entry: Entry) -> AverageFace:
    kept = entry.summary()
    weight, contrast = float(kept["shape_weight"]), float(kept["contrast"])
    return AverageFace(kept["texture"], kept["points"], weight, contrast)


def _learn(faces: Faces, rows: Array) -> Summary:
    return asdict(learn_average(*faces.take(rows)))


def _encode(
    faces: Faces, average: Entry, parts: str, rows: Array, views: int
) -> tuple[Array, Array]:
    features = encode(*faces.take(rows), load_average(average), parts)
    return features[:, None], np.zeros(len(rows), int)
