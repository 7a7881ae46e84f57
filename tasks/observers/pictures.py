"""What the report draws of the stimuli: examples, decision images, and the learners in a plane."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from patchyard.methods.behaviour.means import mean
from patchyard.methods.learners.normals import decision_images
from patchyard.methods.learners.plane import fit_in_plane, principal_plane
from patchyard.storage.cache import Array, CachedArray, Entry, slices
from patchyard.storage.results.groups import Group
from patchyard.tasks.images.preview import spread
from patchyard.tasks.observers.fits import SubjectFits
from patchyard.tasks.observers.pairing import Pair

EXAMPLES = 3  # of each class
POINTS = 40  # of each class in the plane
MESH = 25


def write_examples(
    variable: str, images: CachedArray, pair: Pair, index: int, group: Group
) -> None:
    pixels = np.full((2, EXAMPLES, *images.shape[1:]), np.nan, np.float32)
    for side, pictures in enumerate(pixels):
        rows = pair.rows[pair.classes == side]
        chosen = rows[spread(len(rows), EXAMPLES)]
        pictures[: len(chosen)] = images.take(chosen)
    group.write(variable, pixels, pair=index)


def read_normals(truths: Sequence[Entry], fits: Sequence[SubjectFits]) -> Array:
    """Weights (learner, labels, stimulus), for true labels and, with `fits`, the subjects'."""
    normals = [[truth.summary(0, "weight")["weight"] for truth in truths]]
    if fits:
        normals.append([mean(fitted.read("weight")["weight"][:, 1]) for fitted in fits])
    return np.array(normals).swapaxes(0, 1)


def write_decision_images(
    variable: str,
    images: CachedArray,
    rows: Array,
    normals: Callable[[], Array],
    index: int,
    group: Group,
) -> None:
    """Store each learner's normal on pixels."""
    parts = slices(len(rows), max(1, (1 << 22) // prod(images.shape[1:])))
    pictures = decision_images(normals(), ((part, images.take(rows[part])) for part in parts))
    group.write(variable, pictures, pair=index)


def write_plane(space: Entry, classes: Array, learners: Sequence[str], group: Group) -> None:
    """Store the learners' boundaries in two dimensions, as in the paper's Figure 3."""
    sides = [np.flatnonzero(classes == side) for side in (0, 1)]
    sides = [own[spread(len(own), POINTS)] for own in sides]
    chosen = np.concatenate(sides)
    points = principal_plane(space.summary(0, "gram")["gram"][np.ix_(chosen, chosen)])
    drawn = np.full((2, POINTS, 2), np.nan)
    for side, own in enumerate(np.split(points, [len(sides[0])])):
        drawn[side, : len(own)] = own
    decisions, vectors = [], np.full((len(learners), 2 * POINTS, 2), np.nan)
    for index, learner in enumerate(learners):
        decision, marked = fit_in_plane(learner, points, 2.0 * classes[chosen] - 1, MESH)
        decisions.append(decision)
        vectors[index, : len(marked)] = marked
    group.write("plane_point", drawn)
    group.write("plane_decision", decisions)
    group.write("plane_vector", vectors)
