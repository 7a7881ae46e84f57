"""The pieces of a plan: units of work, the stages that hold them, and the outputs they feed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from patchyard.storage.cache import CachedArray, Entry, Summary, fingerprint
from patchyard.storage.results.groups import Group, Layout

GIGAFLOP = 1 / 40  # seconds for 10⁹ float64 operations in a matrix product, on one core
GIGABYTE = 2.0  # seconds to read or write 10⁹ bytes of the cache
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
class Output:
    """One group of the results store, and how it is filled."""

    layout: Layout
    writers: Mapping[str, Sequence[Unit]] = field(default_factory=dict)
    """Steps, in order. Each of their units is called with the Group, and writes whole chunks."""
    needs: Sequence[Stage] = ()
    """Every stage that the writers read."""
    description: Sequence[str] = ()
    """What was understood of the input, as `patchyard check` prints it."""

    def stages(self, group: Group, progress: Entry) -> Sequence[Stage]:
        """The last stages, once the writers are bound to a store."""
        definition, last = group.attrs["definition"], self.needs
        for number, (step, units) in enumerate(self.writers.items()):
            bound = [replace(u, run=partial(_write, group, definition, u.run)) for u in units]
            entry = Entry(progress.location / str(number))
            last = [Stage(entry, [*self.needs, *last]).doing(step, bound)]
        return last


def _write(group: Group, definition: str, write: Callable[[Group], object]) -> None:
    # A future of a cancelled run can outlive it, and must not write into another study's group.
    if group.attrs.get("definition") != definition:
        raise RuntimeError(f"{group.location} now belongs to another run")
    write(group)


@dataclass(frozen=True)
class Work:
    """The units of a stage that have no marker."""

    stage: Stage
    missing: Sequence[int]

    @property
    def seconds(self) -> float:
        return sum(self.stage.units[index].seconds for index in self.missing)


def outstanding(
    last: Iterable[Stage], finished: Callable[[Entry], set[int]] = Entry.finished
) -> list[list[Work]]:
    """What must run for these stages to finish, in rounds that need only earlier rounds.

    The needs of a finished stage are not looked at. A stage runs as late as it can, which puts
    like stages of different representations in one round.
    """
    work: dict[Entry, Work] = {}
    depths: dict[Entry, int] = {}

    def visit(stage: Stage, depth: int) -> None:
        if not stage.units:
            for need in stage.needs:
                visit(need, depth)
            return
        if stage.entry not in work:
            done = finished(stage.entry)
            work[stage.entry] = Work(stage, [i for i in range(len(stage.units)) if i not in done])
        if work[stage.entry].missing and depths.get(stage.entry, -1) < depth:
            depths[stage.entry] = depth
            for need in stage.needs:
                visit(need, depth + 1)

    for stage in last:
        visit(stage, 0)
    rounds: list[list[Work]] = [[] for _ in range(max(depths.values(), default=-1) + 1)]
    for entry, depth in depths.items():
        rounds[-1 - depth].append(work[entry])
    return rounds


def per_unit(seconds: float, nbytes: float, *, most: int = 1 << 30, aim: float = 1.0) -> int:
    """How many items of this cost and size make a unit: about `aim` seconds, and 64 MB at most."""
    return max(1, min(most, int(aim / max(seconds, 1e-9)), int(64e6 / max(nbytes, 1))))
