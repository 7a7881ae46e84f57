"""The workers of a run, each checked before it does any work."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeVar

from distributed import Client

from patchyard.flows.clusters.fan_out import ClusterError, FanOut, reaching
from patchyard.flows.progress import warn
from patchyard.methods.networks.gpus import Gpu, visible_gpus
from patchyard.storage.cache import DamagedEntryError, fingerprint
from patchyard.storage.files.locations import Location
from patchyard.storage.files.problems import writable
from patchyard.storage.results.reading import work_folder
from patchyard.studies.errors import InputError
from patchyard.tasks.plan import Plan
from patchyard.tasks.planning.worker import Admission, admitted, refuse_other_release

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    client: Client
    admission: Admission
    patience: float
    """The seconds to wait while there is no worker."""

    def guarded(self, call: Callable[[], T]) -> Callable[[], T]:
        return partial(admitted, self.admission, call)

    @contextmanager
    def fan_out(self) -> Iterator[FanOut[Any]]:
        try:
            with FanOut[Any](self.client, self.patience, warn) as running:
                yield running
        except (InputError, ClusterError, DamagedEntryError):
            raise
        except Exception:
            self.check()  # a late worker of another version may have failed even to load its call
            raise

    def check(self) -> None:
        """Raise InputError unless the scheduler and every worker now present can take part."""
        # `version` is in the standard library, so that it runs where patchyard is missing.
        with reaching(self.client):
            present = self._present()
            found = self.client.run(version, "patchyard", workers=present, on_error="return")
            try:
                scheduler = self.client.run_on_scheduler(version, "patchyard")
            except PackageNotFoundError:
                scheduler = None
        refuse_other_release(self.admission.release, scheduler, "The Dask scheduler")
        for address, release in found.items():
            if isinstance(release, str | PackageNotFoundError):  # anything else: it has just left
                refuse_other_release(self.admission.release, release, f"The worker at {address}")
        with reaching(self.client):
            outcomes = self.client.run(
                admitted, self.admission, bool, workers=present, on_error="return"
            )
        for outcome in outcomes.values():
            if isinstance(outcome, InputError):
                raise outcome

    def _present(self) -> list[str]:
        """Those whose heartbeats are up to date: a frozen one would never answer."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        latest = max((worker["last_seen"] for worker in workers.values()), default=0)
        return [address for address, worker in workers.items() if latest - worker["last_seen"] < 6]

    def gpus(self) -> dict[str, list[Gpu]]:
        """Those that each connected worker sees. One that has just left is left out."""
        with reaching(self.client):
            found = self.client.run(visible_gpus, workers=self._present(), on_error="return")
        return {address: gpus for address, gpus in found.items() if isinstance(gpus, list)}

    def threads(self) -> int:
        with reaching(self.client):
            return sum(self.client.nthreads().values())

    def smallest_memory(self) -> int | None:
        """The memory that each thread of the smallest connected worker has."""
        with reaching(self.client):
            workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limits = (w["memory_limit"] // w["nthreads"] for w in workers if w["memory_limit"])
        return min(limits, default=None)


@contextmanager
def admit(client: Client, plan: Plan, patience: float) -> Iterator[Workers]:
    """Leave files for workers to find beside the store and in the cache, and check who is there."""
    store, cache = plan.store, plan.planner.cache
    # Named for the store, so that a run's repeat removes what a killed run left.
    probes = (
        (f"the store {store}", work_folder(store) / "probe"),
        (f"the cache {cache}", cache / f".probe-{fingerprint(store.url)[:16]}"),
    )
    admission = Admission(version("patchyard"), probes, uuid.uuid4().hex.encode())
    with ExitStack() as stack:
        for place, probe in probes:
            with writable(place):
                probe.write(admission.token)
            stack.callback(_remove, probe)
        workers = Workers(client, admission, patience)
        workers.check()
        yield workers


def _remove(probe: Location) -> None:
    with suppress(OSError):
        probe.delete()
