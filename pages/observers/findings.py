"""What an observers analysis found, in sentences. The first is its answer."""

import numpy as np
import xarray as xr

from patchyard.pages.observers.wording import (
    MODEL,
    ends,
    labels,
    leaders,
    listed,
    named,
    number,
    within,
    word,
)
from patchyard.studies.wording import counted


def findings(node: xr.Dataset) -> list[str]:
    pairs = labels(node, "pair")
    scope = f"On {pairs[0]}" if len(pairs) == 1 else f"On average over {len(pairs)} pairs"
    noun = "raters" if node.attrs["answers"] == "ratings" else "subjects"
    if node.attrs["simulated"]:
        noun = "simulated observers"
    subjects, found = counted(node.sizes.get("subject", 0), noun), []
    if "spearman" in node and (best := leaders(node["overall_agreement"])):
        found += [f"{scope}, {_answer(node, best, subjects)}.", _measures(node, best[0], subjects)]
    if "d_prime" in node:
        found.append(f"{scope}, {subjects} {_behaviour(node)}.")
    if "m_ratio" in node and node["overall_group_m_ratio"].notnull():
        found.append(
            f"The confidence of the {noun} reflects {_estimate(node, 'group_m_ratio')} of the "
            "sensitivity of their choices (the M-ratio)."
        )
    if "truth_error" in node and node["overall_truth_error"].count():
        found.append(f"{scope}, {_truth(node)}.")
    if "task_accuracy" in node:
        found[0] = f"{_whole_task(node)} {found[0]}"
    return found


def _truth(node: xr.Dataset) -> str:
    """These errors have no intervals, so no model is named for having the least."""
    errors = node["overall_truth_error"]
    span = " to ".join(dict.fromkeys(f"{float(each):.1%}" for each in (errors.min(), errors.max())))
    return f"held-out error on true labels is {span}, for {counted(int(errors.count()), 'models')}"


def _estimate(node: xr.Dataset, name: str) -> str:
    """A mean over pairs, with its interval if there is one pair."""
    interval = ends(node, name)[1:, 0] if node.sizes["pair"] == 1 else (np.nan, np.nan)
    return within(float(node[f"overall_{name}"]), *interval)


def _whole_task(node: xr.Dataset) -> str:
    pairs = "The pair leaves" if node.sizes["pair"] == 1 else "A pair leaves"
    return (
        f"In the whole task of {int(node['task_classes'])} classes, "
        f"{number(float(node['task_accuracy']), '.1%')} of the answers were right. {pairs} out "
        f"{number(float(node['errors_left_out']), '.0%')} of the errors on its stimuli; a "
        "[choices.NAME] section keeps them all."
    )


def _answer(node: xr.Dataset, best: list[dict[str, str]], subjects: str) -> str:
    """Which model is best, by how much, how sure that is, and how far it is from the ceiling."""
    scores = node["overall_agreement"].transpose(*MODEL).to_series().dropna()
    order = scores.sort_values(ascending=False, kind="stable").index
    models = [dict(zip(MODEL, each, strict=True)) for each in order]
    rivals = [model for model in models if model != best[0]]
    reach = f"a mean r of {scores.max():.2f}"
    if (ceiling := node["agreement_ceiling"]).notnull():
        reach += f" where the ceiling is {float(ceiling):.2f}"
    task = f"the responses of {subjects}"
    if "agreement_low" not in node:  # a group of release 1.0.0 has no intervals to rank by
        return f"for {task}, {named(best[:1])} reaches {reach}"
    if not node["overall_agreement_low"].sel(best[0]) > 0:
        return f"no model clearly predicts {task}: at most, {named(best[:1])} reaches {reach}"
    if not rivals:
        return f"{named(best)} predicts {task}: it reaches {reach}"
    leads = [_lead(node, best[0], rival) for rival in rivals]
    lead = f"leads {named(rivals[:1])} by {within(*leads[0])}, and reaches {reach}"
    if close := [rival for rival, (_, low, _) in zip(rivals, leads, strict=True) if not low > 1e-9]:
        return f"{named([best[0], *close])} cannot be told apart on {task}: the first {lead}"
    return f"{named(best)} best predicts {task}: it {lead}"


def _lead(node: xr.Dataset, model: dict[str, str], rival: dict[str, str]) -> list[float]:
    cell = model | {f"other_{key}": label for key, label in rival.items()}
    return list(ends(node.sel(cell), "overall_agreement_difference"))


def _measures(node: xr.Dataset, model: dict[str, str], subjects: str) -> str:
    """A model that was picked from several is given no interval that ignores the picking."""
    parts, picked = [], node["overall_agreement"].count() > 1
    for measure in labels(node, "measure"):
        own = node.sel(model).sel(measure=measure)
        if own["overall_spearman"].notnull():
            r = number(float(own["overall_spearman"])) if picked else _estimate(own, "spearman")
            parts.append(f"{r} with {word(measure)}")
    distance = f"distance from the hyperplane of {named([model])}"
    return f"For {subjects}, {distance} correlates {listed(parts)}."


def _behaviour(node: xr.Dataset) -> str:
    error = float(node["overall_group_subject_mean"].sel(measure="error"))
    return (
        f"got {number(error, '.1%')} of the answers wrong, in "
        f"{counted(node.sizes['trial'], 'trials')}, with a mean d′ of "
        f"{_estimate(node, 'group_d_prime')}"
    )
