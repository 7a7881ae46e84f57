"""Scoring each model, and writing its predictions and errors into `recognition/<name>`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from patchyard.methods.recognition.errors import (
    Design,
    Outcome,
    compare,
    count_confusions,
    score_model,
    with_ends,
)
from patchyard.methods.recognition.uncertainty import Effects, Sampling
from patchyard.storage.cache import Entry, Summary
from patchyard.storage.results.groups import Group
from patchyard.storage.results.variables import DONE
from patchyard.storage.schema.recognition import METRICS
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit
from patchyard.tasks.recognition.design import Predictions
from patchyard.tasks.recognition.splits import Splits

MOST_CONFUSED = 2048  # classes; with more, their square would outgrow the predictions

Read = Callable[[], Outcome]


def plan_model(
    planner: Planner, splits: Splits, fitted: Predictions, classifier: str, cell: dict[str, int]
) -> tuple[list[Stage], Unit]:
    """The stages that score a model at each number of shots, and the unit that stores it all."""
    classes, stages, parts = len(splits.classes), [], []
    for shots in splits.train:
        design, (source, read) = splits.design(shots), fitted[classifier, shots]
        identity = classifier, shots, vars(design), classes
        unit = Unit(
            partial(_score, read, design, classes),
            0.02 + 5e-7 * design.size + 6e-4 * classes,
            160 * design.size,
        )
        stages.append(planner.stage("errors", 1, source, *identity).doing("score models", [unit]))
        parts.append((read, design, stages[-1].entry))
    sizes = [design.size for _, design, _ in parts]
    run = partial(_write_model, parts, classes, cell)
    return stages, Unit(run, 0.03 * len(sizes) + 6e-8 * sum(sizes), 32 * max(sizes))


def _score(read: Read, design: Design, classes: int) -> Summary:
    outcome = read()
    scores = score_model(design, design.fair(outcome.predicted), outcome.missed, classes)
    summary = {"class_error": scores.class_error}
    for metric, (effects, sampling) in scores.means.items():
        summary |= {f"{metric} {name}": values for name, values in effects._asdict().items()}
        summary[f"{metric} sampling"] = np.array(sampling)
    return summary


def _read_mean(scored: Entry, metric: str) -> tuple[Effects, Sampling]:
    names = [f"{metric} {name}" for name in (*Effects._fields, "sampling")]
    *effects, sampling = scored.summary(0, *names).values()
    return Effects(*effects), Sampling(*sampling)


def _write_model(
    parts: Sequence[tuple[Read, Design, Entry]], classes: int, cell: dict[str, int], group: Group
) -> None:
    """There is a part for each number of shots, and `cell` is the model's place."""
    figures = []
    for shots, (read, design, scored) in enumerate(parts):
        outcome, scores = read(), scored.summary()
        predicted = design.fair(outcome.predicted)
        name = "prediction" if design.test is None else "episode_prediction"
        group.write(name, predicted, shots=shots, **cell)
        if classes <= MOST_CONFUSED:
            counts = count_confusions(design.answers(), predicted, classes)
            group.write("confusion", counts, shots=shots, **cell)
        figures.append(
            {
                **{metric: scores[f"{metric} errors"] for metric in METRICS},
                **with_ends({"class_error": scores["class_error"]}),
                "n_components": outcome.components,
                "penalty": outcome.penalty,
            }
        )
    for name in figures[0]:
        group.write(name, [each[name] for each in figures], **cell)
    group.write("status", DONE, **cell)


def write_comparisons(scored: Sequence[Sequence[Sequence[Entry]]], group: Group) -> None:
    """From the scores by features, classifier and shots."""
    compared = [
        compare([[[_read_mean(each, metric) for each in model] for model in row] for row in scored])
        for metric in METRICS
    ]
    for name in compared[0]:
        group.write(name, [figures[name] for figures in compared])
