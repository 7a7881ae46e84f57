"""`patchyard stack` as it is by default, on SQLite and a disk, stopped and started again."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from cluster.lab import (
    completed,
    final_state,
    listed,
    of_run,
    progress,
    running_stack,
    signed_in,
    start,
)
from cluster.processes import PATCHYARD, free_port, started, wait_until
from serial import run_serially
from small_study import assert_same_results

from patchyard.storage import open_results
from patchyard.storage.files.locations import locate
from patchyard.storage.results.lease import Lease

pytestmark = pytest.mark.cluster


def press(member, run, button):
    page, home = member
    page.goto(f"{home}/runs/flow-run/{run}")
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name=button).click()
    with page.expect_response(lambda answer: answer.url.endswith(("set_state", "resume"))):
        page.locator("[role$=dialog]").get_by_role("button", name=button).click()


@pytest.fixture(scope="module")
def undisturbed(study, tmp_path_factory):
    """In place of the package's, which would start a stack of its own."""
    return run_serially(study, tmp_path_factory.mktemp("serial") / "store.zarr")


@pytest.fixture(scope="module")
def before(study, tmp_path_factory):
    """The folder of a stack that has stopped, with a run that is paused and one that failed."""
    folder = tmp_path_factory.mktemp("restart") / "stack"
    later, store = folder.with_name("later"), folder / "runs/small.zarr"
    with running_stack(folder, "--workers", 1) as stack, signed_in(stack) as member:
        failed = start(stack.client, study=str(later / study.name), store="retried.zarr")
        paused = start(stack.client, study=str(study))
        wait_until(lambda: any(folder.glob("runs/cache/*/*/done/*.npz")))
        # The worker stands still while the page loads, so that the run cannot end first.
        workers = [each for each in stack.process.family() if "spawn_main" in str(each.cmdline())]
        for worker in workers:
            worker.suspend()
        press(member, paused, "Pause")
        wait_until(lambda: not Lease(locate(store)).holder(), 60)
        for worker in workers:
            worker.resume()
        assert final_state(stack.client, failed)["type"] == "FAILED"
    later.symlink_to(study.parent)
    return SimpleNamespace(folder=folder, paused=paused, failed=failed)


@pytest.fixture(scope="module")
def restarted(before):
    scheduler = (before.folder / "cluster.toml").read_text()
    with running_stack(before.folder, "--workers", 1) as stack:
        assert stack.cluster.read_text() != scheduler
        yield stack


@pytest.fixture(scope="module")
def member(restarted):
    with signed_in(restarted) as page_and_home:
        yield page_and_home


def test_a_paused_run_goes_on_after_a_restart(before, restarted, member, undisturbed):
    stack, run, store = restarted, before.paused, before.folder / "runs/small.zarr"
    assert stack.client.get(f"/flow_runs/{run}").json()["state"]["type"] == "PAUSED"
    assert not open_results(store).attrs["complete"]
    press(member, run, "Resume")
    completed(stack.client, run)
    assert_same_results(open_results(store), undisturbed)
    assert [each["data"] for each in progress(stack.client, run)] == [100]
    assert "Traceback" not in str(of_run(stack.client, "logs", run))
    assert "FAILED" not in {task["state_type"] for task in listed(stack.client, "task_runs")}

    (link,) = [a for a in of_run(stack.client, "artifacts", run) if a["type"] == "markdown"]
    assert f"(/results/small.zarr/report.html?run={run})" in link["data"]
    assert "<img" in stack.client.get(f"{stack.home}/results/small.zarr/report.html").text


@pytest.mark.thorough
def test_a_failed_run_can_be_retried_after_a_restart(before, restarted, member, undisturbed):
    press(member, before.failed, "Retry")
    completed(restarted.client, before.failed)
    assert_same_results(open_results(before.folder / "runs/retried.zarr"), undisturbed)


def test_a_second_stack_in_the_same_folder_is_refused_and_changes_nothing(restarted, tmp_path):
    stack = restarted
    key, command = (stack.folder / "dask.pem").read_text(), [*PATCHYARD, "stack", stack.folder]
    with started([*command, "--port", free_port()], tmp_path / "log") as second:
        assert "already running" in second.ends_with(2)
    assert (stack.folder / "dask.pem").read_text() == key


def test_run_can_be_pressed_while_the_database_is_busy(restarted):
    stack = restarted
    database = sqlite3.connect(stack.folder / "prefect/prefect.db", timeout=60)
    with closing(database), ThreadPoolExecutor(3) as members:
        database.execute("BEGIN IMMEDIATE")
        pressed = [members.submit(start, stack.client, study="absent") for _ in range(3)]
        time.sleep(3)
        assert not any(each.done() for each in pressed)
        database.rollback()
        runs = {each.result() for each in pressed}
    made = [
        run for run in listed(stack.client, "flow_runs") if run["parameters"]["study"] == "absent"
    ]
    assert sorted(run["id"] for run in made) == sorted(runs)
