"""The variables that an analysis has, and what defines them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from patchyard.storage.results.definitions import CONTENT, NOTES, members
from patchyard.storage.results.groups import Layout
from patchyard.storage.results.variables import Variable
from patchyard.storage.schema import choices as schema
from patchyard.tasks.choices.analysis import ChoiceAnalysis
from patchyard.tasks.choices.disputes import EXAMPLES, RANKS, picture_step
from patchyard.tasks.features.plan import plan_encoding, sweep_coordinates
from patchyard.tasks.images.decoding import plan_images
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.trials.stored import CHUNK, condition_variables


def make_layout(planner: Planner, path: str, analysis: ChoiceAnalysis) -> Layout:
    design, section, images = analysis.design, analysis.section, analysis.images
    observed, trials = design.observed, design.trials
    known, pending = _known(analysis), _pending(analysis)
    features = [name for name in analysis.models if name not in design.saved]
    swept, extra = sweep_coordinates(planner, features)
    for key, values in swept.items():
        known[key] = [*values, *[extra[key].missing] * len(design.saved)]
    for name, column in condition_variables(observed).items() if not section.counts else ():
        extra[name], pending[name] = (
            Variable("trial", "str", f"the column {column}"),
            {"trial": CHUNK},
        )
    sizes = {"trial": design.count, "rank": RANKS, "example": EXAMPLES, "side": 2}
    if images:
        step, shape = picture_step(images.shape), images.shown.array.shape
        sizes |= {"y": -(-shape[1] // step), "x": -(-shape[2] // step), "channel": (*shape, 1)[3]}
    attrs = {
        "simulated": bool(section.simulate),
        "generator": analysis.generator,
        "answers": "counts" if section.counts else "choices",
        "dataset": section.dataset or "",
        "rows_read": observed.rows_read,
        "majority": len(np.unique(trials.stimulus[trials.truth != trials.given])) if trials else 0,
        "has_truth": design.has_truth,
        "identified": design.identified,
        "control": ", ".join(section.control or ()),
        "kappa_within": ", ".join(observed.conditions),
        "candidates": len(design.images["rows"]) - design.stimuli,
    }
    order = [known.get(key) for key in ("features", "readout", "condition")]
    notes = [attrs, observed.dropped, order, list(swept), list(pending), len(design.warnings)]
    # Warnings name files by their paths, and a study that has only moved must stay finished.
    attrs = attrs | {"warnings": json.dumps(list(design.warnings))}
    definition = _definition(planner, analysis) | {NOTES: notes}
    return Layout(path, schema.CHOICES, definition, known, pending, sizes, attrs, extra)


def _definition(planner: Planner, analysis: ChoiceAnalysis) -> dict[str, Any]:
    design, section, dataset = analysis.design, analysis.section, analysis.section.dataset
    definition = section.model_dump(include={"folds", "resamples"}) | {
        "seed": planner.study.seed,
        "dataset": analysis.images.definition if analysis.images else None,
        "features": members(analysis.definitions),
        "readout": members(analysis.readouts),
        "control": sorted(section.control or ()),
        "by": members(", ".join(columns) for columns in section.crossings),
        "candidates": len(design.images["rows"]) - design.stimuli,
        # Either only adds variables, so a later study may turn it on.
        "also": members(
            ["race"] * section.race
            + [f"psychometric {section.curves}"] * bool(section.psychometric)
        ),
    }
    if section.train:
        definition["train"] = plan_images(planner, section.train, dataset).definition
    if section.simulate and dataset:
        features = plan_encoding(planner, dataset, analysis.generator).definition
        definition["simulate"] = section.simulate.model_dump() | {"features": features}
    else:
        hashes = design.observed.hash_conditions()
        definition["answers"] = {CONTENT: design.content}
        definition["condition"] = members({name: {CONTENT: each} for name, each in hashes.items()})
    return definition


def _known(analysis: ChoiceAnalysis) -> dict[str, Any]:
    design, observed = analysis.design, analysis.design.observed
    classes = np.array([*observed.classes, ""], object)
    known: dict[str, Any] = {
        "subject": observed.subjects,
        "stimulus": list(observed.stimuli),
        "answer": observed.classes,
        "truth": list(classes[design.truths]),
        "measure": observed.measures,
        "stimulus_class": list(classes[observed.true_class]),
    }
    if analysis.images:
        known["stimulus_row"] = observed.rows
    if analysis.baselines:
        known["fold"] = design.images["folds"][: design.stimuli]
        known["baseline"] = [
            name for name in schema.BASELINES if analysis.images or name != "image-statistics"
        ]
    if analysis.models:
        known |= {"features": list(analysis.models), "readout": analysis.readouts}
        known |= {"other_features": known["features"], "other_readout": known["readout"]}
        known["saved"] = [name in design.saved for name in analysis.models]
    if observed.dropped:
        known |= {"reason": list(observed.dropped), "n_dropped": list(observed.dropped.values())}
    if design.scopes:
        known["condition"] = list(design.scopes)
        known["condition_by"] = [columns for columns, _ in design.scopes.values()]
    return known


def _pending(analysis: ChoiceAnalysis) -> dict[str, Mapping[str, int]]:
    """Each variable that workers write, with the region that one of them owns."""
    measures, models = analysis.design.observed.measures, bool(analysis.models)
    lacking = {"rt", "confidence"} - set(measures)
    figures = [name for name in schema.BEHAVIOUR if not lacking & set(name.split("_"))]
    figures += [*schema.FLOORS] * bool(analysis.baselines) + [*schema.MODELS] * models
    columns = ["subject", "stimulus", "truth", "response", *measures[1:]]
    families: list[tuple[Any, Iterable[str], dict[str, int]]] = [
        (not analysis.section.counts, [f"trial_{name}" for name in columns], {"trial": CHUNK}),
        (True, [*schema.STIMULI, *figures], {}),
        (models, schema.PREDICTIONS, {"features": 1}),
        (models, schema.COMPARISONS, {}),
        (analysis.personal, schema.PERSONAL, {}),
        (analysis.images, schema.DISPUTES | schema.PICTURES, {}),
        (analysis.design.scopes, [f"condition_{name}" for name in figures], {"condition": 1}),
    ]
    return {name: region for present, names, region in families if present for name in names}
