"""Checking a run, and starting its cluster while Prefect's server starts."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from distributed import Client, fire_and_forget
from prefect.runtime import deployment

from patchyard.flows.cluster import ClusterChoice
from patchyard.flows.cluster_file import Cluster, Kubernetes, Local, Queue
from patchyard.flows.provisioning import extra
from patchyard.storage.locations import Location, locate
from patchyard.storage.problems import writable
from patchyard.storage.results.lease import Lease
from patchyard.storage.study_files import load_study
from patchyard.studies.errors import InputError
from patchyard.studies.model import Study
from patchyard.tasks.plan import Plan, make_plan
from patchyard.tasks.planning.planner import Planner, places
from patchyard.tasks.planning.worker import warm_up

Place = str | Path | None


@dataclass(frozen=True)
class Launch:
    plan: Plan
    lease: Lease
    client: Callable[[], Client]
    """Waits for the cluster."""
    release_cluster: Callable[[], None]
    patience: float


@contextmanager
def launch(
    study: Study | str | Path,
    store: Place = None,
    cache: Place = None,
    overrides: Sequence[str] | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Cluster | Place = None,
    store_root: Place = None,
) -> Iterator[Launch]:
    """Refuse whatever can be refused cheaply, then start the cluster in the background."""
    choice = ClusterChoice(workers, scheduler, cluster)
    settings = choice.settings
    if isinstance(settings, Queue | Kubernetes):
        extra(settings)
    deployed = bool(deployment.id)
    relative = isinstance(study, str) and study.endswith(".toml") and _is_relative(study)
    if deployed and relative and not Path(str(study)).exists():
        raise InputError(
            f'A deployed run starts in an empty folder, without "{study}". Give the absolute path '
            "on the worker's machine, or a URL."
        )
    loaded = load_study(study, overrides or ())
    results, cached = rooted_places(loaded, store, cache, store_root, deployed=deployed)
    lease = Lease(results)
    lease.refuse_if_held()
    plan = make_plan(Planner(loaded, cached), results, overwrite=overwrite)
    plan.refuse_if_too_large(choice.worker_memory)

    with ExitStack() as held, ExitStack() as running, ThreadPoolExecutor(1) as background:
        with writable(f"the store {results}"):
            held.enter_context(lease)

        def start() -> Client:
            client = running.enter_context(choice.connect())
            if isinstance(settings, Local):
                # Workers import the methods while they would otherwise wait for Prefect.
                for worker in client.nthreads():
                    fire_and_forget(client.submit(warm_up, workers=[worker], pure=False))
            return client

        client = background.submit(start).result
        yield Launch(plan, lease, client, running.close, settings.wait_seconds)


def rooted_places(
    study: Study, store: Place, cache: Place, root: Place, *, deployed: bool
) -> tuple[Location, Location]:
    """The store and the cache. A deployed run's folder is deleted, so neither may depend on it."""
    if deployed and root and _is_relative(root):
        raise InputError(f'store_root "{root}" is relative. Give an absolute path or an s3:// URL.')

    def placed(name: str, given: Place) -> str | None:
        if not given or not _is_relative(given) or not (root or deployed):
            return os.fspath(given) if given else None
        if not root:
            raise InputError(
                f'The {name} "{given}" would be deleted with this deployed run\'s folder. Give an '
                f"absolute {name}, or deploy with --store-root."
            )
        folder = locate(root)
        if ".." in (parts := Path(given).parts) or not parts:
            raise InputError(f'The {name} "{given}" is not inside {folder}. Give a name in it.')
        return (folder / "/".join(parts)).url

    store = placed("store", store or (f"{study.name}.zarr" if root or deployed else None))
    if store and (url := locate(store).url).startswith("s3://") and url.count("/") == 2:
        raise InputError(f"{url} is a whole bucket. Give a store in it, such as {url}/study.zarr.")
    results, cached = places(study, store, placed("cache", cache))
    if Path(results.url).is_symlink():  # it is replaced by renaming, which would move the link
        results = locate(Path(results.url).resolve())
    return results, cached


def _is_relative(place: str | Path) -> bool:
    return "://" not in str(place) and not Path(place).expanduser().is_absolute()
