"""Two classes, and the trials that belong to them."""

from dataclasses import dataclass, replace

import numpy as np

from patchyard.methods.behaviour.means import tally
from patchyard.storage.cache import Array
from patchyard.tasks.trials.coded import CodedAnswers


@dataclass(frozen=True)
class Pair:
    """Two classes and their stimuli."""

    names: tuple[str, str]
    codes: tuple[int, int]
    """The places of the negative and positive class among all classes."""
    members: Array
    """For each stimulus of the analysis, whether it is one of the pair's."""
    classes: Array
    """For each of the pair's stimuli: 0, 1, or -1 for a tie."""
    strata: Array
    """The same, but -1 wherever the class comes from answers, which must not decide the folds."""
    groups: Array
    """Stimuli of one group stay in one fold."""
    rows: Array
    """The stimuli's rows in the dataset."""
    foils: tuple[int, ...] = ()
    """In a task of two classes, the answers that are no class. Each counts as the wrong one."""

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def label(self) -> str:
        return " vs ".join(self.names)

    def widen(self, values: Array) -> Array:
        """From the pair's stimuli on the last axis to all stimuli, with the others missing."""
        missing = np.nan if values.dtype.kind == "f" else -1
        wide = np.full((*values.shape[:-1], len(self.members)), missing, values.dtype)
        wide[..., self.members] = values
        return wide

    def holds(self, answers: CodedAnswers) -> Array:
        """Which trials have both their stimulus and their answer in the pair."""
        answered = np.isin(answers.response, [*self.codes, *self.foils, -1])
        held: Array = self.members[answers.stimulus] & answered
        return held

    def sides(self, classes: Array) -> Array:
        """0 for the negative class, 1 for the positive, and -1 for any other."""
        return np.select([classes == code for code in self.codes], [0, 1], -1).astype(np.int32)

    def select(self, answers: CodedAnswers) -> CodedAnswers:
        """The trials that it holds, with stimuli counted within the pair, and classes as sides."""
        kept = answers[self.holds(answers)]
        stimulus = np.cumsum(self.members, dtype=np.int32)[kept.stimulus] - 1
        response, truth = self.sides(kept.response), self.sides(kept.truth)
        response = np.where(np.isin(kept.response, self.foils), 1 - truth, response)
        return replace(kept, stimulus=stimulus, response=response, truth=truth)


def label_counts(answers: CodedAnswers, labels: Array, shape: tuple[int, int]) -> Array:
    """(subject, stimulus, 2): the number of trials with each label."""
    return tally((answers.subject, answers.stimulus, labels), (*shape, 2))
