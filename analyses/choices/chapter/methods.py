"""The methods paragraph of a choices analysis."""

from collections.abc import Iterator, Mapping
from typing import Any

import xarray as xr

from patchyard.analyses.choices.chapter.tables import controls
from patchyard.pages.wording import corrected, kappa_scope, labels

_READOUTS = {
    "truth": "The truth readout learned the true classes{}; answers set only its temperature and "
    "lapse rate.",
    "native": "The native readout was a model's own output, with a temperature and a lapse rate.",
    "people": "The people readout learned the square roots of the shares of the answers.",
    "informed": "The informed readout learned the same, and also knew the true class.",
}


def methods(name: str, node: xr.Dataset, section: Mapping[str, Any]) -> str:
    sentences = [*_answers(name, node, section), *_predictions(node, section)]
    units = "stimuli" if section["counts"] else "subjects and stimuli"
    sentences.append(
        f"Intervals are 95%, centred on the estimate, with the width of {section['resamples']:,} "
        f"bootstrap resamples of {units}; differences are paired."
        + corrected(node, "models or pairs")
    )
    return " ".join(sentences)


def _answers(name: str, node: xr.Dataset, section: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f'The analysis "{name}" took {int(node["counts"].sum()):,} choices among '
        f"{node.sizes['answer']:,} answers, for {node.sizes['stimulus']:,} stimuli."
    )
    if simulation := section["simulate"]:
        yield (
            f"Its {node.sizes['subject']:,} observers are simulated, and no person was tested. "
            f"Each saw {simulation['coverage']:.0%} of the stimuli, and answered by a race of "
            f"diffusions whose drifts came from {node.attrs['generator']}, which favours that "
            "representation."
        )
    if limits := (section["trials"] or {}).get("rt_limits"):
        yield f"Trials outside {limits[0]:g} to {limits[1]:g} s were left out."
    if count := node.attrs["majority"]:
        yield (
            f"For {count:,} stimuli with no true class, an error was disagreement with the "
            "majority, which no fit was told, and ties were not scored."
        )
    if missed := int(node["n_missed"].sum()):
        yield f"The {missed:,} trials with no answer counted as wrong in κ, and in nothing else."
    yield (
        "Error consistency is κ on being right or wrong (Geirhos, Meding & Wichmann, 2020)"
        f"{kappa_scope(node)}."
    )


def _predictions(node: xr.Dataset, section: Mapping[str, Any]) -> Iterator[str]:
    if "fold" not in node:
        return
    yield f"Predictions were held out in {int(node['fold'].max()) + 1} folds over stimuli."
    if control := controls(node):
        yield (
            f"Every model and baseline knew the conditions of {control}, each had a temperature of "
            "its own, and their effects were removed before correlating."
        )
    if section["dataset"]:
        yield (
            "Readouts were ridge regressions with a Gaussian kernel, whose penalty and softmax "
            "were fitted by leaving out each training stimulus with its group. Error, time and "
            "confidence were predicted from the margin between the best two classes, after Graf & "
            "Wichmann (2004), and by readouts that learn from people also from the features."
        )
    taught = f" of {section['train']}" if section["train"] else ""
    for readout in labels(node, "readout") if "readout" in node.coords else ():
        yield _READOUTS[readout].format(taught)
    statistics = ", and image-statistics added mean level and contrast" * bool(section["dataset"])
    yield (
        "The class baseline came from the answers to the other stimuli of that class"
        f"{statistics}. The people baseline was the other people's answers to the stimulus, shrunk "
        "towards the class, and the ceiling of Spearman's r was the root of the split-half "
        "reliability."
    )
    if "ceiling_log_loss" in node:
        yield (
            "The ceiling of log loss was extrapolated from all the other people and from half of "
            "them, by the Spearman-Brown law. A model's floor was its readout without features."
        )
