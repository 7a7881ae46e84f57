"""Which model is best, by how much, and how sure that is."""

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.pages.recognition.tables import estimates, shots_text

_NAMED = 4


def ranking(node: xr.Dataset) -> pd.DataFrame:
    """A row for each model, the best first, with the best's `lead` over it."""
    models = estimates(node, "lead", "lead").assign(error=node["overall_error"].values.ravel())
    models["name"] = models["features"]
    if node.sizes["classifier"] > 1:
        models["name"] += " (" + models["classifier"] + ")"
    return models.sort_values("lead", kind="stable")


def finding(name: str, node: xr.Dataset) -> str:
    models, shots = ranking(node), node["shots"].values
    best, others = models.iloc[0], models.iloc[1:]
    when = f"at {shots_text(shots[0])}"
    if len(shots) > 1:
        when = f"averaged over {shots[0]} to {shots[-1]} shots"
    error = f"{best['error']:.1%} error {when}"
    if others.empty:
        return f"On {name}, {best['name']} has {error}."
    second = others.iloc[0]
    lead = f"{100 * second['lead']:.1f} points"
    if np.isnan(second["low"]):
        lead += " (one split gives no interval)"
    else:
        lead += f" (95% interval {100 * second['low']:.1f} to {100 * second['high']:.1f})"
    tied = list(models.loc[~(models["low"] > 0), "name"])
    if len(tied) == 1:
        return f"On {name}, {best['name']} is best, with {error}: {lead} below {second['name']}."
    if len(tied) > _NAMED:
        tied[_NAMED - 1 :] = [f"{len(tied) - _NAMED + 1} more"]
    return (
        f"On {name}, {', '.join(tied[:-1])} and {tied[-1]} cannot be told apart: the first has "
        f"{error}, {lead} below {second['name']}."
    )
