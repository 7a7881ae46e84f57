"""Where a figure's panels go, on a page and on a phone.

Matplotlib's layout engines keep the grid that a figure was made with, and measure every label
twice. This measures once, and can fold a row of panels into several rows at the same type size.
"""

import textwrap
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator
from matplotlib.transforms import Bbox, ScaledTranslation

from patchyard.methods.arrays import Floats

# In inches.
_PAD, _BAR, _USUAL_MARGIN = 0.07, 0.12, 0.6


class Panels(Figure):
    """A figure with one grid of axes. It remembers how its legend was made, to make it again."""

    row_height: float
    legend_call: tuple[Any, dict[str, Any]]

    def legend(self, *entries: Any, **options: Any) -> Legend:
        self.legend_call = entries, options
        return super().legend(*entries, **options)


def arrange(figure: Panels, width: float, *, fold: bool) -> None:
    """Lay the figure out at this width. Folding adds labels, so it comes last."""
    renderer = _measurer(figure.dpi)
    (grid, shares), tall = _grid(figure), figure.row_height
    if fold and grid.shape[1] > 1:
        grid = _folded(grid)
        shares = np.ones(grid.shape[1])
    shares /= shares.sum()
    figure.set_size_inches(width, tall)
    legend, title = _legend(figure, width, renderer), 0.0
    for text in figure.texts:
        _wrap(text, width - 2 * _PAD, renderer)
        title = text.get_window_extent(renderer).height / figure.dpi + _PAD
    margins = np.zeros((*grid.shape, 4))
    for (row, column), ax in np.ndenumerate(grid):
        if ax is not None:
            margins[row, column] = _margins(ax, width * shares[column], renderer)
    left, right = (margins[..., side].max(axis=0) + _PAD for side in (0, 2))
    below, above = (margins[..., side].max(axis=1) + _PAD for side in (1, 3))
    widths = max(width - (left + right).sum(), width / 5) * shares
    given = np.maximum(tall - below - above - (min(legend, 0.3) + title) / len(grid), tall / 2)
    heights = [
        max(_height(ax, across, most) for ax, across in zip(axes, widths, strict=True))
        for axes, most in zip(grid, given, strict=True)
    ]
    tops = legend + np.cumsum((below + heights + above)[::-1])[::-1]
    size = np.array([max(width, (left + widths + right).sum()), tops[0] + title])
    for text in figure.texts:
        text.set_y(1 - _PAD / size[1])
    figure.set_size_inches(*size)
    starts = np.cumsum(left + widths + right) - widths - right
    for (row, column), ax in np.ndenumerate(grid):
        if ax is not None:
            corner = starts[column], tops[row] - above[row] - heights[row]
            _place(ax, np.array([corner, (widths[column], heights[row])]) / size)


@cache
def _measurer(dpi: float) -> RendererAgg:
    """Matplotlib remembers the sizes of texts for each renderer."""
    return RendererAgg(1, 1, dpi)


def _grid(figure: Panels) -> tuple[Any, Floats]:
    """The panels by row and column, and the columns' relative widths."""
    bars = [bar for ax in figure.axes for bar in _bars(ax)]
    panels: list[Any] = [ax for ax in figure.axes if ax not in bars]
    cells = [ax.get_subplotspec().get_topmost_subplotspec() for ax in panels]
    spec = cells[0].get_gridspec()
    grid = np.full(spec.get_geometry(), None)
    grid.flat[[cell.num1 for cell in cells]] = panels
    return grid, np.array(spec.get_width_ratios(), float)


def _folded(grid: Any) -> Any:
    """Half as many panels across. Each takes the labels that its row or column shared."""
    across = grid.shape[1] // 2
    for (row, column), ax in np.ndenumerate(grid):
        if ax is None or not ax.axison:
            continue
        first, last = grid[row, 0], grid[-1, column] or ax
        shared = ax.get_shared_y_axes().joined(ax, first)
        if column % across == 0 and shared:
            ax.tick_params(labelleft=True)
        if column % across == 0 and (shared or not (ax.images or len(ax.get_yticks()))):
            ax.set_ylabel(ax.get_ylabel() or first.get_ylabel())
        if ax.get_shared_x_axes().joined(ax, last):
            ax.tick_params(labelbottom=True)
        ax.set_xlabel(ax.get_xlabel() or last.get_xlabel())
    padded = np.pad(grid, ((0, 0), (0, -grid.shape[1] % across)), constant_values=None)
    return padded.reshape(-1, across)


