"""Which model is best, by how much, and how sure that is."""

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.pages.content import Table
from patchyard.pages.recognition.stored import choices, ranking
from patchyard.pages.recognition.wording import METRIC_NAMES, bracketed, shots_text

_NAMED = 4


def finding(name: str, node: xr.Dataset) -> str:
    """The answer in one sentence, from a group's figures in one metric."""
    models = ranking(node)
    best, metric = models.iloc[0], METRIC_NAMES[node["metric"].item()]
    error = (
        f"{best['error']:.1%} {metric} {_when(node)} (guessing gives {1 - 1 / choices(node):.0%})"
    )
    if len(models) == 1:
        return f"On {name}, {best['model']} has {error}."
    second = models.iloc[1]
    digits = 1 if second["lead"] >= 0.001 or second["lead"] == 0 else 2
    lead, low, high = (f"{100 * second[key]:.{digits}f}" for key in ("lead", "low", "high"))
    sure = (
        "one split gives no interval"
        if np.isnan(second["low"])
        else f"95% interval {low} to {high}"
    )
    lead = f"leads {second['model']} by {lead} points ({sure})"
    tied = list(models.loc[~(models["low"] > 0), "model"])
    if len(tied) == 1:
        return f"On {name}, {best['model']} is best: it has {error}, and {lead}."
    if len(tied) > _NAMED:
        tied[_NAMED - 1 :] = [f"{len(tied) - _NAMED + 1} more"]
    return (
        f"On {name}, {', '.join(tied[:-1])} and {tied[-1]} cannot be told apart: {best['model']} "
        f"has {error}, and {lead}."
    )


def ranking_table(node: xr.Dataset) -> Table:
    models, metric = ranking(node), METRIC_NAMES[node["metric"].item()]
    errors = map(bracketed, models["error"], models["error_low"], models["error_high"])
    _, *leads = map(bracketed, models["lead"], models["low"], models["high"])
    shown = {"model": [*models["model"]], metric: [*errors], "behind the best": ["", *leads]}
    caption = (
        f"The models in order of {metric} {_when(node)}, in percent, with 95% intervals. A model "
        "cannot be told from the best if the last column's interval reaches 0."
    )
    return Table("ranking", caption, pd.DataFrame(shown), models)


def _when(node: xr.Dataset) -> str:
    shots = node["shots"].values
    if len(shots) == 1:
        return f"at {shots_text(shots[0])}"
    return f"averaged over {shots[0]} {'and' if len(shots) == 2 else 'to'} {shots[-1]} shots"
