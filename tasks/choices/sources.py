"""What every unit of the analysis reads: the trials, and the folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchyard.methods.behaviour.agreement import majority_of_the_rest
from patchyard.methods.behaviour.bootstrap import Resampling
from patchyard.methods.choices.cells import TrialCells
from patchyard.methods.choices.scores import Scoring
from patchyard.storage.cache import Array, Entry
from patchyard.tasks.trials.coded import CodedAnswers

Scope = Sequence[tuple[int, int]]
"""The column and value of each condition that a trial must have. None at all means every trial."""


@dataclass(frozen=True)
class ChoiceTrials(CodedAnswers):
    """Trials, answered or not. Their `truth` is the other subjects' majority if none is given."""

    given: Array
    """The true class, or -1. Fits know this one alone."""
    right: Array
    """1, 0, or NaN where that is not known. No answer is wrong."""

    @property
    def error(self) -> Array:
        return np.where(self.response < 0, np.nan, 1 - self.right)

    @property
    def voted(self) -> Array:
        """The trials that have no truth but the others' majority, or its tie."""
        return (self.given < 0) & ((self.truth >= 0) | np.isnan(self.right))

    def judged_alone(self, *, counted: bool) -> "ChoiceTrials":
        """With any majority taken among these trials, and no others."""
        if not (voted := self.voted).any():
            return self
        if counted:
            majority = majority_of_the_rest(self.stimulus, self.response)
        else:
            majority = self.others_majority()
        right = np.where(majority < 0, np.nan, self.response == majority)
        return replace(self, right=np.where(voted, right, self.right))

    def inside(self, scope: Scope) -> Array:
        inside = np.ones(len(self), bool)
        for column, value in scope:
            inside &= self.conditions[:, column] == value
        return inside


@dataclass(frozen=True)
class Sources:
    """Images are numbered with the stimuli first, and then the candidates that nobody saw."""

    answered: Entry
    blocks: int
    """The units of that entry."""
    images: Entry
    """Each image's row, true class, group and fold."""
    subjects: int
    stimuli: int
    answers: int
    measures: Sequence[str]
    control: Sequence[int]
    """Which columns of conditions."""
    counted: bool
    """Whether the answers are counts, which do not say who gave them."""
    seed: int
    resamples: int

    def trials(self) -> ChoiceTrials:
        blocks = range(self.blocks)
        return ChoiceTrials.joined([ChoiceTrials(**self.answered.summary(n)) for n in blocks])

    def of_images(self, name: str) -> Array:
        return self.images.summary(0, name)[name]

    @property
    def folds(self) -> Array:
        return self.of_images("folds")

    def cells(self, trials: ChoiceTrials, split: Sequence[int] = ()) -> TrialCells:
        """`split` has the further columns of conditions that a model tells apart."""
        codes = trials.stimulus, trials.crossed(self.control), trials.given, trials.response
        return TrialCells.of(
            *codes,
            self.answers,
            self.of_images("classes"),
            self.of_images("groups"),
            trials.crossed(split),
        )

    def scoring(self, trials: ChoiceTrials) -> tuple[Scoring, Array]:
        """The resampling of these trials, and the stimuli that it numbers."""
        stimuli, own = np.unique(trials.stimulus, return_inverse=True)
        classes, groups = (self.of_images(name)[stimuli] for name in ("classes", "groups"))
        identity = self.seed, "bootstrap"
        resampling = Resampling(self.subjects, classes, self.resamples, identity, groups)
        return Scoring(trials.subject, own, resampling.among(trials.subject, own)), stimuli

    def means(self, trials: ChoiceTrials, images: int) -> Array:
        """(image, measure) after `control`, from these trials alone."""
        values = trials.controlled(self.measures, self.control)
        panels = trials.panels(self.measures, values, (self.subjects, images))
        return np.column_stack([panel.means() for panel in panels])
