"""Error against shots, and what the errors were."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.methods.recognition.errors import count_confusions
from patchyard.pages.content import Figure
from patchyard.pages.recognition.tables import shots_text
from patchyard.pages.style import COLOURS, MARKERS, panels

_NAMED_CLASSES = 40
_MOST_CLASSES = 500


def error_curves(node: xr.Dataset, errors: pd.DataFrame) -> Figure:
    figure, axes = panels(1, node.sizes["classifier"], 3.6, sharey=True)
    lines: dict[Any, Any] = {}
    others: list[str] = [*node["comparison"].values] if "comparison" in node.coords else []
    for ax, (classifier, rows) in zip(
        axes[0], errors.groupby("classifier", sort=False), strict=True
    ):
        curves = rows.groupby("features", sort=False)
        for (features, row), colour, marker in zip(curves, cycle(COLOURS[:-1]), cycle(MARKERS)):
            colour = COLOURS[-1] if features == "pixels" else colour
            shots, mean = row["shots"].to_numpy(), 100 * row["error"].to_numpy()
            margin = abs(100 * row[["low", "high"]].to_numpy().T - mean)
            style = {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.2}
            lines[features] = ax.errorbar(shots, mean, margin, capsize=2, **style)
            published = 100 * row["reference_error"].to_numpy()
            ax.plot(shots, published, **style, linestyle=":", markerfacecolor="white")
        for name, marker in zip(others, cycle("x+123")):
            published = 100 * node["comparison_error"].sel(comparison=name)
            (lines[name],) = ax.plot(
                node["shots"], published, f"k:{marker}", markersize=5, linewidth=1
            )
        ax.set(title=classifier, xlabel="training images per class (shots)")
        ax.set_xticks(node["shots"].values)
    axes[0, 0].set(ylabel="error (%)", ylim=(0, None))
    figure.legend(list(lines.values()), list(lines), loc="outside right upper")
    caption = "Mean error over splits, with 95% intervals. Lower is better."
    if len(others) or errors["reference_error"].notna().any():
        caption += " Dotted lines are published values."
    return Figure("error", caption, figure)


def confusions(node: xr.Dataset, model: dict[str, Any]) -> list[Figure]:
    """The mistakes of one model, at the fewest and the most shots."""
    classes, truth = node["class"].values, node["truth"].values
    if len(classes) > _MOST_CLASSES:
        return []
    extremes = np.unique(node["shots"].values[[0, -1]])
    figure, axes = panels(1, len(extremes), 4.0)
    for ax, shots in zip(axes[0], extremes, strict=True):
        cell = node.sel(model).sel(shots=shots)
        if "confusion" in cell:
            counts = cell["confusion"].values
        else:
            counts = count_confusions(truth, cell["prediction"].values, len(classes))
        percent = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
        np.fill_diagonal(percent, np.nan)
        picture = ax.imshow(percent, cmap="viridis", vmin=0, vmax=max(np.nanmax(percent), 0.1))
        figure.colorbar(picture, ax=ax, shrink=0.7, label="test images of the row (%)")
        ax.set(title=shots_text(shots), xlabel="predicted class", ylabel="true class")
        if len(classes) <= _NAMED_CLASSES:
            names = [str(name)[:20] for name in classes]
            size = 8 if len(names) <= 20 else 5
            turn = 90 if max(map(len, names)) > 2 or len(names) > 20 else 0
            ax.set_xticks(range(len(names)), names, fontsize=size, rotation=turn)
            ax.set_yticks(range(len(names)), names, fontsize=size)
    caption = (
        f"Confusions of {model['features']} with {model['classifier']}, over all splits. A "
        "bright cell is a frequent mistake; correct answers, on the diagonal, are left blank."
    )
    return [Figure("confusions", caption, figure)]
