"""What the statistics of one pair are made from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from patchyard.methods.behaviour.bootstrap import Resampling, jackknife_error
from patchyard.methods.behaviour.levels import Panel
from patchyard.storage.cache import Array, Entry
from patchyard.storage.results.groups import Group
from patchyard.storage.schema.observers import AVERAGED
from patchyard.tasks.observers.fits import SubjectFits
from patchyard.tasks.observers.pairing import Pair
from patchyard.tasks.observers.trials import read_answers
from patchyard.tasks.trials.coded import CodedAnswers


@dataclass(frozen=True)
class PairSources:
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
    identified: bool
    """Whether one name is one stimulus. Without images, it may just be the class."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.subjects, len(self.pair)

    def answers(self) -> CodedAnswers:
        return read_answers(self.trials, self.subjects)

    def resampling(self, answers: CodedAnswers) -> Resampling:
        """Of the subjects and stimuli of these trials."""
        identity, pair = (self.seed, "bootstrap", *self.pair.names), self.pair
        whole = Resampling(self.subjects, pair.classes, self.resamples, identity, pair.groups)
        return whole.among(answers.subject, answers.stimulus)

    def over_stimuli(
        self, answers: CodedAnswers, statistics: Callable[[list[Array]], list[dict[str, Array]]]
    ) -> dict[str, Array]:
        """Each subject's statistics, and how their means would vary with other stimuli.

        `statistics` is given some choices of the trials, and gives arrays (subject, ...) for each.
        """
        sets, freedom = self.resampling(answers).left_out()
        kept = [np.ones(len(answers), bool), *(~stimuli[answers.stimulus] for stimuli in sets)]
        found, *without = statistics(kept)
        for name in [name for name in found if name in AVERAGED]:
            again = np.array([each[name] for each in without])
            found[f"{name}_stimulus_error"] = jackknife_error(found[name], again)
        return found | {"stimulus_freedom": np.array(freedom, np.float64)}

    def voted(self, answers: CodedAnswers) -> Array:
        """The trials that have no truth but the others' majority."""
        voted: Array = self.pair.strata[answers.stimulus] < 0
        return voted

    def responses(self, answers: CodedAnswers, inside: Array | bool = True) -> list[Panel]:
        """Each measure, with the levels that the subjects have in the trials `inside`."""
        values = np.where(inside, answers.controlled(self.measures, self.control), np.nan)
        return answers.panels(self.measures, values, self.shape)

    def distances(self) -> Iterator[Array]:
        """For each model, (subject, stimulus): what is correlated with the answers.

        A choice is hard near the hyperplane, on either side. A rating runs from one class to the
        other, and teaches no labels: it is set against one signed distance for all raters.
        """
        if self.fits:
            return (np.abs(fitted.read("distance")["distance"][:, 1]) for fitted in self.fits)
        return (truth.summary(0, "distance")["distance"][None] for truth in self.truths)

    def predictors(self, inside: Array | bool = True) -> list[Panel]:
        """Each model's distances, with the levels that the subjects have in the cells `inside`."""
        return [Panel.of_table(np.where(inside, each, np.nan)) for each in self.distances()]

    def by_model(self, values: Array) -> Array:
        """With the first axis, of models, split into representations and learners."""
        return values.reshape(*self.models, *values.shape[1:])

    def write(self, group: Group, condition: int | None = None, /, **variables: Array) -> None:
        region = {"pair": self.index} | ({} if condition is None else {"condition": condition})
        for name, values in variables.items():
            group.write(name, values, **region)
