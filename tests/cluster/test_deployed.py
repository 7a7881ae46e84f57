"""Runs started through the API of a Prefect server."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
from bucket import KEY_ID, SECRET
from cluster.lab import final_state, listed, of_run, start
from cluster.processes import PATCHYARD, free_port, started, wait_until
from small_study import assert_same_results

from patchyard.storage import open_results
from patchyard.storage.files.locations import locate
from patchyard.storage.results.lease import Lease
from patchyard.studies.model import Study

pytestmark = pytest.mark.cluster
WHERE = "import patchyard.flows as flows; print(flows.__file__)"


def test_a_deployed_run_on_s3_gives_what_a_local_run_gives(deployed, undisturbed):
    assert_same_results(open_results("s3://lab/runs/small.zarr"), undisturbed)
    assert locate("s3://lab/runs/small.html").is_file()
    assert not locate("s3://lab/runs/small.zarr.patchyard").is_folder()


def test_the_stack_is_closed_to_strangers(stack, study, run, tmp_path):
    assert stack.process.listening() == {"127.0.0.1"}
    assert httpx.post(f"{stack.api}/flows/filter", trust_env=False).status_code == 401
    assert (stack.folder / "auth").stat().st_mode & 0o077 == 0
    address = tomllib.loads(stack.cluster.read_text())["address"].replace("tls", "tcp")
    with pytest.raises(ValueError, match="No Dask scheduler answers"):
        run(study, tmp_path / "store.zarr", scheduler=address)


def test_credentials_are_recorded_nowhere(deployed, api, stack):
    kinds = ("deployments", "flow_runs", "task_runs", "logs", "artifacts", "work_pools")
    texts = [json.dumps(listed(api, kind)).encode() for kind in kinds]
    assert b"[]" not in texts
    bucket = locate("s3://lab")
    texts += [(bucket / name).read() for name, _ in bucket.walk()]
    texts += [log.read_bytes() for log in stack.folder.glob("*log")]
    for secret in (KEY_ID, SECRET, stack.auth.partition(":")[2]):
        assert not any(secret.encode() in text for text in texts)


def test_a_refusal_names_the_forms_fields(deployed, api):
    run = start(api, study="s3://lab/inputs/small.toml", store="small.zarr", overrides=["seed=1"])
    state = final_state(api, run)
    assert state["type"] == "FAILED"
    assert 'Give another "store", or "overwrite"' in state["message"]
    assert api.get(f"/flow_runs/{run}").json()["tags"] == ["refused", "small"]
    told = wait_until(
        lambda: [x for x in of_run(api, "logs", run) if "Give another" in x["message"]]
    )
    assert len(told) <= 2  # Prefect logs the final state, and then its own exception for it


@pytest.mark.thorough
def test_a_cancelled_run_stops_and_resumes(api, run, study, tmp_path):
    whole = tomllib.loads(study.read_text().replace('"bars.npz', f'"{study.parent}/bars.npz'))
    whole["features"]["sparse"]["scenes"] = str(study.parent / "scenes.npz")
    whole["recognition"]["bars"]["features"] = ["sparse", "pixels"]  # PostgreSQL reorders keys
    store = tmp_path / "store.zarr"
    cancelled = start(api, study=whole, store=str(store))
    wait_until(lambda: list(tmp_path.glob("cache/*/*/done/*.npz")), every=0.01)
    api.post(f"/flow_runs/{cancelled}/set_state", json={"state": {"type": "CANCELLING"}})
    assert final_state(api, cancelled)["type"] == "CANCELLED"
    wait_until(lambda: not Lease(locate(store)).holder(), 60)
    assert not open_results(store).attrs["complete"]

    assert final_state(api, start(api, study=whole, store=str(store)))["type"] == "COMPLETED"
    undisturbed = run(Study(**whole), tmp_path / "other/store.zarr")
    assert_same_results(open_results(store), undisturbed)


@pytest.mark.thorough
def test_a_wheel_deploys_twice_and_never_loses_results_with_a_folder(api, stack, tmp_path):
    checkout, site = Path(__file__).parents[2], tmp_path / "site"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--out-dir", tmp_path, checkout], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    install = ["pip", "install", "--python", sys.executable, "--no-deps", "--target", site, wheel]
    subprocess.run([*uv, *install], check=True)
    env = stack.env | {"PYTHONPATH": site}
    with started([sys.executable, "-c", WHERE], tmp_path / "where.log", env) as where:
        assert where.ends_with(0).startswith(str(site))
    for options in (["--store-root", "old"], []):
        command = [*PATCHYARD, "deploy", "--name", "bare", *options]
        with started(command, tmp_path / "deploy.log", env) as deploy:
            assert "Deployed run-study/bare" in deploy.ends_with(0)
    assert len(listed(api, "deployments", deployments={"name": {"any_": ["bare"]}})) == 1

    state = final_state(api, start(api, "bare", study="demo"))
    assert state["type"] == "FAILED"
    assert "--store-root" in state["message"]


@pytest.mark.parametrize(
    ("variable", "value", "remedy"),
    [
        ("PREFECT_API_AUTH_STRING", "admin:mistyped", "Set PREFECT_API_AUTH_STRING"),
        ("PREFECT_API_URL", "http://admin:mistyped@127.0.0.1:{port}/api", "No Prefect server"),
    ],
)
def test_a_server_that_cannot_be_used_is_bad_input(stack, driver, variable, value, remedy):
    env = stack.env | {variable: value.format(port=free_port())}
    output = driver("--cluster", stack.cluster, env=env).ends_with(2)
    assert remedy in output
    assert "mistyped" not in output
    assert output.count(os.linesep) == 1
