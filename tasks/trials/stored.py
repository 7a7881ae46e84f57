"""The trials in the store, as the variables `trial_*`, and how an estimate is named there."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from patchyard.storage.cache import Array
from patchyard.storage.results.groups import Group
from patchyard.storage.schema.answers import TRIALS
from patchyard.tasks.trials.coded import CodedAnswers
from patchyard.tasks.trials.reading import Observations

CHUNK = 1 << 16  # trials to a chunk of the store


@dataclass(frozen=True)
class Names:
    """What the numbers in `CodedAnswers` stand for."""

    subjects: Sequence[str]
    stimuli: Array
    classes: Sequence[str]
    conditions: Mapping[str, Sequence[str]]
    """The values of each column, by its variable in the store."""
    numbers: Sequence[str]
    """Which of rt, confidence and rating there are."""

    @classmethod
    def of(cls, observed: Observations) -> "Names":
        columns = condition_variables(observed)
        conditions = {name: observed.conditions[column] for name, column in columns.items()}
        numbers = [measure for measure in observed.measures if measure != "error"]
        return cls(observed.subjects, observed.stimuli, observed.classes, conditions, numbers)


def condition_variables(observed: Observations) -> dict[str, str]:
    """The column of conditions that each variable holds."""
    variables: dict[str, str] = {}
    for column in observed.conditions:
        name = "trial_" + re.sub(r"[^A-Za-z0-9]", "_", column)[:100]
        while name.lower() in map(str.lower, [*TRIALS, *variables]):
            name += "_"
        variables[name] = column
    return variables


def write_trials(names: Names, answers: CodedAnswers, start: int, group: Group) -> None:
    """Store trials from this row on."""
    texts = {
        "trial_subject": (names.subjects, answers.subject),
        "trial_stimulus": (names.stimuli, answers.stimulus),
        "trial_truth": (names.classes, answers.truth),
    }
    if "rating" not in names.numbers:
        texts["trial_response"] = names.classes, answers.response
    for (variable, values), codes in zip(
        names.conditions.items(), answers.conditions.T, strict=True
    ):
        texts[variable] = values, codes
    rows = slice(start, start + len(answers))
    for variable, (words, codes) in texts.items():
        group.write(variable, np.array([*words, ""], object)[codes], trial=rows)
    for measure in names.numbers:
        group.write(f"trial_{measure}", getattr(answers, measure), trial=rows)


def with_interval(name: str, value: Array, interval: Sequence[Array]) -> dict[str, Array]:
    return {name: value, f"{name}_low": interval[0], f"{name}_high": interval[1]}