def _bars(ax: Axes) -> list[Axes]:
    return [each.colorbar.ax for each in (*ax.images, *ax.collections) if each.colorbar]


def _place(ax: Axes, box: Floats) -> None:
    """`box` is the lower left corner and the size, as shares of the figure."""
    ax.set_position(tuple(box.ravel()))
    ax.set_anchor("C")
    inch, drawn = 1 / ax.figure.bbox.width * ax.figure.dpi, ax.get_position()
    for bar in _bars(ax):
        bar.set_box_aspect(None)
        bar.set_position((drawn.x1 + _PAD * inch, drawn.y0, _BAR * inch, drawn.height))


def _margins(ax: Axes, cell: float, renderer: Any) -> Floats:
    """How far its labels reach left, down, right and up, once they fit a cell of this width."""
    dpi = ax.figure.dpi
    room = cell - _USUAL_MARGIN * ax.axison
    _place(ax, np.array([(0, 0), (room * dpi / ax.figure.bbox.width, 0.7)]))
    # Ticks must not depend on the final size, or the labels that were measured would change.
    for axis, ticks in ((ax.xaxis, 4 if cell < 3 else 6), (ax.yaxis, 5)):
        if isinstance(locator := axis.get_major_locator(), AutoLocator):
            locator.set_params(nbins=ticks)
    for text in (ax.title, ax.xaxis.label):
        _wrap(text, room, renderer)
    if ax.axison and not isinstance(ax.xaxis.get_major_locator(), AutoLocator):
        names = ax.get_xticklabels()
        if sum(name.get_window_extent(renderer).width / dpi + 0.03 for name in names) > room:
            ax.tick_params(axis="x", labelrotation=90)
    boxes = [bar.get_tightbbox(renderer, for_layout_only=True) for bar in _bars(ax)]
    boxes += [text.get_window_extent(renderer) for text in (ax.title, *ax.texts) if text.get_text()]
    if ax.axison:
        boxes += [_pin_label(ax, side, renderer) for side in (0, 1)]
    outer = Bbox.union([ax.bbox, *filter(None, boxes)])
    return np.asarray(abs(outer.extents - ax.bbox.extents) / dpi)


def _pin_label(ax: Axes, side: int, renderer: Any) -> Bbox:
    """Fix the label of the y (0) or x (1) axis outside its ticks, and give the box of both.

    Left to itself, Matplotlib measures the ticks again whenever it needs the label's place.
    """
    axis, dpi = (ax.yaxis, ax.xaxis)[side], ax.figure.dpi
    middle, outward = np.roll([0, 0.5], side), np.roll([-1, 0], side)
    axis.set_label_coords(*middle)
    axis.label.set_visible(False)
    ticks = Bbox.union([ax.bbox, axis.get_tightbbox(renderer) or ax.bbox])
    axis.label.set_visible(True)
    shift = outward * ((ax.bbox.p0 - ticks.p0) / dpi + _PAD)
    axis.set_label_coords(
        *middle, ax.transAxes + ScaledTranslation(*shift, ax.figure.dpi_scale_trans)
    )
    return (
        Bbox.union([ticks, axis.label.get_window_extent(renderer)])
        if axis.label.get_text()
        else ticks
    )


def _height(ax: Axes | None, width: float, given: float) -> float:
    """A picture is only as tall as its shape makes it."""
    if ax is None or not ax.get_visible() or not (ax.axison or ax.has_data()):
        return 0
    aspect = ax.get_aspect()
    if aspect == "auto" or ax.get_adjustable() != "box":
        return given
    return min(given, width * float(aspect) * ax.get_data_ratio())


def _wrap(text: Text, width: float, renderer: Any) -> None:
    if words := text.get_text():
        over = text.get_window_extent(renderer).width / renderer.dpi / width
        if over > 1:
            lines = words.splitlines()
            most = max(int(max(map(len, lines)) / over), 1)
            text.set_text("\n".join(textwrap.fill(line, most) for line in lines))


def _legend(figure: Panels, width: float, renderer: Any) -> float:
    """Put the figure's legend under the panels, in as many columns as fit, and give its height."""
    if not figure.legends or not figure.legends[0].get_texts():
        return 0
    old = figure.legends.pop()
    widest = max(text.get_window_extent(renderer).width for text in old.get_texts()) / figure.dpi
    entries, options = figure.legend_call
    place = {"loc": "lower center", "borderaxespad": 0, "columnspacing": 1}
    legend = figure.legend(
        *entries, **options | place | {"ncols": max(1, int(width / (widest + 0.5)))}
    )
    return legend.get_window_extent(renderer).height / figure.dpi
