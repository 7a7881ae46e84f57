"""Two classes, and the trials that belong to them."""

from dataclasses import dataclass, replace

import numpy as np

from patchyard.methods.behaviour.means import tally
from patchyard.methods.labelled import texts
from patchyard.storage.cache import Array
from patchyard.tasks.trials.table import Labels, Trials


@dataclass(frozen=True)
class Pair:
    """Two classes and their stimuli. Nothing in it depends on the other pairs."""

    names: tuple[str, str]
    stimuli: Array
    rows: Array
    """The stimuli's rows in the dataset."""
    classes: Array
    """For each stimulus: 0, 1, or -1 for a tie."""
    strata: Array
    """The same, but -1 wherever the class comes from answers, which must not decide the folds."""
    groups: Array
    """Stimuli of one group stay in one fold."""

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def label(self) -> str:
        return " vs ".join(self.names)

    def labels(self, whole: Labels) -> Labels:
        own = {"stimuli": self.stimuli, "rows": self.rows, "true_class": self.strata}
        return replace(whole, classes=texts(self.names), **own)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Membership:
    """Where a pair lies in the whole analysis."""

    codes: tuple[int, int]
    """The places of the negative and positive class among all classes."""
    stimuli: Array
    """For each stimulus of the analysis, whether it is one of the pair's."""
    foils: tuple[int, ...] = ()
    """In a task of two classes, the answers that are no class. Each counts as the wrong one."""

    def holds(self, trials: Trials) -> Array:
        """Which trials have both their stimulus and their answer in the pair."""
        answered = np.isin(trials.response, [*self.codes, *self.foils, -1])
        held: Array = self.stimuli[trials.stimulus] & answered
        return held

    def sides(self, classes: Array) -> Array:
        """0 for the negative class, 1 for the positive, and -1 for any other."""
        return np.select([classes == code for code in self.codes], [0, 1], -1).astype(np.int32)

    def select(self, trials: Trials, pair: Pair) -> Trials:
        """The trials that it holds, with stimuli counted within the pair, and classes as sides."""
        kept = trials[self.holds(trials)]
        stimulus = np.cumsum(self.stimuli, dtype=np.int32)[kept.stimulus] - 1
        truth = self.sides(kept.truth)
        response = np.where(
            np.isin(kept.response, self.foils), 1 - truth, self.sides(kept.response)
        )
        own = replace(kept, stimulus=stimulus, response=response, given=pair.strata[stimulus])
        return replace(own, labels=pair.labels(trials.labels)).judged(truth)

    def restore(self, trials: Trials, whole: Labels) -> Trials:
        """The reverse of `select`, for trials that all have a true class."""
        codes, stimulus = np.array(self.codes), np.flatnonzero(self.stimuli)[trials.stimulus]
        own = replace(trials, labels=whole, stimulus=stimulus, response=codes[trials.response])
        return replace(own, given=codes[trials.given], truth=codes[trials.truth])


def label_counts(trials: Trials, labels: Array) -> Array:
    """(subject, stimulus, 2): the number of trials with each label."""
    shape = len(trials.labels.subjects), len(trials.labels.stimuli), 2
    return tally((trials.subject, trials.stimulus, labels), shape)
