"""The stimuli of a study's experiment: the images that a run analyses, in 8 bits."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from patchyard.methods.networks.preprocessing import eight_bit
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array
from patchyard.storage.files import limits
from patchyard.storage.files.listing import natural
from patchyard.storage.readers.stimulus_list import listed_rows
from patchyard.storage.readers.trials.opaque import opaque_names
from patchyard.studies.errors import InputError
from patchyard.studies.model import Study
from patchyard.studies.problems import suggestion
from patchyard.studies.wording import some
from patchyard.tasks.images.decoding import Images, plan_shown_images
from patchyard.tasks.images.preview import analysed_now
from patchyard.tasks.images.scales import plan_levels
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
    spare: bool
    """It is not on the study's list, and is for practice only."""


@dataclass(frozen=True)
class StimulusPool:
    """A dataset that is checked, but not yet decoded."""

    planner: Planner
    images: Images

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.images.collection.labels or ()), key=natural)

    def prepared(self, answers: Collection[str]) -> list[Stimulus]:
        """The images that a subject may see."""
        collection, (height, width) = self.images.collection, self.images.shape
        labels = collection.labels or [""] * len(collection)
        shown, spare = self._rows(answers)
        rows = np.union1d(shown, spare)
        limits.check_count(
            f"datasets.{self.images.name}",
            len(rows) * height * width,
            limits.EXPERIMENT_PIXELS,
            "pixels of stimuli",
            'Use fewer images, or a smaller "size".',
        )
        levels = plan_levels(self.planner, self.images, rows.tolist())
        pixels, flags = analysed_now(self.planner, self.images, rows)
        names = opaque_names(collection, self.planner.study.seed)
        return [
            Stimulus(
                names[row],
                collection.names[row],
                labels[row],
                eight_bit(image, levels),
                flag,
                row in spare,
            )
            for row, image, flag in zip(rows, pixels, flags, strict=True)
        ]

    def _rows(self, answers: Collection[str]) -> tuple[Array, Array]:
        """The rows to show, and some more for practice if the study lists the first.

        Without a list, they are the classes that a subject can answer, or all if none has a label.
        """
        study, collection = self.planner.study, self.images.collection
        labels, offered = collection.labels, set(answers)
        rows = np.flatnonzero([not labels or labels[r] in offered for r in range(len(collection))])
        if study.experiment.stimuli is None:
            return rows, rows[:0]
        listed = np.array(listed_rows(study.experiment.stimuli, collection))
        if stray := [collection.names[row] for row in np.setdiff1d(listed, rows)]:
            raise InputError(
                f"experiment.stimuli: no key answers the class of {some(stray)}. Add it to "
                '"responses", or take them off the list.'
            )
        others = generator(study.seed, "practice").permutation(np.setdiff1d(rows, listed))
        return listed, others[: study.experiment.practice]


def experiment_stimuli(study: Study) -> StimulusPool:
    """Only the dataset is read, since the trials that the study names may not exist yet."""
    people = [each for kind, _, each in study.analyses() if kind in ("observers", "choices")]
    observed = {each.datasets["dataset"] for each in people if "dataset" in each.datasets}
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
    images = plan_shown_images(planner, names[0])
    if study.experiment.colour is None:
        return StimulusPool(planner, images.shown)
    if study.experiment.colour and not images.in_colour.colour:
        raise InputError(
            f'experiment.colour: datasets.{names[0]} is grey, in its files or by "grey" or '
            '"prepare". Remove one of the keys.'
        )
    return StimulusPool(planner, images.in_colour if study.experiment.colour else images)
