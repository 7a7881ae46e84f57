"""Mean errors and paired differences."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.methods.recognition.errors import summarise
from patchyard.pages.content import Table
from patchyard.storage.schema.recognition import SUMMARIES

MODEL = ["features", "classifier"]
_MOST_COMPARED = 12


def summarised(node: xr.Dataset) -> xr.Dataset:
    """The group with its means, derived if it is from 1.0.0, unfinished, or has lost splits."""
    if node.attrs["complete"] and node.attrs.get("splits") == node.sizes["split"]:
        return node
    means = summarise(node["error"].values)
    node = node.drop_dims("baseline", errors="ignore")
    node = node.assign({name: (SUMMARIES[name].axes, values) for name, values in means.items()})
    return node.assign_coords(baseline=node["features"].values)


def estimates(node: xr.Dataset, name: str, column: str) -> pd.DataFrame:
    """A row for each value of a figure, with `low` and `high`."""
    columns = {column: node[name], "low": node[f"{name}_low"], "high": node[f"{name}_high"]}
    return xr.Dataset(columns).to_dataframe(list(node[name].dims)).reset_index()


def mean_errors(node: xr.Dataset) -> pd.DataFrame:
    return estimates(node, "mean_error", "error").assign(
        splits=node["error"].count("split").values.ravel(),
        reference_error=node["reference_error"].values.ravel(),
    )


def tables(node: xr.Dataset) -> list[Table]:
    errors, rows = mean_errors(summarised(node)), []
    cited = [*node["reference_citation"].values.ravel()]
    for model, cells in errors.groupby(MODEL, sort=False):
        rows.append([*model, *_percent(cells["error"], "pending")])
        if cells["reference_error"].notna().any():
            rows.append(["  published", "", *_percent(cells["reference_error"], "-")])
    if "comparison" in node.coords:
        others = zip(node["comparison"].values, node["comparison_error"].values, strict=True)
        rows += [[str(name), "published", *_percent(values, "-")] for name, values in others]
        cited += [*node["comparison_citation"].values]
    kind = "published" if node.attrs["published_splits"] else "random"
    caption = f"Mean error in percent over {node.sizes['split']} {kind} splits."
    if sources := " ".join(dict.fromkeys(str(each) for each in cited if each)):
        caption += f" Published values: {sources}"
    shown = pd.DataFrame(rows, columns=[*MODEL, *map(shots_text, node["shots"].values)])
    return [Table("error", caption, shown, errors)]


def difference_tables(node: xr.Dataset) -> list[Table]:
    """Against the pixels or else the first representation, and between every two."""
    names = [str(name) for name in node["features"].values]
    if len(names) < 2:
        return []
    by_shots = _against(node, "pixels" if "pixels" in names else names[0])
    return [by_shots, _between(node, names)] if 2 < len(names) <= _MOST_COMPARED else [by_shots]


def _against(node: xr.Dataset, baseline: str) -> Table:
    others = node.sel(baseline=baseline).drop_sel(features=baseline)
    differences = estimates(others, "difference", "difference")
    caption = (
        f"Error minus that of {baseline} on the same splits, in points, with its 95% interval. "
        "Below zero is better."
    )
    columns = [*MODEL, *map(shots_text, node["shots"].values)]
    return Table(
        "difference", caption, pd.DataFrame(_rows(differences), columns=columns), differences
    )


def _between(node: xr.Dataset, names: list[str]) -> Table:
    pairs = estimates(node, "overall_difference", "difference")
    pairs = pairs[pairs["features"].map(names.index) > pairs["baseline"].map(names.index)]
    caption = (
        "The row's error minus the column's, with the same classifier and splits and averaged over "
        "shots, in points, with its 95% interval."
    )
    shown = pd.DataFrame(_rows(pairs), columns=[*MODEL, *names[:-1]]).fillna("")
    return Table("pairs", caption, shown, pairs)


def _rows(differences: pd.DataFrame) -> list[list[str]]:
    return [
        [*model, *map(_points, cells["difference"], cells["low"], cells["high"])]
        for model, cells in differences.groupby(MODEL, sort=False)
    ]


def shots_text(count: int) -> str:
    return "1 shot" if count == 1 else f"{count} shots"


def _percent(values: Any, missing: str) -> list[str]:
    return [missing if np.isnan(value) else f"{100 * value:.2f}" for value in values]


def _points(mean: float, low: float, high: float) -> str:
    interval = "" if np.isnan(high) else f" [{100 * low:+.1f}, {100 * high:+.1f}]"
    return f"{100 * mean:+.1f}{interval}"
