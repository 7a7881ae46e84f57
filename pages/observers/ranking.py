"""Models against the noise ceiling, in one pair and across pairs."""

import numpy as np
import xarray as xr

from patchyard.methods.behaviour.summary import expected_sign
from patchyard.pages.content import Figure
from patchyard.pages.depth import against_depth
from patchyard.pages.observers.wording import MODEL, ends, labels, word
from patchyard.pages.style import COLOURS, MARKERS, panels

_MOST = 40  # rows of a figure


def ranking(own: xr.Dataset) -> Figure:
    names = [f"{m} on {f}" for f in labels(own, "features") for m in labels(own, "learner")]
    scores = own["agreement"].transpose(*MODEL).values.ravel()
    order, measures = np.argsort(-scores, kind="stable")[:_MOST], labels(own, "measure")
    r, low, high = ends(own, "spearman").reshape(3, len(names), -1)[:, order]
    ceilings = ends(own, "ceiling").T
    figure, (axes,) = panels(1, len(measures), 1.2 + 0.24 * len(order), sharey=True)
    for column, (ax, measure) in enumerate(zip(axes, measures, strict=True)):
        value, sign = r[:, column], expected_sign(measure)
        if measure == "rating" and np.nansum(value) < 0:
            sign = -1
        ax.axvline(0, color="0.6", linewidth=0.8)
        if not np.isnan(ceiling := sign * ceilings[column]).any():
            ax.axvspan(ceiling[1], ceiling[2], color="0.85", linewidth=0)
            ax.axvline(ceiling[0], color="0.4", linestyle="--", linewidth=1)
        margins = [value - low[:, column], high[:, column] - value]
        ax.errorbar(value, range(len(order)), xerr=margins, fmt="o", markersize=4, linewidth=1.1)
        worst = np.nanmin(sign * np.array([value, low[:, column], high[:, column]]), initial=0)
        ax.set(xlabel=f"r with {word(measure)}", xlim=(sign * (worst - 0.05), sign))
    axes[0].set_yticks(range(len(order)), [names[model] for model in order])
    axes[0].set(ylim=(len(order) - 0.5, -0.5))
    caption = (
        "Each model's r, with its 95% interval; further right is better. The dashed line and its "
        "band are the noise ceiling. Intervals can overlap where the paired difference is clear."
    )
    return Figure("ranking", caption, figure)


def depth_curves(own: xr.Dataset, learner: str) -> list[Figure]:
    titled = {word(m): own.sel(learner=learner, measure=m) for m in labels(own, "measure")}
    caption = f"The r of each layer with {learner}, and 95% intervals. Further from 0 is stronger."
    return against_depth(titled, "spearman", "Spearman's r", caption)


def across_pairs(node: xr.Dataset, features: str) -> Figure:
    pairs, measures = labels(node, "pair")[:_MOST], labels(node, "measure")
    r = node["spearman"].sel(features=features).values[:, :_MOST]
    figure, (axes,) = panels(1, len(measures), 1.5 + 0.19 * len(pairs), sharey=True)
    for column, (ax, measure) in enumerate(zip(axes, measures, strict=True)):
        ax.axvline(0, color="0.6", linewidth=0.8)
        ceiling = expected_sign(measure) * node["ceiling"].values[:_MOST, column]
        ax.plot(ceiling, pairs, "|", color="black", label="ceiling")
        drawn = zip(labels(node, "learner"), r[..., column], COLOURS, MARKERS, strict=False)
        for learner, values, colour, marker in drawn:
            ax.plot(values, pairs, marker, color=colour, markersize=3.5, label=learner)
        ax.set(xlabel=f"r with {word(measure)}", ylim=(len(pairs) - 0.5, -0.5))
        ax.grid(axis="y", color="0.93")
        ax.xaxis.set_inverted(expected_sign(measure) < 0)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    caption = f"Spearman's r on {features} in {len(pairs)} pairs. The tables have the intervals."
    return Figure("pairs", caption, figure)
