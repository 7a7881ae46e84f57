"""Models against the noise ceiling, in one pair and across pairs."""

import numpy as np
import xarray as xr

from patchyard.analyses.observers.chapter.stored import compared
from patchyard.methods.behaviour.summary import expected_sign
from patchyard.pages.content import Figure
from patchyard.pages.rankings import MOST, Scale, against_depth, ranked
from patchyard.pages.style import COLOURS, MARKERS, panels
from patchyard.pages.wording import ends, labels, word


def ranking(own: xr.Dataset) -> Figure:
    models, scales = compared(own, "agreement"), []
    for measure in labels(own, "measure"):
        each, sign = own.sel(measure=measure), expected_sign(measure)
        r = np.reshape([ends(each.sel(model), "spearman") for model in models.models], (-1, 3)).T
        if measure == "rating" and np.nansum(r[0]) < 0:
            sign = -1
        ceiling = sign * ends(each, "ceiling")
        scales.append(Scale(f"r with {word(measure)}", r, sign < 0, {"no relation": 0}, ceiling))
    caption = (
        "Each model's r, with its 95% interval. Intervals can overlap where the paired difference "
        "is clear."
    )
    return ranked("ranking", models.names, scales, caption)


def depth_curves(own: xr.Dataset, learner: str) -> list[Figure]:
    titled = {word(m): own.sel(learner=learner, measure=m) for m in labels(own, "measure")}
    caption = f"The r of each layer with {learner}, and 95% intervals. Further from 0 is stronger."
    return against_depth(titled, "spearman", "Spearman's r", caption)


def across_pairs(node: xr.Dataset, features: str) -> Figure:
    pairs, measures = labels(node, "pair")[:MOST], labels(node, "measure")
    r = node["spearman"].sel(features=features).values[:, :MOST]
    figure, (axes,) = panels(1, len(measures), 1.5 + 0.19 * len(pairs), sharey=True)
    for column, (ax, measure) in enumerate(zip(axes, measures, strict=True)):
        ax.axvline(0, color="0.6", linewidth=0.8)
        ceiling = expected_sign(measure) * node["ceiling"].values[:MOST, column]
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
