"""One run writes a store at a time."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from bucket import s3_server

from patchyard.storage.files.locations import locate
from patchyard.storage.results.lease import Lease
from patchyard.studies import InputError


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path):
    if request.param == "disk":
        yield locate(tmp_path / "store.zarr")
    else:
        with s3_server():
            yield locate(f"s3://lab/{tmp_path.name}/store.zarr")


def change_holder(store, **changes):
    file = store.parent / "store.zarr.patchyard/lease/1"
    file.write(json.dumps(json.loads(file.read()) | changes).encode())


def test_of_runs_that_start_together_one_gets_the_lease(store):
    together = threading.Barrier(6)

    def compete(_):
        together.wait()
        try:
            with Lease(store):
                together.wait(30)
                return "held"
        except InputError as error:
            together.wait(30)
            return "refused" if "being written by another run" in str(error) else error

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(compete, range(6))) == ["held", *["refused"] * 5]
    assert not store.parent.is_folder()


def test_a_dead_holder_is_replaced_at_once_here_and_on_expiry_elsewhere(store):
    dead = subprocess.Popen([sys.executable, "-Sc", ""])
    dead.wait()
    with Lease(store) as first:
        change_holder(store, pid=dead.pid)
        assert Lease(store).holder() is None
        change_holder(store, machine="elsewhere")
        with pytest.raises(InputError, match="on elsewhere"):
            Lease(store).refuse_if_held()
        change_holder(store, expires=time.time() - 1)
        with Lease(store) as second:
            second.confirm()
            with pytest.raises(RuntimeError, match="taken over"):
                first.confirm()


def test_a_live_holder_renews_its_lease(tmp_path):
    store = locate(tmp_path / "store.zarr")
    with Lease(store, seconds=1.2):
        time.sleep(1.5)
        assert Lease(store).holder()
