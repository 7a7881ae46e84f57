"""Whatever is killed, the results are those of an undisturbed run."""

import os
import random
import signal
import time

import pytest
from cluster.processes import dask_scheduler, dask_worker, wait_until
from small_study import assert_same_results

from patchyard.storage import open_results
from patchyard.storage.files.locations import locate
from patchyard.storage.results.groups import read_attributes

pytestmark = pytest.mark.cluster


def learning(folder):
    """Whether the longest unit, the dictionary, is about to run or running."""
    return any(folder.glob("cache/projection/*/done/*.npz"))


def test_a_killed_worker_costs_nothing_and_a_killed_scheduler_ends_the_run(
    driver, run, study, undisturbed, tmp_path
):
    with dask_scheduler(tmp_path) as scheduler, dask_worker(scheduler.address, tmp_path) as first:
        process = driver("--scheduler", scheduler.address, "--cache", "cache")
        process.until(lambda: learning(tmp_path))
        time.sleep(0.3)
        first.kill()
        process.until(lambda: "Waiting for workers" in process.output)
        with dask_worker(scheduler.address, tmp_path):
            process.ends_with(0)
            assert_same_results(open_results(tmp_path / "store.zarr"), undisturbed)

            store = tmp_path / "second/store.zarr"
            process = driver("--scheduler", scheduler.address, store=store)
            process.until(lambda: learning(store.parent))
            scheduler.kill()
            output = process.ends_with(1, seconds=45)
    assert "connection to the Dask scheduler was lost" in output
    assert "Traceback" not in output
    assert not open_results(store).attrs["complete"]
    assert_same_results(run(study, store), undisturbed)


@pytest.mark.thorough
def test_a_frozen_workers_units_run_elsewhere_and_its_return_harms_nothing(
    driver, undisturbed, tmp_path
):
    with dask_scheduler(tmp_path) as scheduler, dask_worker(scheduler.address, tmp_path) as first:
        process = driver("--scheduler", scheduler.address, "--cache", "cache")
        process.until(lambda: learning(tmp_path))
        time.sleep(0.3)
        first.send_signal(signal.SIGSTOP)
        with dask_worker(scheduler.address, tmp_path):
            assert "has been silent" in process.ends_with(0, seconds=200)  # Dask's own wait is 300
        first.send_signal(signal.SIGCONT)
        time.sleep(3)
    assert_same_results(open_results(tmp_path / "store.zarr"), undisturbed)


@pytest.mark.parametrize(
    "moment", [n if n == 7 else pytest.param(n, marks=pytest.mark.thorough) for n in range(10)]
)
def test_a_killed_driver_resumes(moment, driver, run, stack, study, undisturbed, tmp_path):
    """Each moment is a seeded delay after a landmark, from the lease to the finished store."""
    landmark = [
        "store.zarr.patchyard/lease/*",
        "store.zarr/zarr.json",
        "cache/scenes/*/done/*",
        "cache/projection/*/done/*",
        "cache/codes/*/done/*",
        "store.zarr.patchyard/progress/store/*",
        "cache/features/*/done/*",
        "cache/fits/*/done/*",
        "store.zarr.patchyard/progress/store/recognition",
        "store.zarr/recognition/bars/status/c*",
    ][moment]
    store, process = tmp_path / "store.zarr", driver("--cluster", stack.cluster)
    process.until(lambda: any(tmp_path.glob(landmark)))
    time.sleep(random.Random(moment).uniform(0, 0.2))
    process.kill()
    process.ends_with(-signal.SIGKILL)
    if (read_attributes(locate(store)) or {}).get("complete"):
        assert_same_results(open_results(store), undisturbed)
    assert_same_results(run(study, store), undisturbed)
    assert not list(store.rglob("*.partial"))


@pytest.mark.parametrize(
    "name", ["SIGINT", pytest.param("SIGTERM", marks=pytest.mark.thorough), "SIGKILL"]
)
def test_a_signal_leaves_no_process_behind(name, driver, run, study, undisturbed, tmp_path):
    """With local workers and the temporary Prefect server, as on a laptop."""
    (tmp_path / "temporary").mkdir()
    env = {"PREFECT_API_URL": None, "TMPDIR": tmp_path / "temporary"}
    process, number = driver("--workers", 1, env=env), signal.Signals[name]
    process.until(lambda: learning(tmp_path))
    assert process.listening() == {"127.0.0.1"}
    (server,) = (p for p in process.family() if "temporary_server" in " ".join(p.cmdline()))
    assert server.environ()["PREFECT_SERVER_ANALYTICS_ENABLED"] == "false"
    # A terminal sends Ctrl-C to the workers too.
    (os.killpg if name == "SIGINT" else os.kill)(process.pid, number)
    output = process.ends_with(-number if name == "SIGKILL" else 128 + number, seconds=60)
    wait_until(lambda: not process.family(), 20)
    assert "Traceback" not in output
    assert not list(tmp_path.glob("temporary/patchyard-*"))
    assert not open_results(tmp_path / "store.zarr").attrs["complete"]
    assert_same_results(run(study, tmp_path / "store.zarr"), undisturbed)


@pytest.mark.thorough
def test_two_first_runs_share_a_cache_but_not_a_store(driver, stack, undisturbed, tmp_path):
    home = tmp_path / "prefect"
    home.mkdir()
    (home / "prefect.db").write_text("the user's own")
    env = {"PREFECT_API_URL": None, "PREFECT_HOME": home}
    stores = ("one.zarr", "two.zarr", "two.zarr")
    processes = [driver("--cluster", stack.cluster, store=store, env=env) for store in stores]
    processes[0].ends_with(0)
    winner, refused = sorted(processes[1:], key=lambda process: process.wait(240))
    winner.ends_with(0)
    assert "is being written by another run" in refused.ends_with(2)
    for store in stores:
        assert_same_results(open_results(tmp_path / store), undisturbed)
    assert (home / "prefect.db").read_text() == "the user's own"
