"""The stimuli of a study's experiment: the images that a run analyses, in 8 bits."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from patchyard.storage import limits
from patchyard.storage.cache import Array
from patchyard.storage.listing import natural
from patchyard.storage.trials.opaque import opaque_names
from patchyard.studies.errors import InputError
from patchyard.studies.model import Study
from patchyard.studies.problems import suggestion
from patchyard.tasks.inputs.images import Images, plan_images
from patchyard.tasks.inputs.preview import analysed_now
from patchyard.tasks.planning.planner import Planner, places


@dataclass(frozen=True)
class Stimulus:
    name: str
    """What the page calls it."""
    image: str
    """What the dataset calls it."""
    label: str
    pixels: Array
    poorly_aligned: bool


@dataclass(frozen=True)
class Stimuli:
    """A dataset that is checked, but not yet decoded."""

    planner: Planner
    images: Images

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.images.collection.labels or ()), key=natural)

    def prepared(self, answers: Collection[str]) -> list[Stimulus]:
        """The images of the classes that a subject can answer, or all if none has a label."""
        collection, (height, width) = self.images.collection, self.images.shape
        labels = collection.labels or [""] * len(collection)
        rows = np.flatnonzero([not collection.labels or label in answers for label in labels])
        limits.check_count(
            f"datasets.{self.images.name}",
            len(rows) * height * width,
            limits.EXPERIMENT_PIXELS,
            "pixels of stimuli",
            'Use fewer images, or a smaller "size".',
        )
        pixels, flags = analysed_now(self.planner, self.images, rows)
        if not (self.images.faces or next(collection.batch(0, 1).read()).dtype == np.uint8):
            # Other types have no agreed white. One scale for all keeps their contrasts comparable.
            low, high = min(each.min() for each in pixels), max(each.max() for each in pixels)
            for each in pixels:
                each[:] = (each - low) * (255 / (high - low or 1))
        names = opaque_names(collection, self.planner.study.seed)
        return [
            Stimulus(names[row], collection.names[row], labels[row], _eight_bit(image), flag)
            for row, image, flag in zip(rows, pixels, flags, strict=True)
        ]


def experiment_stimuli(study: Study) -> Stimuli:
    """Only the dataset is read, since the trials that the study names may not exist yet."""
    observed = {section.dataset for section in study.observers.values() if section.dataset}
    chosen = study.experiment.dataset
    names = [chosen] if chosen else list(observed or study.datasets)
    if len(names) > 1:
        raise InputError(f'experiment: set "dataset" to one of {", ".join(sorted(names))}.')
    if not names:
        raise InputError(f"{study.name} has no images to show. Add a [datasets.NAME] section.")
    if names[0] not in study.datasets:
        hint = suggestion(names[0], study.datasets, "Add a [datasets.NAME] section.")
        raise InputError(f'experiment.dataset: there is no dataset "{names[0]}". {hint}')
    planner = Planner(study, places(study, None, None)[1])
    return Stimuli(planner, plan_images(planner, names[0]))


def _eight_bit(image: Array) -> Array:
    return np.asarray(image.round().clip(0, 255), np.uint8)
