"""The real plan of `shan-cottrell`, through the real runner, on workers that only sleep."""

import logging
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import dask
from distributed import Client, LocalCluster
from prefect import flow

from benchmarks.rows import Row
from patchyard.flows.chapters import plan_chapters
from patchyard.flows.clusters.workers import Workers
from patchyard.flows.progress import Progress
from patchyard.flows.server.connection import prefect_server
from patchyard.flows.stages import Runner
from patchyard.storage import load_study
from patchyard.storage.results.groups import RELEASE, Group
from patchyard.tasks.plan import make_plan
from patchyard.tasks.planning.planner import Planner, places
from patchyard.tasks.planning.units import outstanding, paths_ahead
from patchyard.tasks.planning.worker import Admission
from tests.serial import know_inputs

STAND_INS = 64
# Sixty-four workers that watched themselves as often as one does would fill this process.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "5s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.tick.cycle": "60s",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


@contextmanager
def stand_ins():
    """The workers are threads of this process, so their overhead counts against the scheduler."""
    with (
        dask.config.set(QUIET),
        LocalCluster(
            n_workers=STAND_INS,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=0,
            silence_logs=logging.CRITICAL + 1,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _works(folder):
    study = load_study("shan-cottrell")
    store, cache = places(study, f"{folder}/store.zarr", None)
    make_plan(planner := Planner(study, cache), store, overwrite=False)
    know_inputs(planner)
    plan = make_plan(planner, store, overwrite=False)
    draft = plan.begin()
    filling = {
        (path := output.layout.path): output.filling(Group(store, path), draft.progress(path))
        for output in plan.outputs
    }
    return outstanding([*filling.values(), *plan_chapters(plan, draft, filling).values()])


def _asleep(works):
    """The same stages, in which each unit sleeps for its planned seconds."""
    stages = {}
    for work in works:
        units = [replace(u, run=partial(time.sleep, u.seconds)) for u in work.stage.units]
        needs = [stages[earlier] for earlier in work.waits]
        stages[work] = replace(work.stage, units=units, needs=needs)
    return list(stages.values())


def rows():
    with tempfile.TemporaryDirectory() as folder, prefect_server(), stand_ins() as client:
        works = _works(folder)

        @flow
        def run():
            start, workers = time.perf_counter(), Workers(client, Admission(RELEASE, (), b""), 60)
            with Progress(STAND_INS) as progress:
                Runner(workers, progress, bool).finish(_asleep(works), bool)
            return time.perf_counter() - start

        seconds = run()
    total, path = sum(work.seconds for work in works), max(paths_ahead(works).values())
    units, work = sum(len(work.missing) for work in works), f"Its plan on {STAND_INS} stand-ins"
    detail = f"{seconds:.1f} s; critical path {path:.1f} s; {units:,} units of {total:.0f} s in all"
    bound = max(path, total / STAND_INS)
    yield Row(work, "its critical path, or work ÷ 64", seconds / bound, 1.3, detail, at_most=True)
    yield Row(work, "one worker", total / seconds, 20)
