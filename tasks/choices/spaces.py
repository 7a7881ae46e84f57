"""What a readout is given for each image: coordinates, or scores that people do not shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from patchyard.methods.choices import space
from patchyard.methods.choices.cells import one_hot
from patchyard.methods.choices.readouts import truth_scores
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, CachedArray, Entry, Summary, slices
from patchyard.studies.errors import InputError
from patchyard.studies.wording import some
from patchyard.tasks.features.encoding import Encoding, KeptFeatures, keep_features
from patchyard.tasks.images.decoding import Images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, GIGAFLOP, Stage, Unit, per_unit

_COLUMNS = 4096  # of the features, read at once


@dataclass(frozen=True)
class Rows:
    """A table with a row for each image, in a plan."""

    read: Callable[[], Array]
    stages: Sequence[Stage]
    width: int


def _stacked(arrays: Sequence[CachedArray]) -> Array:
    return np.concatenate([array.read() for array in arrays])


def keep_parts(planner: Planner, encoding: Encoding, *parts: Array) -> list[KeptFeatures]:
    """Stimuli are kept apart from candidates, so that other analyses can share their features."""
    return [keep_features(planner, encoding, rows) for rows in parts if len(rows)]


def plan_coordinates(planner: Planner, parts: Sequence[KeptFeatures]) -> Rows:
    """The coordinates of these images, one part after another. The first gives the landmarks."""
    first = parts[0]
    count, width = first.array.shape
    marks = np.sort(
        generator(planner.study.seed, "landmarks").permutation(count)[: space.LANDMARKS]
    )
    components = min(len(marks), space.COMPONENTS)
    seconds = width * (2 * len(marks) * GIGAFLOP + 8 * GIGABYTE) / 1e9 + 5e-5
    memory = 1 << 28
    learned = planner.stage("landmarks", 1, [first.stage], marks)
    unit = Unit(partial(_learn, first.array, marks), 0.1 + seconds * len(marks), memory)
    learned = learned.doing("choose coordinates", [unit], summary_bytes=8 * len(marks) * components)
    arrays, stages = [], []
    for part in parts:
        stage = planner.stage("coordinates", 1, [learned, first.stage, part.stage])
        array = stage.entry.array("coordinates", (len(part.array), components), 2048)
        run = partial(_project, first.array, learned.entry, part.array, array)
        units = [Unit(partial(run, r), seconds * (r.stop - r.start), memory) for r in array.chunks]
        arrays.append(array)
        stages.append(stage.doing("find coordinates", units, [array]))
    return Rows(partial(_stacked, arrays), stages, components)


def _distances(features: CachedArray, rows: Array, landmarks: CachedArray, marks: Array) -> Array:
    distances = np.zeros((len(rows), len(marks)))
    for columns in slices(features.shape[1], _COLUMNS):
        distances += space.squared_distances(
            features.take(rows, columns), landmarks.take(marks, columns)
        )
    return distances


def _learn(features: CachedArray, marks: Array) -> Summary:
    scale, whitening = space.learn_space(_distances(features, marks, features, marks))
    return {"marks": marks, "scale": scale, "whitening": whitening}


def _project(
    landmarks: CachedArray, learned: Entry, features: CachedArray, array: CachedArray, rows: slice
) -> None:
    found = learned.summary()
    distances = _distances(features, np.arange(rows.start, rows.stop), landmarks, found["marks"])
    array.write(rows.start, space.coordinates(distances, float(found["scale"]), found["whitening"]))


def _read(entry: Entry, units: int) -> Array:
    return np.concatenate([entry.summary(unit)["rows"] for unit in range(units)])


def _from_summaries(stage: Stage, step: str, units: Sequence[Unit], width: int) -> Rows:
    return Rows(partial(_read, stage.entry, len(units)), [stage.doing(step, units)], width)


def plan_taught(
    planner: Planner, coordinates: Rows, labels: Array, groups: Array, answers: int, rows: slice
) -> Rows:
    """The scores in `rows` of a machine that learns the `labels`, which are -1 where unknown."""
    identity = labels, groups, answers, rows.start, rows.stop
    stage = planner.stage("taught-scores", 1, coordinates.stages, *identity)
    size = len(labels) * (coordinates.width + 10 * answers)
    run = partial(_teach, coordinates.read, labels, groups, answers, rows)
    unit = Unit(run, 0.1 + 6 * size * coordinates.width * GIGAFLOP / 1e9, 40 * size)
    return _from_summaries(stage, "learn true classes", [unit], answers)


def _teach(
    coordinates: Callable[[], Array], labels: Array, groups: Array, answers: int, rows: slice
) -> Summary:
    known = one_hot(labels, answers)
    return {"rows": truth_scores(coordinates(), known, labels >= 0, groups)[rows]}


def native_scores(
    place: str,
    parts: Sequence[KeptFeatures],
    outputs: Sequence[str],
    classes: Sequence[str],
    truths: Array,
) -> Rows:
    """A network's log probabilities, in the order of the answers."""
    columns = pd.Index(outputs).get_indexer(pd.Index(classes))
    if lacking := [classes[code] for code in truths if columns[code] < 0]:
        raise InputError(
            f'{place}: its "outputs" have no class {some(lacking)}, but {some(outputs)}. Use the '
            "names of the answers there."
        )
    read = partial(_in_order, [part.array for part in parts], columns)
    return Rows(read, [part.stage.part(part.stage.key, columns) for part in parts], len(classes))


def _in_order(arrays: Sequence[CachedArray], columns: Array) -> Array:
    """An answer that the network cannot give is as unlikely as its least likely."""
    scores = _stacked(arrays).astype(np.float64)
    return np.column_stack([scores, scores.min(axis=1)])[:, columns]


def plan_statistics(planner: Planner, images: Images, rows: Array) -> Rows:
    """The mean level and the contrast of these images."""
    pixels = images.shape[0] * images.shape[1]
    seconds = 2e-5 + 1e-8 * pixels
    size = per_unit(seconds, 16 * pixels)
    stage = planner.stage("image-statistics", 1, [images.stage], rows, size)
    units = [
        Unit(partial(_measure, images.array, rows[part]), seconds * len(rows[part]), 1 << 26)
        for part in slices(len(rows), size)
    ]
    return _from_summaries(stage, "measure images", units, 2)


def _measure(images: CachedArray, rows: Array) -> Summary:
    return {"rows": space.level_and_contrast(images.take(rows))}
