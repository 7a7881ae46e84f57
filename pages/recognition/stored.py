"""A group's figures, read from the store, or derived where release 1.0.0 did not store them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.methods.arrays import Array
from patchyard.methods.recognition import errors
from patchyard.storage.schema.recognition import METRICS, OF_A_MODEL, SUMMARIES

MODEL = ["features", "classifier"]


def summarised(node: xr.Dataset) -> xr.Dataset:
    """The group with its means. They are also derived while it is unfinished, or narrowed."""
    whole = node.attrs.get("splits") == node.sizes["split"] and node.sizes["metric"] == len(METRICS)
    if whole and node.attrs["complete"]:
        return node
    if "balanced_error" not in node:
        node = _with_class_errors(node)
    present = [name for name in METRICS if name in node]
    means = errors.summarise(node[name].values for name in present)
    node = node.drop_dims(["baseline", "metric"], errors="ignore")
    node = node.assign({name: (SUMMARIES[name].axes, values) for name, values in means.items()})
    return node.assign_coords(baseline=node["features"].values, metric=present)


def _with_class_errors(node: xr.Dataset) -> xr.Dataset:
    truth, shape = node["truth"].values, node["error"].shape[:3]
    classes = max(node.sizes["class"], truth.max() + 1)
    cells = [
        errors.class_errors(truth, node["prediction"][cell].values, classes)
        for cell in np.ndindex(shape)
    ]
    for name in cells[0] if classes == node.sizes["class"] else ["balanced_error"]:
        values = np.reshape([cell[name] for cell in cells], (*shape, -1))
        node = node.assign({name: (OF_A_MODEL[name].axes, values)})
    return node.assign_attrs(uneven=errors.is_uneven(truth))


def choices(node: xr.Dataset) -> int:
    """The number of classes that a test image could be given."""
    return int(node.attrs.get("ways") or node.sizes["class"])


def metrics(node: xr.Dataset) -> list[str]:
    """Those that are worth showing, with the one that ranks the models first."""
    shown = ["balanced_error", "error"] if node.attrs["uneven"] else ["error"]
    if len(shown) == 1 and not np.allclose(node["error"], node["balanced_error"], equal_nan=True):
        shown.append("balanced_error")
    return [*shown, "top5_error"] if "top5_error" in node and choices(node) > errors.TOP else shown


def estimates(node: xr.Dataset, name: str, column: str) -> pd.DataFrame:
    """A row for each value of a figure, with `low` and `high`."""
    columns = {column: node[name], "low": node[f"{name}_low"], "high": node[f"{name}_high"]}
    return xr.Dataset(columns).to_dataframe(list(node[name].dims)).reset_index()


def confusion_shares(node: xr.Dataset, model: Any, shots: int) -> Array:
    """(true class, predicted class) of a row of `ranking`, with NaN for the right answers."""
    cell = node.sel(features=model.features, classifier=model.classifier, shots=shots)
    if "confusion" in cell:
        counts = cell["confusion"].values
    else:
        predicted = cell["prediction"].values
        counts = errors.count_confusions(cell["truth"].values, predicted, node.sizes["class"])
    shares = errors.confusion_shares(counts)
    np.fill_diagonal(shares, np.nan)
    return shares


def ranking(node: xr.Dataset) -> pd.DataFrame:
    """In one metric: a row for each model, the best first, with the best's `lead` over it."""
    models = estimates(node, "lead", "lead")
    for end in ("", "_low", "_high"):
        models[f"error{end}"] = node[f"overall_error{end}"].values.ravel()
    models["model"] = models["features"]
    if node.sizes["classifier"] > 1:
        models["model"] += " (" + models["classifier"] + ")"
    return models.sort_values("lead", kind="stable")
