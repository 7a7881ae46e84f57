"""Images of a dataset as they will be analysed, without a cluster or a cache."""

import numpy as np

from patchyard.methods.faces.alignment import poorly_aligned
from patchyard.storage.cache import Array
from patchyard.storage.readers.images import Scattered
from patchyard.tasks.images.decoding import Images, as_analysed, plan_shown_images
from patchyard.tasks.images.faces import preparing
from patchyard.tasks.planning.planner import Planner

EXAMPLES = 24


def spread(count: int, most: int) -> Array:
    """At most `most` rows, evenly spaced from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def analysed_now(planner: Planner, images: Images, rows: Array) -> tuple[list[Array], Array]:
    """The pixels that a run gives these rising rows, and which are poorly aligned faces."""
    dataset, collection = planner.study.datasets[images.name], images.collection
    if images.alignment is None:
        read = Scattered.of(collection, rows, images.colour).read()
        pixels = [as_analysed(image, images.shape, dataset) for image in read]
        return pixels, np.zeros(len(rows), bool)
    template = planner.opened(images.alignment.stage.entry, images.alignment.learn)
    faces = list(preparing(collection, rows, images.shape, dataset.blur)(template))
    return [face.image for face in faces], poorly_aligned(np.array([face.score for face in faces]))


def preview(planner: Planner, name: str) -> list[tuple[str, Array]]:
    """The title and pixels of images spread through a dataset."""
    images = plan_shown_images(planner, name).shown
    names, labels = images.collection.names, images.collection.labels
    rows = spread(len(images), EXAMPLES)
    pixels, flags = analysed_now(planner, images, rows)
    titled = []
    for row, image, is_poor in zip(rows, pixels, flags, strict=True):
        lines = [names[row]]
        if labels:
            lines.append(f"class {labels[row]}")
        if is_poor:
            lines.append("poorly aligned")
        titled.append(("\n".join(lines), image))
    return titled
