"""The group `recognition/<name>`: every split's predictions, and the errors that follow."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from patchyard.storage.cache import Array, Entry
from patchyard.storage.results.definitions import NOTES, members
from patchyard.storage.results.groups import Layout
from patchyard.storage.schema.recognition import METRICS, OF_A_MODEL, RECOGNITION, SUMMARIES
from patchyard.studies.recognition import Recognition
from patchyard.studies.wording import counted
from patchyard.tasks.features.plan import sweep_coordinates
from patchyard.tasks.images.decoding import Images, plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Output, Stage, Unit
from patchyard.tasks.recognition.design import matched_encodings
from patchyard.tasks.recognition.episodes import fit_episodes
from patchyard.tasks.recognition.folding import fit_by_folding
from patchyard.tasks.recognition.from_gram import MAX_VECTORS, fit_from_gram
from patchyard.tasks.recognition.splits import Splits, plan_splits
from patchyard.tasks.recognition.writing import MOST_CONFUSED, plan_model, write_comparisons


def plan_recognition(planner: Planner, name: str, section: Recognition) -> list[Output]:
    place, study = f"recognition.{name}", planner.study
    splits = plan_splits(planner, place, section)
    images = plan_images(planner, section.dataset)
    test = plan_images(planner, section.test or section.dataset)
    names, classifiers = study.select(section.features), section.classifiers
    needs: list[Stage] = []
    writers, definitions = [], {}
    scored: list[list[list[Entry]]] = [[] for _ in names]
    for index, features in enumerate(names):
        trained, tested = matched_encodings(planner, features, images, test, place)
        definitions[features] = {**trained.definition}
        if tested.definition != trained.definition:
            definitions[features]["test"] = tested.definition
        if splits.test:
            fitted = fit_episodes(planner, trained, tested, splits, classifiers)
        elif splits.fixed_test or len(images) * trained.views > MAX_VECTORS:
            fitted = fit_by_folding(planner, trained, tested, splits, classifiers)
        else:
            fitted = fit_from_gram(planner, trained, splits, classifiers)
        for column, classifier in enumerate(classifiers):
            cell = {"features": index, "classifier": column}
            stages, writer = plan_model(planner, splits, fitted, classifier, cell)
            needs += [*stages, *(source for stage in stages for source in stage.needs)]
            scored[index].append([stage.entry for stage in stages])
            writers.append(writer)

    swept, extra = sweep_coordinates(planner, names)
    noted = section.model_dump(mode="json", exclude={"episodes"})
    split_by = "group" if splits.by_group else "image"
    definition = {
        "dataset": images.definition,
        "test": test.definition if section.test else None,
        "features": members(definitions),
        "classifier": members(classifiers),
        "shots": members(list(splits.train)),
        "splits": splits.definition,
        "split_by": split_by,
        NOTES: [noted, names, list(swept)],
    }
    known, pending = _variables(splits, images, test)
    known |= {"features": names, "baseline": names, "classifier": classifiers, **swept}
    known |= _references(section, names, list(splits.train))
    attrs = {
        "dataset": images.name,
        "test": section.test or "",
        "published_splits": section.splits == "published",
        "splits": len(splits),
        "split_by": split_by,
        "repeats": splits.repeats,
        "crossing": splits.crossing,
        "uneven": splits.uneven,
        **{key: splits.sizes.get(key, 0) for key in ("ways", "queries")},
    }
    layout = Layout(
        f"recognition/{name}", RECOGNITION, definition, known, pending, attrs=attrs, extra=extra
    )
    description = _told(section, splits), f"{', '.join(names)}; with {' and '.join(classifiers)}"
    effects = len(writers) * len(splits.train) * (3 * len(splits) + 3 * len(test))
    seconds = 0.05 + 1e-3 * len(needs) + 5e-8 * effects * len(names)
    writers.append(Unit(partial(write_comparisons, scored), seconds, 40 * effects))
    return [Output(layout, {"store errors": writers}, needs, description)]


def _told(section: Recognition, splits: Splits) -> str:
    shots, tested = ", ".join(map(str, splits.train)), section.test or "the rest"
    kind = "published splits" if section.splits == "published" else "random splits"
    if splits.test:
        kind = f"{'given' if splits.names else 'random'} {splits.sizes['ways']}-way episodes"
        tested = f"{splits.sizes['queries']} of each class from {tested}"
    told = f"{len(splits)} {kind} of {section.dataset} at {shots} shots, tested on {tested}"
    if splits.crossing:
        return f"{told}; {counted(splits.crossing, 'test images')} with their like in training"
    if splits.by_group:
        told += ", with no group on both sides"
    if splits.repeats:
        told += f"; {counted(splits.repeats, 'repeats')} of an image left out"
    return told


def _variables(
    splits: Splits, images: Images, test: Images
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that are known from the splits, and the chunks of those that workers write."""
    known: dict[str, Any] = {
        "metric": METRICS,
        "shots": list(splits.train),
        "split": np.arange(len(splits)),
        "class": splits.classes,
        "image": images.collection.names,
        "test_image": test.collection.names,
        "truth": splits.truth,
        "cluster": splits.clusters,
        "test_cluster": splits.test_clusters,
        "train": _padded(list(splits.train.values())),
    }
    if splits.by_group and images.collection.groups:
        known["group"] = images.collection.groups
    if splits.names:
        known["episode"] = splits.names
    if splits.test:
        known["episode_test"] = np.array(list(splits.test.values()))
    model = {"features": 1, "classifier": 1}
    pending = dict.fromkeys(OF_A_MODEL, model) | {name: dict[str, int]() for name in SUMMARIES}
    pending["episode_prediction" if splits.test else "prediction"] = model | {"shots": 1}
    if len(splits.classes) <= MOST_CONFUSED:
        known["predicted"], pending["confusion"] = splits.classes, model | {"shots": 1}
    return known, pending


def _padded(train: Sequence[Array]) -> Array:
    padded = np.full((len(train), *train[-1].shape), -1, np.int32)
    for each, rows in zip(padded, train, strict=True):
        each[:, : rows.shape[1]] = rows
    return padded


def _references(section: Recognition, names: Sequence[str], shots: list[int]) -> dict[str, Any]:
    errors = np.full((len(names), len(section.classifiers), len(shots)), np.nan)
    citations = np.full(errors.shape[:2], "", object)
    others: dict[str, tuple[list[float], str]] = {}
    for row in section.reference or []:
        printed = dict(zip(row.shots, row.error, strict=True))
        values = [printed.get(each, np.nan) for each in shots]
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
