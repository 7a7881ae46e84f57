"""The recognition tasks that settings may be chosen on. None holds Yale, ORL or MNIST test images.

The London set has one photograph of each person, so its other views are simulated.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import io, ndimage

from patchyard.methods.images import resize
from patchyard.methods.recognition.classifiers import fit_classifier
from patchyard.methods.recognition.splits import draw_splits
from patchyard.methods.seeding import generator
from patchyard.storage.readers.images import open_collection
from patchyard.studies.datasets import Dataset

_SIDE = 64  # faces are simulated at this size, then halved
_Y, _X = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]


class Task(NamedTuple):
    images: np.ndarray
    classes: np.ndarray
    shots: int

    def error(self, gram, classifier="ridge", splits=30):
        """The mean error, from the Gram matrix of every view of every image."""
        count, views = len(self.images), len(gram) // len(self.images)
        errors = []
        for train in draw_splits(self.classes, self.shots, splits, seed=0):
            rows = (train[:, None] * views + np.arange(views)).ravel()
            classes = self.classes[train].repeat(views)
            own = gram[np.ix_(rows, rows)]
            fitted = fit_classifier(classifier, own, classes, classes.max() + 1, views)
            test = np.setdiff1d(np.arange(count), train)
            predicted = fitted.scores(gram[rows][:, test * views].T).argmax(axis=1)
            errors.append(np.mean(predicted != self.classes[test]))
        return float(np.mean(errors))


def read(source, count=None):
    """The first images of a source, and their class indices."""
    collection = open_collection(Dataset(images=source))
    images = list(islice(collection.batch(0, count or len(collection)).read(), count))
    if collection.labels is None:
        return images, None
    return images, np.unique(collection.labels[: len(images)], return_inverse=True)[1]


def sample(images, classes, per_class, shots, side):
    rows = draw_splits(classes, per_class, 1, seed=1)[0]
    return Task(np.stack([resize(images[row], (side, side)) for row in rows]), classes[rows], shots)


def from_matlab(path, side, order):
    """The images and classes of one of Cai's files."""
    data = io.loadmat(path)
    images = [row.reshape(side, side, order=order) for row in data["fea"]]
    return images, data["gnd"].ravel().astype(int) - 1


def _bump(y, x, height, width):
    return np.exp(-0.5 * (((_Y - y) / height) ** 2 + ((_X - x) / width) ** 2))


def _simulate(photograph, eyes, rng, pose, light):
    """One view of a face on a generic head: turned, with another expression, lit from one side."""
    depth = np.sqrt((1.3 - _X**2 - 0.4 * _Y**2).clip(0.05)) + 0.3 * _bump(0.1, 0, 0.25, 0.11)
    depth -= 0.12 * (_bump(-0.35, -0.4, 0.13, 0.2) + _bump(-0.35, 0.4, 0.13, 0.2))
    # Positions are complex, x + iy, in half sides from the middle of the view.
    noise = rng.normal(size=(2, 6, 6))
    wobble = resize(noise[0], _X.shape) + 1j * resize(noise[1], _X.shape)
    wobble *= 0.02 + 0.05 * _bump(0.55, 0, 0.3, 0.4)
    turn, twist, shift = pose * rng.normal(size=(3, 2)) @ [1, 1j]
    on_head = (_X + 1j * _Y) * (1 + 0.07 * twist) + 0.05 * shift
    on_head += (0.2 * turn.real + 0.1j * turn.imag) * (depth - 0.8)
    source = eyes.mean() + (on_head + wobble + 0.35j) * np.diff(eyes) / 0.8
    view = ndimage.map_coordinates(photograph, [source.imag, source.real], order=1, mode="nearest")
    down, across = np.gradient(depth, 2 / _SIDE)
    azimuth, elevation = light * rng.uniform(-1, 1, 2) * [1.5, 0.5]
    facing = np.cos(azimuth) - np.sin(azimuth) * across - np.sin(elevation) * down
    view *= 0.12 + (facing / np.sqrt(1 + down**2 + across**2)).clip(0)
    return resize(view + rng.normal(0, 3, view.shape), (32, 32))


def simulated_faces(people=40, views=5):
    """Two tasks: faces under changes of light, and under changes of pose."""
    faces = open_collection(Dataset(images="builtin:london", landmarks="builtin:london"))
    photographs = [resize(each, (169, 169)) for each in faces.batch(0, people).read()]
    pupils = faces.landmarks[:people, :2] @ [1, 1j] / 8
    for name, pose, light in [("faces, light", 0.3, 1.0), ("faces, pose", 1.0, 0.3)]:
        rng = generator(0, name)
        images = [
            _simulate(photograph, eyes, rng, pose, light)
            for photograph, eyes in zip(photographs, pupils, strict=True)
            for _ in range(views)
        ]
        yield name, Task(np.stack(images), np.arange(people).repeat(views), 2)


def development_tasks(coil20, usps):
    """Every task by its name, given the paths of COIL20.mat and USPS.mat."""
    return {
        "COIL20": sample(*from_matlab(coil20, 32, "F"), per_class=10, shots=2, side=32),
        "USPS": sample(*from_matlab(usps, 16, "C"), per_class=25, shots=3, side=16),
        "MNIST": sample(*read("builtin:mnist-train", 1000), per_class=40, shots=10, side=18),
        **dict(simulated_faces()),
    }
