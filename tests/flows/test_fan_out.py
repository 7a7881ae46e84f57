"""What we need of Dask's scheduler. Run it before raising the pin on Dask."""

import time
from functools import partial

from distributed import Client, Event, LocalCluster

from patchyard.flows.clusters.fan_out import FanOut


def wait_for(name):
    assert Event(name).wait(60)


def task_states(dask_scheduler):
    return sorted(task.state for task in dask_scheduler.tasks.values())


def test_calls_beyond_the_workers_room_wait_in_the_schedulers_queue():
    """There a later call of a higher priority passes them, and any free worker takes them."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster) as client,
        FanOut(client, 60, print) as running,
    ):
        for stage in range(5):  # each too small for Dask to queue by its own rule
            running.submit(f"stage{stage}", {stage: partial(wait_for, "go")})
        deadline = time.monotonic() + 60
        while len(states := client.run_on_scheduler(task_states)) < 5:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        Event("go").set()
    assert states == ["processing", "processing", "queued", "queued", "queued"]
