"""Running stages: each round of like stages is a Prefect task that fans out its missing units."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from patchyard.flows.bundles import bundles, in_turn
from patchyard.flows.progress import Meter, warn
from patchyard.flows.workers import Workers
from patchyard.storage.cache import DamagedEntryError, Entry, slices
from patchyard.tasks.planning.planner import hash_files
from patchyard.tasks.planning.units import Stage, Work, outstanding
from patchyard.tasks.planning.worker import perform

T = TypeVar("T")
_REPAIRS = 3  # of one file, before its storage is taken to be at fault
_SINGLY = 8  # repairs of one entry, after which all of it is made again


def as_task(name: str, action: Callable[[], T]) -> T:
    """Run an action as a Prefect task. A closure keeps Prefect from walking its arguments."""

    @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
    def stage() -> None:
        results.append(action())

    results: list[T] = []
    stage()
    return results[0]


def hash_inputs(workers: Workers, files: Sequence[str]) -> dict[str, str]:
    """The SHA-256 of every input file, computed by the workers."""
    parts = slices(len(files), max(16, min(2048, len(files) // 256)))
    calls = [partial(hash_files, files[part]) for part in parts]
    return {url: sha for _, found in workers.map("hash", calls) for url, sha in found.items()}


@dataclass(frozen=True)
class Runner:
    workers: Workers
    meter: Meter
    confirm: Callable[[], None]
    """Raises if the run has lost the right to write its store."""

    def finish(self, last: Sequence[Stage]) -> None:
        """Run whatever these stages still need. A unit whose data is damaged runs again."""
        repairs: defaultdict[Entry, Counter[str]] = defaultdict(Counter)
        while True:
            try:
                for works in outstanding(last):
                    by_cost = sorted(works, key=lambda work: -work.seconds)
                    name = ", ".join(list(dict.fromkeys(work.stage.step for work in by_cost))[:2])
                    as_task(name, partial(self._run, name, works))
                return
            except DamagedEntryError as damage:
                files = repairs[damage.entry]
                files[damage.file] += 1
                if files[damage.file] > _REPAIRS:
                    raise
                warn(f"{damage}; computing it again")
                damage.entry.forget(damage.file if len(files) <= _SINGLY else "")

    def _run(self, name: str, works: Sequence[Work]) -> None:
        self.confirm()
        for work in works:
            for array in work.stage.arrays:
                array.create()
        units = [(w.stage.units[i], w.stage.entry, i) for w in works for i in w.missing]
        calls = [partial(perform, unit.run, entry, index) for unit, entry, index in units]
        seconds = [unit.seconds for unit, _, _ in units]
        groups = bundles(seconds, self.workers.threads())
        bundled = [partial(in_turn, [calls[unit] for unit in group]) for group in groups]
        with self.meter.step(name, len(calls)) as advance:
            for index, _ in self.workers.map(name.partition(",")[0], bundled):
                for unit in groups[index]:
                    advance(seconds[unit])
