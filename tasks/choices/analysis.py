"""A choices analysis in a plan: its trials, and the fits of its baselines and models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from patchyard.storage.files.limits import check_count
from patchyard.storage.results.definitions import CONTENT
from patchyard.studies.choices import Choices
from patchyard.studies.errors import InputError
from patchyard.studies.wording import quoted, some
from patchyard.tasks.choices import spaces
from patchyard.tasks.choices.design import ChoiceDesign, plan_design
from patchyard.tasks.choices.fits import Fitting, FoldFits
from patchyard.tasks.choices.sources import Sources
from patchyard.tasks.choices.trials import plan_trials
from patchyard.tasks.features.networks import plan_native
from patchyard.tasks.features.plan import plan_encoding
from patchyard.tasks.images import copies
from patchyard.tasks.images.decoding import Images, plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage
from patchyard.tasks.trials.reading import coded

MAX_MODELS = 200  # representations × readouts, each of which is compared with every other


@dataclass(frozen=True)
class ChoiceAnalysis:
    place: str
    section: Choices
    fitting: Fitting
    images: Images | None
    readouts: Sequence[str]
    baselines: tuple[FoldFits, Stage] | None
    """None if stimuli cannot be held out."""
    models: Mapping[str, tuple[FoldFits, Stage]]
    """The representations, and then the models with saved answers."""
    definitions: Mapping[str, Any]
    """What decides each of those."""
    generator: str
    """The representation that drives simulated observers."""

    @property
    def design(self) -> ChoiceDesign:
        return self.fitting.design

    @property
    def sources(self) -> Sources:
        return self.fitting.sources

    @property
    def personal(self) -> bool:
        return self.fitting.personal and bool(self.images) and "informed" in self.readouts


def plan_analysis(planner: Planner, place: str, section: Choices) -> ChoiceAnalysis:
    study, dataset = planner.study, section.dataset
    images = plan_images(planner, dataset) if dataset else None
    collection = copies.with_copies_grouped(planner, images) if images else None
    key = place, collection and collection.groups
    design = planner.opened(key, lambda: plan_design(place, section, collection, study.seed))
    names = study.select(section.features) if dataset else []
    readouts = _readouts(place, section, design)
    count = (len(names) + len(design.saved)) * len(readouts)
    check_count(place, count, MAX_MODELS, "features × readouts", 'Name fewer "features".')

    generator, evidence = "", None
    if section.simulate and dataset:
        generator = section.simulate.features or names[0]
        evidence = _evidence(planner, place, dataset, generator, design)
    sources, needs = plan_trials(planner, section, design, evidence)
    fitting = Fitting(planner, design, sources, needs, section.race)
    statistics = spaces.plan_statistics(planner, images, design.observed.rows) if images else None
    baselines = fitting.baselines(statistics) if design.folds else None

    models, definitions, natives = {}, dict[str, Any](), len(design.saved)
    fitted = list(dict.fromkeys([*readouts, *["informed"] * section.race]))
    parts = np.split(design.images["rows"], [design.stimuli])
    for name in names:
        assert dataset is not None
        encoding, fixed = plan_encoding(planner, dataset, name), {}
        if "native" in readouts and (native := plan_native(planner, dataset, name)):
            kept = spaces.keep_parts(planner, native.encoding, *parts)
            classes = native.classes, design.observed.classes, design.truths
            fixed["native"] = spaces.native_scores(f"features.{name}", kept, *classes)
            natives += 1
        if section.train:
            fixed["truth"] = _trained(planner, place, section, name, design)
        coordinates = None
        if set(fitted) - {"native", *fixed}:
            coordinates = spaces.plan_coordinates(
                planner, spaces.keep_parts(planner, encoding, *parts)
            )
        models[name] = fitting.readouts(fitted, coordinates, fixed)
        definitions[name] = encoding.definition
    for name, saved in design.saved.items():
        if name in models:
            raise InputError(
                f"{place}.models: {quoted(name)} is also the name of features. Rename those."
            )
        models[name] = fitting.saved(readouts, saved)
        definitions[name] = {"answers": {CONTENT: saved.content}}
    if "native" in readouts and not natives:
        raise InputError(
            f'{place}.readouts: "native" needs a network with "outputs", or saved "models". Add '
            "one, or remove that readout."
        )
    return ChoiceAnalysis(
        place, section, fitting, images, readouts, baselines, models, definitions, generator
    )


def _readouts(place: str, section: Choices, design: ChoiceDesign) -> list[str]:
    teachable = design.has_truth or bool(section.train)
    readouts: list[str] = [*(section.readouts or ["truth"] * teachable + ["people", "informed"])]
    if section.dataset is None:
        return ["native"] * bool(design.saved)
    if "truth" in readouts and not teachable:
        raise InputError(
            f'{place}.readouts: no stimulus has a true class for "truth" to learn. Give the '
            'dataset "labels", the trials a "truth" or a dataset to "train" on, or remove it.'
        )
    return list(dict.fromkeys([*readouts, *["native"] * bool(design.saved)]))


def _evidence(
    planner: Planner, place: str, dataset: str, features: str, design: ChoiceDesign
) -> spaces.Rows:
    if features not in (known := planner.study.representations):
        raise InputError(
            f"{place}.simulate.features: there are no features {quoted(features)}. Choose from "
            f"{some(known)}."
        )
    observed, stimuli = design.observed, slice(design.stimuli)
    kept = spaces.keep_parts(planner, plan_encoding(planner, dataset, features), observed.rows)
    known_of = observed.true_class, design.images["groups"][stimuli], len(observed.classes)
    return spaces.plan_taught(planner, spaces.plan_coordinates(planner, kept), *known_of, stimuli)


def _trained(
    planner: Planner, place: str, section: Choices, features: str, design: ChoiceDesign
) -> spaces.Rows:
    """The scores of a `truth` readout that learns from the dataset `train`."""
    assert section.train is not None
    assert section.dataset is not None
    observed, teacher = design.observed, plan_images(planner, section.train, section.dataset)
    own, collection = plan_images(planner, section.dataset), teacher.collection
    labels = coded(pd.Series(collection.labels or [None] * len(teacher)), observed.classes)[1]
    groups, shown = np.split(copies.clusters(planner, teacher, own), [len(teacher)])
    labels = np.where(np.isin(groups, shown[observed.rows]), -1, labels)
    if lacking := [observed.classes[code] for code in design.truths if code not in labels]:
        raise InputError(
            f"{place}.train: datasets.{section.train} has no image of {some(lacking)} that is not "
            'a stimulus, or in the group of one. Check its "labels", or name another dataset.'
        )
    encodings = [
        plan_encoding(planner, section.train, features, section.dataset),
        plan_encoding(planner, section.dataset, features),
    ]
    if encodings[0].width != encodings[1].width:
        raise InputError(
            f"{place}.train: {features} has {encodings[0].width:,} features on {section.train}, "
            f'but {encodings[1].width:,} on {section.dataset}. Give both datasets one "size".'
        )
    rows, parts = np.flatnonzero(labels >= 0), np.split(design.images["rows"], [design.stimuli])
    kept = spaces.keep_parts(planner, encodings[0], rows)
    kept += spaces.keep_parts(planner, encodings[1], *parts)
    unknown = np.full(len(design.images["rows"]), -1)
    return spaces.plan_taught(
        planner,
        spaces.plan_coordinates(planner, kept),
        np.append(labels[rows], unknown),
        np.append(groups[rows], unknown),
        len(observed.classes),
        slice(len(rows), None),
    )
