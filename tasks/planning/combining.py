"""Adding up the summaries of many units, in a tree, so that no unit reads more than a few."""

from collections.abc import Collection
from functools import partial

import numpy as np

from patchyard.storage.cache import Array, Entry, slices
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import Stage, Unit

FAN_IN = 64


def combine(entry: Entry, units: slice, stacked: Collection[str] = ()) -> dict[str, Array]:
    """Sum these units' summaries in order, but concatenate the arrays named in `stacked`."""
    totals: dict[str, Array] = {}
    parts: dict[str, list[Array]] = {name: [] for name in stacked}
    for unit in range(units.start, units.stop):
        for name, values in entry.summary(unit).items():
            if name in stacked:
                parts[name].append(values)
            else:
                totals[name] = totals.get(name, 0) + values
    return totals | {name: np.concatenate(each) for name, each in parts.items()}


def narrowed(
    planner: Planner, stage: Stage, stacked: Collection[str] = ()
) -> tuple[Stage, partial[dict[str, Array]]]:
    """A stage of at most FAN_IN units with the same totals, and the call that gives the totals."""
    while len(stage.units) > FAN_IN:
        units = [
            Unit(partial(combine, stage.entry, part, stacked), seconds=0.5)
            for part in slices(len(stage.units), FAN_IN)
        ]
        totals = planner.stage("totals", 1, [stage], FAN_IN)
        stage = totals.doing("add up", units, summary_bytes=stage.summary_bytes)
    return stage, partial(combine, stage.entry, slice(0, len(stage.units)), stacked)
