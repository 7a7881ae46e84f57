"""What a plan costs, and refusing one that cannot finish."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rich.filesize import decimal

from patchyard.storage.cache import Entry
from patchyard.storage.files.locations import Location
from patchyard.studies.errors import InputError
from patchyard.tasks.planning.outputs import Output
from patchyard.tasks.planning.units import Unit, outstanding

WORKER_BASELINE = 400_000_000  # bytes that a worker holds with its libraries loaded
MAX_CORE_HOURS = 100_000


@dataclass(frozen=True)
class Cost:
    units: Mapping[str, Sequence[Unit]]
    """The units to run, by step."""
    cache_bytes: int
    store_bytes: int

    @property
    def seconds(self) -> float:
        """On one core, roughly."""
        return sum(unit.seconds for units in self.units.values() for unit in units)

    @property
    def memory(self) -> tuple[int, str]:
        """The most that a worker needs, and the step that needs it."""
        peaks = ((unit.memory, step) for step, units in self.units.items() for unit in units)
        peak, step = max(peaks, default=(0, ""))
        return WORKER_BASELINE + int(peak), step


def estimate(outputs: Sequence[Output], finished: Callable[[Entry], set[int]]) -> Cost:
    units: dict[str, list[Unit]] = {}
    cache_bytes = 0
    for work in outstanding((stage for output in outputs for stage in output.needs), finished):
        stage = work.stage
        units.setdefault(stage.step, []).extend(stage.units[index] for index in work.missing)
        cache_bytes += stage.nbytes * len(work.missing) // len(stage.units)
    for output in outputs:
        for step, writers in output.writers.items():
            units.setdefault(step, []).extend(writers)
    return Cost(units, cache_bytes, sum(output.nbytes for output in outputs))


def refuse_past_limits(cost: Cost, worker_memory: int | None) -> None:
    if (hours := cost.seconds / 3600) > MAX_CORE_HOURS:
        raise InputError(
            f"The study would take about {hours:,.0f} core-hours, past the limit of "
            f"{MAX_CORE_HOURS:,}. Use smaller images, or fewer splits or features."
        )
    needed, step = cost.memory
    if worker_memory and needed > worker_memory:
        raise InputError(
            f'The step "{step}" needs about {decimal(needed)} of memory, but a worker has '
            f"{decimal(worker_memory)}. Use fewer or larger workers, smaller images, or fewer "
            "training images."
        )


def refuse_full_disk(sizes: Mapping[Location, int]) -> None:
    needed: Counter[int] = Counter()
    for location, size in sizes.items():
        if disk := location.disk():
            device, free = disk
            needed[device] += size
            if needed[device] > free:
                raise InputError(
                    f"The run needs about {decimal(needed[device])} on the disk of {location}, "
                    f"which has {decimal(free)} free. Free some with `patchyard cache clear`, "
                    "move --cache or --store, or use a smaller study."
                )
