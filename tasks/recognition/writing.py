"""Writing a model's predictions into `recognition/<name>`, with the errors that follow."""

from collections.abc import Callable, Sequence

import numpy as np

from patchyard.methods.recognition.errors import (
    Outcome,
    class_errors,
    count_confusions,
    share_tested,
    summarise,
)
from patchyard.storage.cache import Array
from patchyard.storage.results.groups import Group
from patchyard.storage.schema.recognition import METRICS
from patchyard.storage.schema.variables import DONE

MOST_CONFUSED = 2048  # classes; with more, their square would outgrow the predictions


def write_model(
    reads: Sequence[Callable[[], Outcome]], classes: int, cell: dict[str, int], group: Group
) -> None:
    """`reads` gives the outcome at each number of shots, and `cell` is the model's place."""
    attrs, figures = group.attrs, []
    for shots, read in enumerate(reads):
        outcome, truth = read(), group.read("truth")
        predicted = outcome.predicted
        if attrs["ways"]:
            truth = truth[group.read("episode_test", shots=shots)]
        elif not attrs["test"]:
            apart = group.read("group") if attrs["split_by"] == "group" else np.arange(len(truth))
            predicted[_trained_on(apart, group.read("train", shots=shots))] = -1
        name = "episode_prediction" if attrs["ways"] else "prediction"
        group.write(name, predicted, shots=shots, **cell)
        if classes <= MOST_CONFUSED:
            counts = count_confusions(truth, predicted, classes)
            group.write("confusion", counts, shots=shots, **cell)
        figures.append(
            {
                "error": share_tested(predicted != truth, predicted),
                "top5_error": share_tested(outcome.missed, predicted),
                "n_components": outcome.components,
                "penalty": outcome.penalty,
                **class_errors(truth, predicted, classes),
            }
        )
    for name in figures[0]:
        group.write(name, [each[name] for each in figures], **cell)
    group.write("status", DONE, **cell)


def _trained_on(groups: Array, train: Array) -> Array:
    """(split, image): whether the split trains on an image of this one's group."""
    distinct, index = np.unique(groups, return_inverse=True)
    seen = np.zeros((len(train), len(distinct)), bool)
    np.put_along_axis(seen, index[train[:, train[0] >= 0]], True, axis=1)
    return seen[:, index]


def write_summaries(group: Group) -> None:
    for name, values in summarise(map(group.read, METRICS)).items():
        group.write(name, values)
