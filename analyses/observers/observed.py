"""The trials of one pair, as every statistic of them sees them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from patchyard.analyses.observers.pairing import Pair
from patchyard.analyses.observers.variables import AVERAGED
from patchyard.methods.behaviour.bootstrap import Resampling, jackknife_error
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.labelled import Variables, along
from patchyard.storage.cache import Array
from patchyard.tasks.trials.table import Trials


@dataclass(frozen=True)
class Observed:
    trials: Trials
    pair: Pair
    control: Sequence[int]
    """The columns of conditions whose means are removed."""
    seed: int
    resamples: int

    @property
    def subjects(self) -> int:
        return len(self.trials.labels.subjects)

    @property
    def measures(self) -> Sequence[str]:
        return self.trials.labels.measures

    def resampling(self, trials: Trials) -> Resampling:
        """Of the subjects and stimuli of these trials."""
        identity, pair = (self.seed, "bootstrap", *self.pair.names), self.pair
        whole = Resampling(self.subjects, pair.classes, self.resamples, identity, pair.groups)
        return whole.among(trials.subject, trials.stimulus)

    def responses(self, trials: Trials, inside: Array | bool = True) -> list[Panel]:
        """Each measure, with the levels that the subjects have in the trials `inside`."""
        values = np.where(inside, trials.controlled(self.control), np.nan)
        return trials.panels(values, len(self.pair))

    def over_stimuli(
        self, trials: Trials, statistics: Callable[[list[Array]], list[Variables]]
    ) -> Variables:
        """Each subject's statistics, and how their means would vary with other stimuli.

        `statistics` is given some choices of the trials, and gives arrays (subject, ...) for each.
        """
        sets, freedom = self.resampling(trials).left_out()
        kept = [np.ones(len(trials), bool), *(~stimuli[trials.stimulus] for stimuli in sets)]
        found, *without = statistics(kept)
        for name, (dims, values) in list(found.items()):
            if name in AVERAGED or f"condition_{name}" in AVERAGED:
                again = np.array([each[name][1] for each in without])
                found[f"{name}_stimulus_error"] = dims[1:], jackknife_error(values, again)
        return found | along("", stimulus_freedom=float(freedom))
