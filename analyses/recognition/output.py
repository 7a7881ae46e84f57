"""The group `recognition/<name>`: every split's predictions, and the errors that follow."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from patchyard.analyses.recognition.design import Predictions, matched_encodings, over_conditions
from patchyard.analyses.recognition.episodes import fit_episodes
from patchyard.analyses.recognition.folding import fit_by_folding
from patchyard.analyses.recognition.from_gram import MAX_VECTORS, fit_from_gram
from patchyard.analyses.recognition.scores import MOST_CONFUSED, plan_scores
from patchyard.analyses.recognition.splits import Splits, plan_splits
from patchyard.analyses.recognition.variables import RECOGNITION
from patchyard.methods.labelled import Variables, along, texts
from patchyard.methods.recognition.errors import METRICS
from patchyard.methods.recognition.robustness import curves_of
from patchyard.storage.cache import Array
from patchyard.storage.results.definitions import NOTES, members
from patchyard.storage.results.groups import Layout
from patchyard.studies.recognition import Recognition
from patchyard.studies.wording import counted
from patchyard.tasks.features.plan import plan_encoding, sweep_coordinates
from patchyard.tasks.images.decoding import Images, plan_images
from patchyard.tasks.planning.outputs import Output
from patchyard.tasks.planning.planner import Planner


def plan(planner: Planner, name: str, section: Recognition) -> list[Output]:
    place = f"recognition.{name}"
    splits = plan_splits(planner, place, section)
    images = plan_images(planner, section.dataset)
    test = plan_images(planner, section.test or section.dataset)
    names, classifiers = planner.study.select(section.features), section.classifiers
    fitted: dict[str, Predictions] = {}
    definitions = {}
    for features in names:
        trained, tested = matched_encodings(planner, features, images, test, place)
        definitions[features] = {**trained.definition}
        if tested.definition != trained.definition:
            definitions[features]["test"] = tested.definition
        if images.conditions or test.conditions:
            fitted[features] = _fit_distorted(planner, features, images, test, splits, classifiers)
        elif splits.test:
            fitted[features] = fit_episodes(planner, trained, tested, splits, classifiers)
        elif splits.fixed_test or len(images) * trained.views > MAX_VECTORS:
            (fitted[features],) = fit_by_folding(planner, trained, [tested], splits, classifiers)
        else:
            fitted[features] = fit_from_gram(planner, trained, splits, classifiers)

    swept = sweep_coordinates(planner, names)
    known = _known(section, names, splits, images, test).assign_coords(swept)
    definition = {
        "dataset": images.definition,
        "test": test.definition if section.test else None,
        "features": members(definitions),
        "classifier": members(classifiers),
        "shots": members(list(splits.train)),
        "splits": splits.definition,
        "split_by": known.attrs["split_by"],
        NOTES: [
            section.model_dump(mode="json", exclude={"episodes"}),
            names,
            list(swept),
            *test.conditions,
        ],
    }
    layout = Layout(f"recognition/{name}", RECOGNITION, definition, known)
    description = _told(section, splits), f"{', '.join(names)}; with {' and '.join(classifiers)}"
    scores = plan_scores(planner, splits, fitted, classifiers, list(test.conditions.values()))
    return [Output(layout, list(scores), description)]


def _fit_distorted(
    planner: Planner,
    features: str,
    images: Images,
    test: Images,
    splits: Splits,
    classifiers: Sequence[str],
) -> Predictions:
    """Every copy of a training image is trained on, and each condition is a test of its own."""
    trained = plan_encoding(planner, images.name, features)
    tested = [
        plan_encoding(planner, test.source.name, features, images.name, distortion)
        for distortion in test.conditions.values() or [()]
    ]
    splits = splits.with_copies(len(images) // len(images.source))
    if splits.test:
        each = [fit_episodes(planner, trained, own, splits, classifiers) for own in tested]
    else:
        each = fit_by_folding(planner, trained, tested, splits, classifiers)
    return over_conditions(each) if test.conditions else each[0]


def _told(section: Recognition, splits: Splits) -> str:
    shots, tested = ", ".join(map(str, splits.train)), section.test or "the rest"
    if section.test and not splits.fixed_test:
        tested = f"the rest, as {section.test} has them"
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


def _known(
    section: Recognition, names: Sequence[str], splits: Splits, images: Images, test: Images
) -> xr.Dataset:
    derived = {"train_copies": images, "test_copies": test}
    conditions, images, test = test.conditions, images.source, test.source
    coords: Variables = {
        "features": texts(names),
        "baseline": texts(names),
        "classifier": texts(section.classifiers),
        "metric": texts(METRICS),
        "shots": list(splits.train),
        "split": np.arange(len(splits)),
        "class": texts(splits.classes),
        "image": texts(images.collection.names),
        "test_image": texts(test.collection.names),
    }
    known = along("shots split example", train=_padded(list(splits.train.values())))
    known |= along("image", cluster=splits.clusters.astype(np.int32))
    known |= along("test_image", test_cluster=splits.test_clusters.astype(np.int32))
    known |= along("test_image", truth=splits.truth)
    known |= _references(section, names, list(splits.train))
    if splits.by_group and images.collection.groups:
        known |= along("image", group=texts(images.collection.groups))
    if conditions:
        coords["condition"] = texts(conditions)
    if conditions and (curves := curves_of(list(conditions.values()))):
        coords["curve"] = texts(curves)
    if splits.names:
        coords |= along("split", episode=texts(splits.names))
    if splits.test:
        known |= along(
            "shots split query", episode_test=np.array([*splits.test.values()], np.int32)
        )
    if len(splits.classes) <= MOST_CONFUSED:
        coords["predicted"] = coords["class"]
    attrs = {
        "dataset": images.name,
        "test": test.name if splits.fixed_test else "",
        **{key: each.name for key, each in derived.items() if each.conditions},
        "published_splits": section.splits == "published",
        "splits": len(splits),
        "split_by": "group" if splits.by_group else "image",
        "repeats": splits.repeats,
        "crossing": splits.crossing,
        "uneven": splits.uneven,
        **{key: splits.sizes.get(key, 0) for key in ("ways", "queries")},
    }
    return xr.Dataset(known, coords, attrs)


def _padded(train: Sequence[Array]) -> Array:
    padded = np.full((len(train), *train[-1].shape), -1, np.int32)
    for each, rows in zip(padded, train, strict=True):
        each[:, : rows.shape[1]] = rows
    return padded


def _references(section: Recognition, names: Sequence[str], shots: list[int]) -> Variables:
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
    known = along("features classifier shots", reference_error=errors)
    known |= along("features classifier", reference_citation=citations)
    if others:
        published, sources = zip(*others.values(), strict=True)
        known |= along("comparison", comparison=texts(others), comparison_citation=texts(sources))
        known |= along("comparison shots", comparison_error=np.array(published, float))
    return known
