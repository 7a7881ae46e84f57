"""A group's figures, read from the store, or derived from its predictions."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.methods.arrays import Array
from patchyard.methods.recognition import errors
from patchyard.pages.comparison import Comparison, Model
from patchyard.studies.errors import InputError

MODEL = ["features", "classifier"]


def summarised(node: xr.Dataset) -> xr.Dataset:
    """The group with its means and intervals.

    They are derived from the predictions if it is narrowed to some splits, or stores intervals over
    splits alone. Top-5 errors then have no interval.
    """
    whole = node.attrs.get("splits") == node.sizes["split"]
    if whole and "cluster" in node and node.sizes["metric"] == len(errors.METRICS):
        return node
    scores = _scores(node)
    means = errors.compare(scores).assign_coords(metric=errors.METRICS[:2])
    if "top5_error" in node:
        means = means.reindex(metric=errors.METRICS)
        means["mean_error"][-1] = node["top5_error"].values.mean(axis=-1)
    derived = scores.drop_vars(["error", *errors.EFFECTS, *errors.LEVEL_EFFECTS], errors="ignore")
    if scores.sizes["class"] != node.sizes["class"]:  # it is narrowed to some classes
        derived = derived.drop_dims("class")
    node = node.drop_dims(["baseline", "metric", "curve"], errors="ignore")
    node = node.assign(derived).assign(means)
    uneven = node.attrs.get("uneven", errors.is_uneven(node["truth"].values))
    return node.assign_coords(baseline=node["features"].values).assign_attrs(uneven=uneven)


def _scores(node: xr.Dataset) -> xr.Dataset:
    classes = max(node.sizes["class"], int(node["truth"].max()) + 1)
    designs = [_design(node, shots) for shots in range(node.sizes["shots"])]
    predicted = next(node[name] for name in node.data_vars if str(name).endswith("prediction"))
    cells = np.empty(predicted.shape[:3], object)
    for cell in np.ndindex(cells.shape):
        cells[cell] = errors.score_model(designs[cell[2]], predicted[cell].values, None, classes)
    dims = [*MODEL, "shots"]
    joined: xr.Dataset = xr.combine_nested(cells.tolist(), dims, data_vars="all")
    return joined.transpose(*dims, ...)


def _design(node: xr.Dataset, shots: int) -> errors.Design:
    """A store that does not number its clusters has groups, or else images, as its clusters."""
    clusters = np.arange(node.sizes["image"])
    if "group" in node:
        clusters = np.unique(node["group"].values, return_inverse=True)[1]
    tested = clusters
    if node.attrs["test"] or node.sizes["test_image"] != len(clusters):
        tested = len(clusters) + np.arange(node.sizes["test_image"])
    if "cluster" in node:
        clusters, tested = node["cluster"].values, node["test_cluster"].values
    test = node["episode_test"][shots].values if "episode_test" in node else None
    train = node["train"][shots].values
    if train.max() >= len(clusters) or (test is not None and test.max() >= len(tested)):
        raise InputError("These errors need every image. To select images, add --variable.")
    return errors.Design(train, test, node["truth"].values, clusters, tested)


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


def confusion_shares(node: xr.Dataset, model: Model, shots: int) -> Array:
    """(true class, predicted class) of a model, with NaN for the right answers."""
    cell = node.sel({**model, "shots": shots})
    if "confusion" in cell:
        counts = cell["confusion"].values
    else:
        predicted = cell["condition_prediction" if "condition" in cell else "prediction"].values
        counts = errors.count_confusions(cell["truth"].values, predicted, node.sizes["class"])
    shares = errors.confusion_shares(counts)
    np.fill_diagonal(shares, np.nan)
    return shares


def ranking(node: xr.Dataset) -> Comparison:
    """In one metric."""
    name = model_name(node)
    return Comparison.of(node, "overall_error", lower_is_better=True, difference="lead", name=name)


def model_name(node: xr.Dataset) -> Callable[[Model], str]:
    return partial(_name, several=node.sizes["classifier"] > 1)


def _name(model: Model, *, several: bool) -> str:
    return f"{model['features']} ({model['classifier']})" if several else model["features"]
