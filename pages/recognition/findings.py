"""Which model is best, by how much, and how sure that is."""

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.pages.content import Table
from patchyard.pages.recognition.stored import choices, ranking
from patchyard.pages.recognition.wording import METRIC_NAMES, bracketed, shots_text

_NAMED = 4


def finding(node: xr.Dataset) -> str:
    """The answer in one sentence, from a group's figures in one metric.

    Several representations are compared with each other, each with its closest classifier.
    """
    models = ranking(node)
    if node.sizes["features"] > 1:
        # A representation is behind only if it is so with every classifier.
        unsure = ~(models["low"] > 0)
        models = pd.concat([models[unsure], models[~unsure]]).drop_duplicates("features")
    best, others = models.iloc[0], models.iloc[1:]
    error = f"{best['error']:.1%} {METRIC_NAMES[node['metric'].item()]} {_when(node)}"
    guessing = f"guessing gives {1 - 1 / choices(node):.0%}"
    if others.empty:
        sure = _interval(best["error_low"], best["error_high"], 1)
        return f"The only model, {best['model']}, has {error} ({sure}; {guessing})."
    tied = others[~(others["low"] > 0)]
    rival = (others if tied.empty else tied).iloc[0]
    digits = 2 if 0 < rival["lead"] < 0.001 else 1
    lead = (
        f"has {error} ({guessing}), and leads {rival['model']} by {100 * rival['lead']:.{digits}f} "
        f"points ({_interval(rival['low'], rival['high'], digits)})"
    )
    if tied.empty:
        return f"The best model is {best['model']}: it {lead}."
    names = [best["model"], *tied["model"]]
    if len(names) > _NAMED:
        names[_NAMED - 1 :] = [f"{len(names) - _NAMED + 1} more"]
    listed = f"{', '.join(names[:-1])} and {names[-1]}"
    return f"The models {listed} cannot be told apart: {best['model']} {lead}."


def _interval(low: float, high: float, digits: int) -> str:
    if np.isnan(low):
        return "an interval needs splits with different training images"
    return f"95% interval {100 * low:.{digits}f} to {100 * high:.{digits}f}"


def ranking_table(node: xr.Dataset) -> Table:
    models, metric = ranking(node), METRIC_NAMES[node["metric"].item()]
    errors = map(bracketed, models["error"], models["error_low"], models["error_high"])
    _, *leads = map(bracketed, models["lead"], models["low"], models["high"])
    shown = {"model": [*models["model"]], metric: [*errors], "behind the best": ["", *leads]}
    caption = (
        f"The models in order of {metric} {_when(node)}, in percent, with 95% intervals that "
        f"hold together for the {len(models)} models. A model "
        "cannot be told from the best if the last column's interval reaches 0."
    )
    return Table("ranking", caption, pd.DataFrame(shown), models)


def _when(node: xr.Dataset) -> str:
    shots = node["shots"].values
    if len(shots) == 1:
        return f"at {shots_text(shots[0])}"
    return f"averaged over {shots[0]} {'and' if len(shots) == 2 else 'to'} {shots[-1]} shots"
