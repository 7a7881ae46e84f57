"""A group's figures, read from the store, or derived from its predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.methods.arrays import Array
from patchyard.methods.recognition import errors
from patchyard.storage.schema.recognition import METRICS, OF_A_MODEL, SUMMARIES

MODEL = ["features", "classifier"]


def summarised(node: xr.Dataset) -> xr.Dataset:
    """The group with its means and intervals.

    They are derived from the predictions if it is narrowed to some splits, or stores intervals over
    splits alone. Top-5 errors then have no interval, and in an unfinished group nothing has.
    """
    whole = node.attrs.get("splits") == node.sizes["split"] and node.attrs["complete"]
    if whole and "cluster" in node and node.sizes["metric"] == len(METRICS):
        return node
    shape = node["error"].shape
    derived = {"balanced_error": np.full(shape, np.nan)} | {
        name: node[name].values for name in METRICS if name in node
    }
    means = {name: np.empty(shape[:3], object) for name in METRICS if name in derived}
    class_error = np.full((3, *shape[:3], node.sizes["class"]), np.nan)
    for cell, scores in _scores(node):
        for name in means:
            mean = scores.means.get(name) if scores else None
            means[name][cell] = mean or errors.mean_alone(derived[name][cell])
        if scores:
            derived["balanced_error"][cell] = scores.means["balanced_error"][0].errors
        if scores and scores.class_error.shape[1] == node.sizes["class"]:
            class_error[:, cell[0], cell[1], cell[2]] = scores.class_error
    compared = [errors.compare(each.tolist()) for each in means.values()]
    derived |= {name: np.array([each[name] for each in compared]) for name in SUMMARIES}
    derived |= errors.with_ends({"class_error": class_error})

    declared = OF_A_MODEL | SUMMARIES
    node = node.drop_dims(["baseline", "metric"], errors="ignore")
    node = node.assign({name: (declared[name].axes, each) for name, each in derived.items()})
    node = node.assign_coords(baseline=node["features"].values, metric=list(means))
    uneven = node.attrs.get("uneven", errors.is_uneven(node["truth"].values))
    return node.assign_attrs(uneven=uneven)


def _scores(node: xr.Dataset) -> Iterator[tuple[tuple[int, ...], errors.Scores | None]]:
    """By features, classifier and shots. An unfinished group has none."""
    classes = max(node.sizes["class"], int(node["truth"].max()) + 1)
    designs = [_design(node, shots) for shots in range(node.sizes["shots"])]
    predicted = node["prediction" if "prediction" in node else "episode_prediction"]
    for cell in np.ndindex(predicted.shape[:3]):
        if node.attrs["complete"]:
            yield cell, errors.score_model(designs[cell[2]], predicted[cell].values, None, classes)
        else:
            yield cell, None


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
    return errors.Design(node["train"][shots].values, test, node["truth"].values, clusters, tested)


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
