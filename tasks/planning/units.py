"""The pieces of a plan: units of work, the stages that hold them, and what is left to do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

from patchyard.storage.cache import CachedArray, Entry, Summary, fingerprint

GIGAFLOP = 1 / 40  # seconds for 10⁹ float64 operations in a matrix product, on one core
GIGABYTE = 2.0  # seconds to read or write 10⁹ bytes of the cache
FINISHING = "finish groups"
CHUNK_BYTES = 1 << 23  # small enough for the allocator to reuse, which doubles the speed of a write


@dataclass(frozen=True)
class Unit:
    """The work of one Dask future. It owns whole chunks, and gives the same bytes if repeated."""

    run: Callable[..., Summary | None]
    """A partial of a module's function. What it returns is kept in the unit's marker."""
    seconds: float = 0.05
    """A rough cost on one core, for the plan and the estimate of time left."""
    memory: int = 0
    """The bytes that it needs at its peak."""
    on_driver: bool = False
    """It reads what only the driver has, so it runs there."""


@dataclass(frozen=True, eq=False)
class Stage:
    """The units that fill one cache entry. `Planner.stage` makes it, and `doing` gives its units.

    A stage with no units stands for code that runs inside the units of its readers.
    """

    entry: Entry
    needs: Sequence["Stage"] = ()
    """Every stage that its units read."""
    key: str = ""
    """What the keys of its readers follow from."""
    code: Mapping[str, int] = field(default_factory=dict)
    """The code version of this kind of stage, and of every kind before it."""
    step: str = ""
    """What it does, as shown in progress and in Prefect."""
    units: Sequence[Unit] = ()
    arrays: Sequence[CachedArray] = ()
    """The arrays that the driver creates before the units start."""
    summary_bytes: int = 0
    """The size of all its markers, where that is worth counting."""

    @property
    def nbytes(self) -> int:
        return self.summary_bytes + sum(array.nbytes for array in self.arrays)

    def doing(
        self,
        step: str,
        units: Sequence[Unit],
        arrays: Sequence[CachedArray] = (),
        summary_bytes: int = 0,
    ) -> "Stage":
        return replace(self, step=step, units=units, arrays=arrays, summary_bytes=summary_bytes)

    def part(self, *identity: Any) -> "Stage":
        """This stage, for a reader of one part of it, whose key the other parts do not change.

        `identity` says what that part holds. The stage's code and its needs still count.
        """
        return replace(self, key=fingerprint(self.code, [n.key for n in self.needs], identity))


def code_of(stages: Iterable[Stage]) -> dict[str, int]:
    return {kind: version for stage in stages for kind, version in stage.code.items()}


@dataclass(frozen=True, eq=False)
class Work:
    """The units of a stage that have no marker."""

    stage: Stage
    missing: Sequence[int]
    waits: Sequence["Work"]
    """The work that it reads."""

    @cached_property
    def seconds(self) -> float:
        return sum(self.stage.units[index].seconds for index in self.missing)


def outstanding(
    last: Iterable[Stage], finished: Callable[[Entry], set[int]] = Entry.finished
) -> list[Work]:
    """What must run for these stages to finish, each work after those that it waits for.

    The needs of a finished stage are not looked at. Markers are listed a generation at a time.
    """
    stages: dict[Entry, Stage] = {}
    missing: dict[Entry, list[int]] = {}
    found = _with_units(last)
    with ThreadPoolExecutor(16) as listers:
        while new := {entry: stage for entry, stage in found.items() if entry not in stages}:
            stages |= new
            for (entry, stage), done in zip(new.items(), listers.map(finished, new), strict=True):
                if left := [index for index in range(len(stage.units)) if index not in done]:
                    missing[entry] = left
            found = _with_units(need for e in new if e in missing for need in new[e].needs)
    waits = {
        entry: [need for need in _with_units(stages[entry].needs) if need in missing]
        for entry in missing
    }
    works: dict[Entry, Work] = {}
    for entry in TopologicalSorter(waits).static_order():
        works[entry] = Work(stages[entry], missing[entry], [works[need] for need in waits[entry]])
    return list(works.values())


def _with_units(stages: Iterable[Stage]) -> dict[Entry, Stage]:
    """These stages, with the needs of any that has no units in its place."""
    found: dict[Entry, Stage] = {}
    for stage in stages:
        found |= {stage.entry: stage} if stage.units else _with_units(stage.needs)
    return found


def paths_ahead(works: Sequence[Work]) -> dict[Work, float]:
    """The seconds from the start of each work to the end of the run, with any number of workers."""
    ahead = dict.fromkeys(works, 0.0)
    for work in reversed(works):
        ahead[work] += max(work.stage.units[index].seconds for index in work.missing)
        for earlier in work.waits:
            ahead[earlier] = max(ahead[earlier], ahead[work])
    return ahead


def per_unit(seconds: float, nbytes: float, *, most: int = 1 << 30, aim: float = 1.0) -> int:
    """How many items of this cost and size make a unit: about `aim` seconds, and 64 MB at most."""
    return max(1, min(most, int(aim / max(seconds, 1e-9)), int(64e6 / max(nbytes, 1))))
