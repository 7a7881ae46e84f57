"""The conditions of a derived dataset, as the axes of a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from patchyard.pages.style import panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS, _TICKS = 4, 12


@dataclass(frozen=True)
class Series:
    """The conditions that differ only in their last step."""

    step: str
    title: str
    """The levels of the other steps."""
    conditions: list[str] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)


def series_of(conditions: Sequence[str]) -> list[Series]:
    """From labels such as "contrast=0.3, noise=0.1"."""
    found: dict[str, Series] = {}
    for condition in conditions:
        others, _, last = condition.rpartition(", ")
        step, _, level = last.partition("=")
        series = found.setdefault(others, Series(step, others))
        series.conditions.append(condition)
        series.levels.append(level)
    return list(found.values())


def level_panels(series: Sequence[Series], rows: int = 1) -> tuple["Figure", NDArray[Any]]:
    """A column for each of the first series. Levels lie at 0, 1, 2 and so on, in their order."""
    figure, axes = panels(rows, min(len(series), _PANELS), 2.8, sharey="row")
    for column, each in zip(axes.T, series, strict=False):
        step = -(-len(each.levels) * axes.shape[1] // _TICKS)
        for ax in column:
            ax.set_xticks(range(0, len(each.levels), step), each.levels[::step])
            ax.set(xlabel=each.step, title=each.title)
    return figure, axes
