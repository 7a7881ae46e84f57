"""The group `recognition/<name>`: every split's predictions, and the errors that follow."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from patchyard.methods.recognition.errors import count_confusions, split_errors, summarise
from patchyard.storage.cache import Array
from patchyard.storage.results.definitions import AT_LEAST, NOTES, members
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.schema.recognition import RECOGNITION, SUMMARIES
from patchyard.storage.schema.variables import DONE
from patchyard.studies.recognition import Recognition
from patchyard.tasks.inputs.images import plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output, Stage, Unit
from patchyard.tasks.recognition.design import Splits, matched_encodings, plan_design
from patchyard.tasks.recognition.folding import fit_by_folding
from patchyard.tasks.recognition.from_gram import MAX_VECTORS, fit_from_gram
from patchyard.tasks.representations.plan import sweep_coordinates

_MOST_CONFUSED = 2048  # classes; with more, their square would outgrow the predictions


def plan_recognition(planner: Planner, name: str, section: Recognition) -> list[Output]:
    place, study = f"recognition.{name}", planner.study
    design = planner.opened(place, lambda: plan_design(planner, place, section))
    images = plan_images(planner, section.dataset)
    test = plan_images(planner, section.test or section.dataset)
    names = study.select(section.features)
    needs: list[Stage] = []
    writers, definitions = [], {}
    for index, features in enumerate(names):
        trained, tested = matched_encodings(planner, features, images, test, place)
        definitions[features] = {**trained.definition}
        if tested.definition != trained.definition:
            definitions[features]["test"] = tested.definition
        if design.fixed_test or len(images) * trained.views > MAX_VECTORS:
            fitted = fit_by_folding(planner, trained, tested, design, section.classifiers)
        else:
            fitted = fit_from_gram(planner, trained, design, section.classifiers)
        needs += fitted.needs
        for column, classifier in enumerate(section.classifiers):
            reads = [fitted.read[classifier, shots] for shots in section.shots]
            run = partial(_write, reads, design.fixed_test, len(design.classes), index, column)
            size = design.splits * len(test)
            writers.append(Unit(run, len(reads) * (0.02 + 3e-8 * size), 16 * size))

    swept, extra = sweep_coordinates(study, names)
    published = section.splits == "published"
    definition = {
        "dataset": images.definition,
        "test": test.definition if section.test else None,
        "features": members(definitions),
        "classifier": members(section.classifiers),
        "shots": members(section.shots),
        "splits": "published" if published else {"seed": study.seed, AT_LEAST: section.splits},
        NOTES: [section.model_dump(mode="json"), names, list(swept)],
    }
    known = {
        "features": names,
        "baseline": names,
        "classifier": section.classifiers,
        "shots": section.shots,
        "split": np.arange(design.splits),
        "class": design.classes,
        "image": images.collection.names,
        "test_image": test.collection.names,
        "truth": design.truth,
        "train": _padded(design),
        **_references(section, names),
        **swept,
    }
    cell = {"features": 1, "classifier": 1}
    pending = dict.fromkeys(["error", "n_components", "status"], cell)
    pending["prediction"] = cell | {"shots": 1}
    pending |= {summary: {} for summary in SUMMARIES}
    if len(design.classes) <= _MOST_CONFUSED:
        known["predicted"], pending["confusion"] = design.classes, pending["prediction"]
    attrs = {"dataset": images.name, "test": section.test or "", "published_splits": published}
    attrs["splits"] = design.splits
    layout = Layout(
        f"recognition/{name}", RECOGNITION, definition, known, pending, attrs=attrs, extra=extra
    )
    description = (
        f"{design.splits} {'published' if published else 'random'} splits of {images.name} at "
        f"{', '.join(map(str, section.shots))} shots, tested on {section.test or 'the rest'}",
        f"{', '.join(names)}; with {' and '.join(section.classifiers)}",
    )
    steps = {"store errors": writers, "compare models": [Unit(_summarise)]}
    return [Output(layout, steps, needs, description)]


def _padded(design: Splits) -> Array:
    longest = max(rows.shape[1] for rows in design.train.values())
    train = np.full((len(design.train), design.splits, longest), -1, np.int32)
    for padded, rows in zip(train, design.train.values(), strict=True):
        padded[:, : rows.shape[1]] = rows
    return train


def _references(section: Recognition, names: Sequence[str]) -> dict[str, Any]:
    errors = np.full((len(names), len(section.classifiers), len(section.shots)), np.nan)
    citations = np.full(errors.shape[:2], "", object)
    others: dict[str, tuple[list[float], str]] = {}
    for row in section.reference or []:
        printed = dict(zip(row.shots, row.error, strict=True))
        values = [printed.get(shots, np.nan) for shots in section.shots]
        if row.features is None:
            others[row.label or row.citation] = values, row.citation
        elif row.features in names and row.classifier in section.classifiers:
            cell = names.index(row.features), section.classifiers.index(row.classifier)
            errors[cell], citations[cell] = values, row.citation
    known: dict[str, Any] = {"reference_error": errors, "reference_citation": citations}
    if others:
        known["comparison"] = list(others)
        known["comparison_error"], known["comparison_citation"] = zip(*others.values(), strict=True)
    return known


def _write(
    reads: Sequence[Callable[[], tuple[Array, Array]]],
    fixed_test: bool,
    classes: int,
    features: int,
    classifier: int,
    group: Group,
) -> None:
    truth, cell = group.read("truth"), {"features": features, "classifier": classifier}
    errors, components = [], []
    for shots, (read, train) in enumerate(zip(reads, group.read("train"), strict=True)):
        predictions, kept = read()
        if not fixed_test:
            np.put_along_axis(predictions, train[:, train[0] >= 0], -1, axis=1)
        errors.append(split_errors(truth, predictions))
        components.append(kept)
        group.write("prediction", predictions, shots=shots, **cell)
        if classes <= _MOST_CONFUSED:
            counts = count_confusions(truth, predictions, classes)
            group.write("confusion", counts, shots=shots, **cell)
    group.write("error", errors, **cell)
    group.write("n_components", components, **cell)
    group.write("status", DONE, **cell)


def _summarise(group: Group) -> None:
    for name, values in summarise(group.read("error")).items():
        group.write(name, values)
