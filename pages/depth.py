"""Any analysis's results against the depth of a network's layers."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import xarray as xr

from patchyard.pages.content import Figure
from patchyard.pages.style import COLOURS, MARKERS, panels


def against_depth(
    titled: Mapping[str, xr.Dataset], variable: str, label: str, caption: str, scale: float = 1
) -> list[Figure]:
    """A panel for each group, in which `variable` and its interval run along `features` alone.

    There is no figure unless the study sweeps over layers.
    """
    if not (titled := {title: own for title, own in titled.items() if "network" in own.coords}):
        return []
    figure, (axes,) = panels(1, len(titled), 2.8, sharey=True)
    drawn, others = {}, False
    for ax, (title, own) in zip(axes, titled.items(), strict=True):
        values = scale * np.array([own[variable + end].values for end in ("", "_low", "_high")])
        depth, swept = own["depth"].values, own["network"].values
        lines = np.where(swept != "", swept, own["features"].values)
        styles = zip(dict.fromkeys(lines), cycle(COLOURS[:-1]), cycle(MARKERS))
        for name, colour, marker in styles:
            rows = np.flatnonzero(lines == name)
            rows = rows[np.argsort(depth[rows])]
            (mean, *ends), style = values[:, rows], {"color": colour, "linewidth": 1.2}
            if np.isnan(mean).all():
                continue
            if np.isnan(depth[rows]).all():
                drawn[name], others = ax.axhline(mean[0], linestyle="--", **style), True
            else:
                bars = {"marker": marker, "markersize": 4, "capsize": 2}
                drawn[name] = ax.errorbar(depth[rows], mean, abs(ends - mean), **bars, **style)
        ax.set(title=title, xlabel="depth (0 is the first layer, 1 the last)")
    axes[0].set(ylabel=label)
    figure.legend(list(drawn.values()), list(drawn), loc="outside right upper")
    caption += " Dashed lines are the other representations." * others
    return [Figure("depth", caption, figure)]
