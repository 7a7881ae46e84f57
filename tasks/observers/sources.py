"""What the statistics of one pair are made from, and how an estimate is stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, Entry
from patchyard.storage.results.groups import Group
from patchyard.tasks.answers.coded import CodedAnswers
from patchyard.tasks.observers.fits import SubjectFits
from patchyard.tasks.observers.pairing import Pair
from patchyard.tasks.observers.trials import read_answers


@dataclass(frozen=True)
class Sources:
    index: int
    pair: Pair
    subjects: int
    trials: Entry
    measures: Sequence[str]
    control: Sequence[int]
    """The columns of conditions whose means are removed."""
    seed: int
    resamples: int
    models: tuple[int, int]
    """The numbers of representations and of learners."""
    truths: Sequence[Entry]
    """For each representation, each learner's fit to all true labels."""
    fits: Sequence[SubjectFits]
    """The same for each subject. Ratings have none."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.subjects, len(self.pair)

    def answers(self) -> CodedAnswers:
        return read_answers(self.trials, self.subjects)

    def drawing(
        self, stimuli: Array | slice = slice(None)
    ) -> tuple[Array, int, np.random.Generator, Array]:
        """The last arguments of a bootstrap. Every statistic draws the same resamples."""
        rng = generator(self.seed, "bootstrap", *self.pair.names)
        return self.pair.classes[stimuli], self.resamples, rng, self.pair.groups[stimuli]

    def distances(self) -> Array:
        """(model, subject, stimulus): what is correlated with the answers.

        A choice is hard near the hyperplane, on either side. A rating runs from one class to the
        other, and teaches no labels: it is set against one signed distance for all raters.
        """
        if not self.fits:
            return np.array([[truth.summary(0, "distance")["distance"]] for truth in self.truths])
        return np.array([np.abs(fitted.read("distance")["distance"][:, 1]) for fitted in self.fits])

    def by_model(self, values: Array) -> Array:
        """With the first axis, of models, split into representations and learners."""
        return values.reshape(*self.models, *values.shape[1:])

    def write(self, group: Group, condition: int | None = None, /, **variables: Array) -> None:
        region = {"pair": self.index} | ({} if condition is None else {"condition": condition})
        for name, values in variables.items():
            group.write(name, values, **region)
