"""The order in which stages run, on a real cluster."""

import time
from functools import partial

from distributed import Client
from prefect import flow

from patchyard.flows.clusters.workers import Workers
from patchyard.flows.progress import Progress
from patchyard.flows.stages import Runner
from patchyard.storage.cache import Entry
from patchyard.storage.files.locations import locate
from patchyard.storage.results.groups import RELEASE
from patchyard.tasks.planning.units import Stage, Unit, outstanding, paths_ahead
from patchyard.tasks.planning.worker import Admission


def stage(folder, name, *needs, run=dict, seconds=(1,), **options):
    units = [Unit(run, each, **options) for each in seconds]
    return Stage(Entry(locate(folder / name)), needs).doing(name, units)


def test_the_path_ahead_is_the_longest_chain_of_longest_units(tmp_path):
    first = stage(tmp_path, "first", seconds=(1, 2))
    code = stage(tmp_path, "code", first, seconds=())
    long, short = stage(tmp_path, "long", code, seconds=(7,)), stage(tmp_path, "short", first)
    works = outstanding([stage(tmp_path, "last", long, short, seconds=(3, 3))])
    ahead = {work.stage.step: seconds for work, seconds in paths_ahead(works).items()}
    assert ahead == {"first": 12, "long": 10, "short": 4, "last": 3}


def test_nothing_before_a_finished_stage_is_outstanding(tmp_path):
    middle = stage(tmp_path, "middle", stage(tmp_path, "first"))
    last = stage(tmp_path, "last", middle, seconds=(1, 1))
    for done in (middle, last):
        done.entry.fill(0, dict)
    assert [(work.stage, work.missing, work.waits) for work in outstanding([last])] == [
        (last, [1], [])
    ]


def test_a_chain_goes_on_while_an_earlier_stage_of_another_still_runs(
    prefect_api, scheduler, tmp_path
):
    """The slow unit ends only after the whole chain, so any barrier would make it fail."""

    def wait_for(marker):
        deadline = time.monotonic() + 60
        while not marker.exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    waiting = partial(wait_for, tmp_path / "third/done/0.npz")
    slow = stage(tmp_path, "slow", run=waiting, seconds=(100,))
    second = stage(tmp_path, "second", stage(tmp_path, "first"), on_driver=True)
    last = stage(tmp_path, "last", slow, stage(tmp_path, "third", second))

    @flow
    def both():
        with Client(scheduler, set_as_default=False) as client, Progress(2) as progress:
            workers = Workers(client, Admission(RELEASE, (), b""), 60)
            Runner(workers, progress, bool).finish([last], bool)
        return progress.units.total()

    assert both() == 5
    assert last.entry.finished() == {0}
