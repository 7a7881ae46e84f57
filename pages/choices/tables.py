"""The tables of a choices analysis."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.pages.content import Table
from patchyard.pages.observers.wording import (
    bracketed,
    estimate,
    labels,
    marked_table,
    rows,
    word,
)

MODEL = "features", "readout"
Columns = Mapping[str, tuple[str, str]]
"""By heading, a stored figure and its format."""

_BEHAVIOUR = {
    "correct": ("accuracy", ".1%"),
    "reaction time (s)": ("rt", ".3f"),
    "confidence": ("confidence", ".2f"),
}
_POOLED = {heading: (f"pooled_{name}", form) for heading, (name, form) in _BEHAVIOUR.items()}
_LOSS, _R = {"log loss": ("log_loss", ".3f")}, {"r": ("spearman", "+.2f")}


def ranked(node: xr.Dataset) -> list[dict[str, str]]:
    """The models that were fitted, from the lowest log loss up."""
    if "log_loss" not in node:
        return []
    losses = node["log_loss"].to_series().dropna().sort_values(kind="stable")
    return [dict(zip(MODEL, each, strict=True)) for each in losses.index]


def pictured(node: xr.Dataset) -> list[dict[str, str]]:
    """The best model and its rival, as far as the group holds them."""
    names = labels(node, "pictured_model") if "pictured_model" in node else []
    models = [dict(zip(MODEL, name.rsplit("/", 1), strict=True)) for name in names if name]
    return [each for each in models if all(each[key] in node[key].values for key in MODEL)]


def controls(node: xr.Dataset) -> str:
    """The columns of `control`, in a sentence."""
    return " and ".join(node.attrs["control"].rsplit(", ", 1))


def other(model: Mapping[str, str]) -> dict[str, str]:
    return {f"other_{key}": value for key, value in model.items()}


def figure_table(name: str, caption: str, node: xr.Dataset, columns: Columns, *keys: str) -> Table:
    """A row for each combination of the keys that has a value, and a column for each measure."""
    tidy, shown = [], dict[str, object]()
    for heading, (variable, form) in columns.items():
        if variable not in node:
            continue
        spread = labels(node, "measure") if "measure" in node[variable].dims else [None]
        for measure in spread:
            own = node.sel(measure=measure) if measure else node
            found = estimate(own, variable, "value")
            frame = (
                rows(found, *keys)
                if keys
                else pd.DataFrame({k: [v.item()] for k, v in found.items()})
            )
            numbers = frame[["value", "low", "high"]].to_numpy()
            cells = [bracketed(*each, form=form) for each in numbers]
            shown |= {key: frame[key] for key in keys}
            shown[f"{heading}, {word(measure)}" if measure else heading] = cells
            frame.insert(len(keys), "figure", variable)
            tidy.append(frame.assign(measure=measure) if measure else frame)
    text = pd.DataFrame(shown)
    filled = text[(text.drop(columns=list(keys)) != "-").any(axis=1)].reset_index(drop=True)
    return Table(
        name, caption, filled, pd.concat(tidy).dropna(subset="value").reset_index(drop=True)
    )


def _within(columns: Columns, prefix: str) -> Columns:
    return {heading: (prefix + name, form) for heading, (name, form) in columns.items()}


def _behaviour(node: xr.Dataset, *keys: str) -> Table:
    prefix = "condition_" * len(keys)
    caption = (
        f"What people did{' in each condition' * len(keys)}, over answered trials, with 95% "
        "intervals. κ is error consistency between two people, with a missed trial as an error."
    )
    columns = _within(_POOLED | {"κ": ("kappa_people", ".3f")}, prefix)
    return figure_table(f"{prefix}behaviour", caption, node, columns, *keys)


def _predictions(node: xr.Dataset, *keys: str) -> Iterator[Table]:
    prefix, where = "condition_" * len(keys), " in each condition" * len(keys)
    if "log_loss" in node:
        columns = _LOSS | {"explained": ("explained", ".0%")} | _R
        columns |= {"correct": ("model_accuracy", ".1%"), "κ": ("kappa", ".2f")}
        caption = (
            f"Held-out predictions{where}. Log loss is in nats a trial, and lower is better. "
            "Explained is the share of the way from the class to other people."
        )
        yield figure_table(
            f"{prefix}models", caption, node, _within(columns, prefix), *keys, *MODEL
        )
    if "baseline_log_loss" in node:
        caption = f"The baselines{where}. The row of other people is the ceiling."
        floors = _within(_LOSS | _R, f"{prefix}baseline_")
        yield figure_table(f"{prefix}baselines", caption, node, floors, *keys, "baseline")


def disputed(node: xr.Dataset, models: Sequence[dict[str, str]]) -> pd.DataFrame:
    """A row for each of the images on which two models disagree most."""
    first, second = (node.sel(one | other(two)) for one, two in (models, models[::-1]))
    columns = {"stimulus": first["disputed_image"].values}
    for name in ("shown", "distance", "answer", "probability"):
        columns[name] = first[f"disputed_{name}"].values
    for name in ("answer", "probability"):
        columns[f"other_{name}"] = second[f"disputed_{name}"].values
    return pd.DataFrame(columns).dropna()


def _disagreements(node: xr.Dataset) -> Iterator[Table]:
    models = pictured(node)
    if len(models) < 2 or models[0] == models[1]:
        return
    if not all(x in node[key].values for each in models for key, x in other(each).items()):
        return
    tidy, names = disputed(node, models), [name_of(node, each) for each in models]
    shown = pd.DataFrame({"image": tidy["stimulus"], "shown": np.where(tidy["shown"], "yes", "no")})
    for name, side in zip(names, ("", "other_"), strict=True):
        shown[name] = tidy[f"{side}answer"] + tidy[f"{side}probability"].map(" ({:.0%})".format)
    shown["distance"] = tidy["distance"].map("{:.2f}".format)
    caption = (
        f"The images on which {names[0]} and {names[1]} disagree most, with the likeliest answer "
        "of each: these are worth showing next. Distance is the share of answers that differ."
    )
    yield Table("disagreements", caption, shown, tidy.assign(**models[0], **other(models[1])))


def name_of(node: xr.Dataset, model: Mapping[str, str]) -> str:
    saved = node["saved"].sel(features=model["features"])
    return f"{model['features']} ({'saved answers' if saved else model['readout']})"


def tables(node: xr.Dataset) -> list[Table]:
    found = [*_predictions(node), _behaviour(node)]
    if "condition" in node.coords:
        found.append(_behaviour(node, "condition"))
    return [marked_table(node, table) for table in (*found, *_disagreements(node))]


def further_tables(node: xr.Dataset, best: Mapping[str, str] | None) -> Iterator[Table]:
    if best:
        caption = (
            "Each model against the baselines, in paired resamples; above 0 is better. The gain in "
            "log loss is in nats a trial."
        )
        gains = {"log loss": ("log_loss_gain", "+.3f"), "r": ("spearman_gain", "+.2f")}
        floors = node.drop_sel(baseline=["guess", "people"])
        yield figure_table("gains", caption, floors, gains, *MODEL, "baseline")
    if best and node["log_loss"].count() > 1:
        caption = f"Each model less {name_of(node, best)}, in paired resamples, uncorrected."
        apart = {"log loss": ("log_loss_difference", "+.3f"), "r": ("spearman_difference", "+.2f")}
        yield figure_table("differences", caption, node.sel(other(best)), apart, *MODEL)
    if "personal_log_loss" in node:
        floor = (float(each) for each in estimate(node, "personal_baseline_log_loss", "").values())
        caption = (
            "The informed readout, once it also knows each subject's bias and sharpness. With the "
            f"same knowledge, the class gives {bracketed(*floor, form='.3f')}."
        )
        yield figure_table("personal", caption, node, _within(_LOSS, "personal_"), "features")
    if "condition" in node.coords:
        yield from _predictions(node, "condition")
    if node.sizes["subject"] > 1:
        counts = {"trials": node["n_trials"].values, "no answer": node["n_missed"].values}
        caption = "Each subject, with 95% intervals over their trials."
        table = figure_table("subjects", caption, node, _BEHAVIOUR, "subject")
        for heading, values in counts.items():
            table.shown[heading] = table.shown["subject"].map(
                dict(zip(labels(node, "subject"), map(str, values), strict=True))
            )
        yield table
