"""The variables that an analysis has, and what defines them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from patchyard.methods.behaviour.agreement import sole
from patchyard.methods.learners import load_learner
from patchyard.storage.cache import fingerprint
from patchyard.storage.results.definitions import CONTENT, NOTES, members
from patchyard.storage.results.groups import Layout
from patchyard.storage.results.variables import Variable
from patchyard.storage.schema import observers as schema
from patchyard.storage.schema.inputs import CHANNELS
from patchyard.tasks.observers.behaviour import LEVELS
from patchyard.tasks.observers.correlations import BINS
from patchyard.tasks.observers.design import trials_each
from patchyard.tasks.observers.pairs import Analysis
from patchyard.tasks.observers.pictures import EXAMPLES, MESH, POINTS
from patchyard.tasks.observers.trials import BLOCK
from patchyard.tasks.trials.stored import CHUNK, condition_variables

_SIZES = {"level": LEVELS, "bin": BINS, "example": EXAMPLES, "point": POINTS, "axis": 2}
_SIZES |= {"vector": 2 * POINTS, "plane_y": MESH, "plane_x": MESH}


def count_trials(analysis: Analysis) -> int:
    design, simulation = analysis.design, analysis.section.simulate
    if simulation:
        return simulation.subjects * sum(trials_each(simulation, pair) for pair in design.pairs)
    return len(design.answers or ())


def make_layout(
    path: str, analysis: Analysis, seed: int, swept: tuple[dict[str, Any], dict[str, Variable]]
) -> Layout:
    design, section, images = analysis.design, analysis.section, analysis.images
    conditions = {
        name: Variable("trial", "str", f"the column {column}")
        for name, column in condition_variables(design).items()
    }
    sizes = _SIZES | analysis.sizes | {"trial": count_trials(analysis)}
    if images:
        sizes |= {"y": images.shape[0], "x": images.shape[1]}
    generator = ""
    if section.simulate and analysis.generating:
        generator = f"{section.simulate.learner} on {analysis.generating[0]}"
    attrs = {
        "simulated": bool(section.simulate),
        "generator": generator,
        "answers": "choices" if analysis.choices else "ratings" if design.measures else "none",
        "dataset": section.dataset or "",
        "subjects": len(design.subjects),
        "rows_read": design.rows_read,
        "majority": int(design.by_majority.sum()),
        "control": ", ".join(section.control or ()),
        "kappa_within": ", ".join(design.conditions),
    }
    known = _known(analysis) | swept[0]
    pending = _pending(analysis) | {name: {"trial": CHUNK} for name in conditions}
    order = [known.get(key) for key in ("features", "learner", "pair", "condition")]
    notes = [attrs, design.dropped, order, list(swept[0]), list(pending)]
    definition = _definition(analysis, seed) | {NOTES: notes}
    extra = conditions | swept[1]
    return Layout(path, schema.OBSERVERS, definition, known, pending, sizes, attrs, extra)


def _definition(analysis: Analysis, seed: int) -> dict[str, Any]:
    design, section = analysis.design, analysis.section

    def grid(learner: str) -> list[float]:
        return [*map(float, section.grids.get(learner, load_learner(learner).grid))]

    definition = section.model_dump(include={"folds", "inner_folds", "resamples"}) | {
        "seed": seed,
        "dataset": analysis.images.definition if analysis.images else None,
        "features": members({name: each.definition for name, each in analysis.encodings.items()}),
        "learner": members({name: {"grid": grid(name)} for name in analysis.learners}),
        "pair": members(
            {
                pair.label: {"stimuli": {CONTENT: fingerprint(pair.rows, pair.classes)}}
                for pair in design.pairs
            }
        ),
        "control": sorted(section.control or ()),
        "by": members(section.by or ()),
        "condition": members(
            {name: {CONTENT: each} for name, each in design.condition_hashes.items()}
        ),
    }
    if section.simulate and analysis.generating:
        definition["simulate"] = members(
            section.simulate.model_dump()
            | {
                "features": analysis.generating[1].definition,
                "grid": grid(section.simulate.learner),
            }
        )
    if design.answers is not None:
        definition["answers"] = members({CONTENT: design.content})
    return definition


def _known(analysis: Analysis) -> dict[str, Any]:
    design = analysis.design
    known: dict[str, Any] = {
        "pair": [pair.label for pair in design.pairs],
        "negative": [pair.names[0] for pair in design.pairs],
        "positive": [pair.names[1] for pair in design.pairs],
        "side": schema.SIDES,
        "stimulus": list(design.stimuli),
        "stimulus_class": list(np.array([*design.classes, ""], object)[sole(design.leaders)]),
        "in_pair": [pair.members for pair in design.pairs],
    }
    if analysis.images:
        known |= {"features": list(analysis.encodings), "learner": analysis.learners}
        known |= {"stimulus_row": design.rows, "labels": schema.LABELS[: 1 + analysis.choices]}
    if analysis.colour:
        known["channel"] = CHANNELS
    if design.subjects:
        known |= {"subject": design.subjects, "measure": design.measures}
    if design.subjects and analysis.images:
        known |= {"other_features": known["features"], "other_learner": known["learner"]}
    if analysis.choices:
        known |= {"other_measure": design.measures, "outcome": schema.OUTCOMES}
    if design.outside:
        known["n_outside"] = design.outside
    if design.dropped:
        known |= {"reason": list(design.dropped), "n_dropped": list(design.dropped.values())}
    if analysis.conditions:
        known["condition"] = list(analysis.conditions)
    return known | dict(design.task)


def _pending(analysis: Analysis) -> dict[str, Mapping[str, int]]:
    """Each variable that workers write, with the region that one of them owns."""
    design, generating = analysis.design, analysis.generating
    images, answered, choices = analysis.images is not None, bool(design.subjects), analysis.choices
    pair, conditions = {"pair": 1}, bool(analysis.conditions)
    rated = "confidence" in design.measures
    subjects = pair | {"features": 1, "subject": BLOCK}
    columns = ["subject", "stimulus", "truth"]
    columns += [name for name, present in (("response", choices), ("pair", generating)) if present]
    columns += [measure for measure in design.measures if measure != "error"]
    families: list[tuple[Any, Any, dict[str, int]]] = [
        (answered, [f"trial_{column}" for column in columns], {"trial": CHUNK}),
        (images, schema.SPACE | schema.TRUTH, pair | {"features": 1}),
        (images and choices, schema.FITS, subjects),
        (images and choices, ["distance", "prediction", "weight"], subjects | {"learner": 1}),
        (answered, schema.ANSWERS, pair),
        (choices, schema.CHOICES, pair),
        (rated, schema.METACOGNITION, pair),
        (images and answered, schema.CORRELATIONS, pair),
        (images and choices, schema.COMPARISONS, pair),
        (generating and generating[0] in analysis.encodings, schema.RECOVERY, pair),
        (conditions, schema.CONDITIONS, pair | {"condition": 1}),
        (conditions and rated, schema.CONDITION_METACOGNITION, pair | {"condition": 1}),
        (conditions and images, schema.CONDITION_CORRELATIONS, pair | {"condition": 1}),
        (images, ["example_pixels", *analysis.pixels], pair),
        (analysis.colour, ["example_colour"], pair),
        (images, schema.PLANE, {}),
    ]
    pending = {name: region for present, names, region in families if present for name in names}
    averaged = [name for name in schema.AVERAGED if name in pending]
    pending |= {f"{name}_stimulus_error": pending[name] for name in averaged}
    summaries = [name for name, source in schema.SUMMARISED.items() if source in pending]
    return {**pending, **{name: {} for name in summaries}}
