"""One stack for all these tests: `patchyard stack` on PostgreSQL, with S3 beside it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from bucket import s3_server
from cluster.lab import completed, running_stack, start
from cluster.processes import PATCHYARD, free_port, postgres_programs, started
from small_study import write_study

from patchyard.storage import open_results
from patchyard.storage.files.locations import locate


@pytest.fixture(scope="package")
def s3():
    with s3_server() as storage:
        yield storage


@pytest.fixture(scope="package")
def database():
    """The URL of an empty PostgreSQL database."""
    user, port = {} if os.geteuid() else {"user": "nobody"}, free_port()
    programs = postgres_programs()
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, **user)
        options = {"cwd": home, "capture_output": True, **user}
        subprocess.run(
            [programs / "initdb", "-N", "-Uprefect", "-Atrust", "-EUTF8", "db"],
            check=True,
            **options,
        )
        serve = [programs / "postgres", "-Ddb", "-F", "-h127.0.0.1", f"-p{port}", f"-k{home}"]
        with started(serve, Path(home) / "log", **user) as server:
            server.until(lambda: "ready to accept" in server.output)
            yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"


@pytest.fixture(scope="package")
def stack(s3, database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack") / "stack"
    env = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": database, "PREFECT_API_URL": None}
    with running_stack(folder, "--workers", 2, "--store-root", "s3://lab/runs", env=env) as stack:
        yield stack


@pytest.fixture(scope="package")
def api(stack):
    return stack.client


@pytest.fixture(scope="package")
def deployed(api, study):
    """A finished run whose study, inputs, cache and store are all on S3."""
    for name in ("small.toml", "bars.npz", "scenes.npz"):
        locate(f"s3://lab/inputs/{name}").write((study.parent / name).read_bytes())
    return completed(api, start(api, study="s3://lab/inputs/small.toml"))


@pytest.fixture(scope="package")
def run(stack):
    """run(study, store, **options) runs the flow here, by default on the stack's workers."""
    from patchyard.flows import run_study
    from patchyard.flows.server.connection import using_server

    def run(study, store, **options):
        if not options.keys() & {"workers", "scheduler", "cluster"}:
            options["cluster"] = stack.cluster
        with using_server(stack.api, stack.auth):
            return open_results(run_study(study, store, **options))

    return run


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="package")
def undisturbed(run, study):
    """The results of a run on one local worker. Its cache is beside the study."""
    return run(study, study.parent / "undisturbed.zarr", workers=1)


@pytest.fixture
def driver(stack, study, tmp_path):
    """driver(*options) starts `patchyard run` on the study, into tmp_path/store.zarr."""
    with ExitStack() as running:

        def driver(*options, store="store.zarr", env=stack.env):
            log = Path(tempfile.mkstemp(".log", dir=tmp_path)[1])
            command = [*PATCHYARD, "run", study, "--store", store, *options]
            return running.enter_context(started(command, log, env))

        yield driver
