"""Putting several units into one future, where a cluster is too large for its scheduler."""

from collections.abc import Callable, Sequence

FUTURE_SECONDS = 0.005  # what a future costs the driver and the scheduler, with some to spare


def bundles(seconds: Sequence[float], threads: int) -> list[list[int]]:
    """The units of each future, longest first, so that none starts when others are nearly done.

    A future must last as long as it takes to hand one to every thread, or workers would wait.
    Each unit keeps its own chunks and marker, so bundling cannot change a result.
    """
    least = min(threads * FUTURE_SECONDS, sum(seconds) / max(1, threads))
    made: list[list[int]] = []
    filled = least
    for unit in sorted(range(len(seconds)), key=lambda unit: -seconds[unit]):
        if filled >= least:
            made.append([])
            filled = 0
        made[-1].append(unit)
        filled += seconds[unit]
    return made


def in_turn(calls: Sequence[Callable[[], None]]) -> None:
    for call in calls:
        call()
