"""What a choices analysis found, in sentences. The first is its answer."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import xarray as xr

from patchyard.pages.choices.tables import name_of, other
from patchyard.pages.observers.wording import ends, labels, listed, number, within, word
from patchyard.storage.plurals import counted

Model = Mapping[str, str]


def findings(node: xr.Dataset, models: Sequence[Model]) -> list[str]:
    """`models` are in order of log loss."""
    predicted = [_answer(node, models), *_figures(node, models[0])] if models else []
    return [*predicted, *_behaviour(node)]


def _who(node: xr.Dataset) -> str:
    if node.attrs["answers"] == "counts":
        return "people"
    noun = "simulated observers" if node.attrs["simulated"] else "subjects"
    return counted(node.sizes["subject"], noun)


def _answer(node: xr.Dataset, models: Sequence[Model]) -> str:
    """Which model is best, by how much, how sure that is, and how far it is from the ceiling."""
    best, *rivals = models
    own, name, task = node.sel(best), name_of(node, best), f"the answers of {_who(node)}"
    known = "the class" if node.attrs["has_truth"] else "how often each answer is given"
    if not own["log_loss_gain_low"].sel(baseline="class") > 0:
        floor = float(own["baseline_log_loss"].sel(baseline="class"))
        return (
            f"No model predicts {task} clearly better than knowing only {known}: the best, {name}, "
            f"has a log loss of {float(own['log_loss']):.3f} nats a trial against {floor:.3f}."
        )
    reach = f"predicts better than knowing only {known}"
    if own["explained"].notnull():
        share = within(*ends(own, "explained"), form=".0%")
        reach = f"gets {share} of the way from knowing only {known} to the ceiling"
    leads = [ends(node.sel({**rival, **other(best)}), "log_loss_difference") for rival in rivals]
    if close := [rival for rival, lead in zip(rivals, leads, strict=True) if not lead[1] > 1e-9]:
        names = listed([name, *(name_of(node, each) for each in close)], "other models")
        return f"For {task}, {names} do best, and cannot be told apart; the first {reach}."
    if not rivals:
        return f"For {task}, {name} {reach}."
    return (
        f"The best model of {task} is {name}: it {reach}, and leads {name_of(node, rivals[0])} by "
        f"{within(*leads[0], form='.3f', unit=' nats a trial')}."
    )


def _figures(node: xr.Dataset, best: Model) -> Iterator[str]:
    own, name = node.sel(best), name_of(node, best)
    floors = node["baseline_log_loss"].to_series().rename({"people": "the ceiling"})
    yield (
        f"For {_who(node)}, the held-out log loss of {name} is {float(own['log_loss']):.3f} nats a "
        f"trial, against {', '.join(f'{x:.3f} for {key}' for key, x in floors.items())}."
    )
    parts, trivial = [], labels(node, "baseline")[-2]
    for measure in labels(node, "measure"):
        each = own.sel(measure=measure, baseline=trivial)
        if each["spearman"].notnull():
            r, floor, top = (float(each[x]) for x in ("spearman", "baseline_spearman", "ceiling"))
            beside = f"{trivial} {number(floor)}, ceiling {number(top)}"
            parts.append(f"{r:.2f} with {word(measure)} ({beside})")
    if parts:
        yield f"Over stimuli, its predictions correlate {listed(parts)}."


def _behaviour(node: xr.Dataset) -> Iterator[str]:
    answers = f"{counted(int(node['counts'].sum()), 'answers')} of {_who(node)}"
    right = "agree with the majority" if node.attrs["majority"] else "are right"
    yield f"Of the {answers}, {within(*ends(node, 'pooled_accuracy'), form='.1%')} {right}."
    if np.isnan(kappa := ends(node, "kappa_people"))[0]:
        return
    two = "simulated observers" if node.attrs["simulated"] else "people"
    text = f"Error consistency between two {two} is κ = {within(*kappa)}"
    if "condition" in node.coords:
        kappas = node["condition_kappa_people"].to_series()
        for columns, own in kappas.groupby(node["condition_by"].values, sort=False):
            if own.count():
                text += f"; with {columns} fixed, it is {own.min():.2f} to {own.max():.2f}"
    yield f"{text}."
