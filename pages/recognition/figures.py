"""Error against shots, and against a network's depth. Each is drawn in one metric."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.pages.content import Figure
from patchyard.pages.recognition.stored import choices, estimates
from patchyard.pages.recognition.wording import METRIC_NAMES, shots_text
from patchyard.pages.style import COLOURS, MARKERS, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINE = {"markersize": 4, "linewidth": 1.2}
_RANKED = 12
_WIDE_RANGE = 12  # most shots over fewest, past which a linear axis crowds its first ticks


def error_curves(node: xr.Dataset, models: pd.DataFrame) -> Figure:
    errors, metric = estimates(node, "mean_error", "error"), METRIC_NAMES[node["metric"].item()]
    errors["published"] = node["reference_error"].values.ravel()
    cited = "comparison" in node.coords or errors["published"].notna().any()
    caption = f"Mean {metric}, with 95% intervals. Lower is better."
    if "network" in errors:
        layers = models[models["network"] != ""].drop_duplicates("network")["features"]
        errors = errors[(errors["network"] == "") | errors["features"].isin(layers)]
        caption += " A network is drawn at its best layer, which these same errors chose."
    if node.sizes["shots"] == 1 and not cited:
        return _ranked(node, models[models["features"].isin(errors["features"])], caption)
    figure, axes = panels(1, node.sizes["classifier"], 2.8, sharey=True)
    lines, styles, shots = {}, _styles(errors["features"]), node["shots"].values
    others: list[str] = [*node["comparison"].values] if "comparison" in node.coords else []
    for ax, classifier in zip(axes[0], node["classifier"].values, strict=True):
        for name, rows in errors[errors["classifier"] == classifier].groupby(
            "features", sort=False
        ):
            lines[name] = _with_bars(ax, shots, rows, styles[name])
            ax.plot(shots, 100 * rows["published"], ":", **styles[name], markerfacecolor="white")
        for name, marker in zip(others, cycle("x+123")):
            published = 100 * node["comparison_error"].sel(comparison=name)
            (lines[name],) = ax.plot(shots, published, f"k:{marker}", markersize=5, linewidth=1)
        scale = "log" if shots[-1] > _WIDE_RANGE * shots[0] else "linear"
        ax.set(title=classifier, xlabel="training images per class (shots)", xscale=scale)
        ax.set_xticks(shots, [str(each) for each in shots])
        ax.minorticks_off()
    axes[0, 0].set(ylabel=f"{metric} (%)", ylim=(0, None))
    figure.legend(list(lines.values()), list(lines), loc="outside right upper")
    if cited:
        caption += " Dotted lines are published errors."
    return Figure("error", caption, figure)


def _ranked(node: xr.Dataset, models: pd.DataFrame, caption: str) -> Figure:
    """One number of shots makes no curve, so each model gets a row, the best first."""
    shown = models.head(_RANKED)
    figure, ((ax,),) = panels(height=1.2 + 0.16 * len(shown))
    mean, *ends = 100 * shown[["error", "error_low", "error_high"]].to_numpy().T
    ax.errorbar(mean, range(len(shown)), xerr=abs(ends - mean), fmt="o", capsize=2, **_LINE)
    ax.axvline(100 - 100 / choices(node), color=COLOURS[-1], linestyle="--", linewidth=1)
    ax.set_yticks(range(len(shown)), list(shown["model"]))
    label = f"{METRIC_NAMES[node['metric'].item()]} at {shots_text(node['shots'].item())} (%)"
    ax.set(xlabel=label, xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
    caption += " The dashed line is guessing."
    if len(models) > _RANKED:
        caption += f" These are the best {_RANKED} of {len(models)} models."
    return Figure("error", caption, figure)


def depth_curves(node: xr.Dataset, models: pd.DataFrame) -> list[Figure]:
    """With the best model's classifier, at the fewest and the most shots."""
    if "network" not in node.coords:
        return []
    classifier, metric = models["classifier"].iloc[0], METRIC_NAMES[node["metric"].item()]
    errors = estimates(node.sel(classifier=classifier), "mean_error", "error")
    errors["line"] = errors["network"].where(errors["network"] != "", errors["features"])
    extremes = sorted({*node["shots"].values[[0, -1]]})
    figure, axes = panels(1, len(extremes), sharey=True)
    lines, styles = {}, _styles(errors["line"])
    for ax, shots in zip(axes[0], extremes, strict=True):
        for name, rows in errors[errors["shots"] == shots].groupby("line", sort=False):
            if rows["depth"].notna().all():
                rows = rows.sort_values("depth")
                lines[name] = _with_bars(ax, rows["depth"], rows, styles[name])
            else:
                level, colour = 100 * rows["error"].iloc[0], styles[name]["color"]
                lines[name] = ax.axhline(level, color=colour, linestyle="--", linewidth=1)
        ax.set(title=shots_text(shots), xlabel="depth (0 is the first layer, 1 the last)")
    axes[0, 0].set(ylabel=f"{metric} (%)", ylim=(0, None))
    figure.legend(list(lines.values()), list(lines), loc="outside right upper")
    caption = f"Mean {metric} of each layer with {classifier}, and 95% intervals."
    if errors["depth"].isna().any():
        caption += " Dashed lines are the other representations."
    return [Figure("depth", caption, figure)]


def _styles(names: pd.Series) -> dict[str, dict[str, Any]]:
    """Pixels, the baseline, are always grey."""
    return {
        name: {"color": COLOURS[-1] if name == "pixels" else colour, "marker": marker, **_LINE}
        for name, colour, marker in zip(names.unique(), cycle(COLOURS[:-1]), cycle(MARKERS))
    }


def _with_bars(ax: "Axes", places: Any, rows: pd.DataFrame, style: dict[str, Any]) -> Any:
    mean, low, high = 100 * rows[["error", "low", "high"]].to_numpy().T
    return ax.errorbar(places, mean, abs(np.array([low, high]) - mean), capsize=2, **style)
