"""Where networks go on a cluster with GPUs. The GPUs are descriptions: none is used."""

import json
import subprocess
import sys
import uuid

import numpy as np
import pytest
import torch
from serial import execute, plan_of
from small_networks import export, photographs, save_resnet

from patchyard.flows.clusters.cluster_file import Kubernetes, Queue
from patchyard.flows.clusters.gpus import gpus_to_use
from patchyard.flows.clusters.kubernetes import kubernetes_spec
from patchyard.flows.clusters.provisioning import queue_options
from patchyard.methods.networks import gpus
from patchyard.methods.networks.gpus import Gpu, Share, take_share
from patchyard.studies import InputError
from patchyard.tasks.features import networks
from patchyard.tasks.features.plan import plan_encoding
from patchyard.tasks.plan import make_plan

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA is used on Linux alone")
GB = 10**9
STUDY = """
datasets.photos.images = "photos.npy"
features.net = { type = "network", model = "resnet" }
encode.all = { dataset = "photos" }
"""


def machine(count, memory=16 * GB):
    return [Gpu(index, uuid.uuid4().hex, "T4", memory) for index in range(count)]


def test_workers_spread_over_the_gpus_and_a_killed_one_frees_its_place():
    three = machine(3)
    code = f"from {gpus.__name__} import *; kept = take_share({three!r}); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as first:
        first.stdout.readline()
        shares = [take_share(three) for _ in range(4)]
        assert [share.device for share in shares] == ["cuda:1", "cuda:2", "cuda:0", "cuda:1"]
        first.kill()
    late = take_share(three)
    assert (late.device, late.place) == ("cuda:0", 0)


@pytest.mark.parametrize(
    ("asked", "workers", "expected", "told"),
    [
        (None, [[], []], 0, ""),
        (None, [], 0, ""),
        (None, 8 * [machine(2)], 2, "share 2"),
        (1, 4 * [machine(2)], 1, "share 1"),
        (1, [], 1, "run on GPUs"),
        (None, 4 * [machine(1)] + 4 * [machine(1)], 1, "share 2"),
        (None, [machine(1), []], 0, "on the CPU. PyTorch sees no GPU on the worker at 1"),
        (None, 9 * [machine(2)], 0, "5 would share the 16.0 GB of one T4. Use at most 4 workers"),
        (None, [machine(1, 2 * GB)], 0, "Use a larger GPU"),
    ],
)
def test_gpus_are_used_if_every_worker_has_room_on_one(asked, workers, expected, told):
    said = []
    assert gpus_to_use(asked, dict(enumerate(workers)), 4 * GB, said.append) == expected
    assert told in "".join(said)
    assert bool(said) == bool(told)


@pytest.mark.parametrize("workers", [[[]], 5 * [machine(2)]])
def test_gpus_that_were_asked_for_are_not_given_up(workers):
    with pytest.raises(InputError, match="or set gpus = 0"):
        gpus_to_use(1, dict(enumerate(workers)), 4 * GB, print)


def test_a_queue_and_kubernetes_are_asked_for_gpus():
    def directives(kind, **keys):
        return queue_options(Queue(kind=kind, workers=2, **keys))["job_extra_directives"]

    assert directives("slurm") == []
    assert directives("slurm", gpus=2, directives=["-p gpu"]) == ["--gres=gpu:2", "-p gpu"]
    assert directives("slurm", gpus=2, directives=["--gres=gpu:a100:2"]) == ["--gres=gpu:a100:2"]
    assert directives("pbs", gpus=1, directives=["-l ngpus=1"]) == ["-l ngpus=1"]
    with pytest.raises(InputError, match="directives"):
        directives("pbs", gpus=1)
    spec = kubernetes_spec(Kubernetes(kind="kubernetes", image="x", workers=2, gpus=1))["spec"]
    assert spec["worker"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert "nvidia" not in json.dumps(spec["scheduler"])


@pytest.fixture
def study(tmp_path):
    export(save_resnet(tmp_path / "resnet"), tmp_path / "lab.onnx")
    np.save(tmp_path / "photos.npy", photographs(5))
    (tmp_path / "study.toml").write_text(STUDY)
    yield tmp_path / "study.toml"
    networks._own_share.cache_clear()


def on_gpus(study, *overrides):
    plan = plan_of(study, study.with_name("gpu.zarr"), *overrides)
    plan.planner.use_gpus(1)
    return make_plan(plan.planner, plan.store, overwrite=False)


@pytest.mark.parametrize(("model", "apart"), [("resnet", True), ("lab.onnx", False)])
def test_a_gpus_features_have_keys_of_their_own(study, model, apart):
    key = f"features.net.model={model}"
    plans = plan_of(study, study.with_name("cpu.zarr"), key), on_gpus(study, key)
    cpu, gpu = (plan_encoding(plan.planner, "photos", "net").stage.key for plan in plans)
    assert (cpu != gpu) == apart
    assert (networks.gpu_bytes(plans[1].planner) > 0) == apart


def test_a_worker_without_a_gpu_does_not_fill_a_gpus_entry(study, monkeypatch):
    monkeypatch.setattr(gpus, "visible_gpus", list)
    with pytest.raises(InputError, match=r"The worker on .*sees no GPU there"):
        execute(on_gpus(study))


def test_a_full_gpu_is_named(study, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    plan = on_gpus(study)
    monkeypatch.setattr(gpus, "visible_gpus", lambda: machine(2))
    monkeypatch.setattr(Share, "device", "cpu")
    monkeypatch.setattr(torch.nn.Conv2d, "forward", full)
    with pytest.raises(InputError, match=r"GPU 0 of .* \(T4, 16.0 GB\) ran out .* fewer workers"):
        execute(plan)


def test_a_run_that_asks_for_gpus_on_workers_without_any_is_refused(study, scheduler, prefect_api):
    from patchyard.flows import run_study

    if gpus.visible_gpus():
        pytest.skip("this machine has a GPU")
    file = study.with_name("cluster.toml")
    file.write_text(f'kind = "scheduler"\naddress = "{scheduler}"\ngpus = 1')
    with pytest.raises(InputError, match="sees no GPU on the worker at tcp://"):
        run_study(study, study.with_name("a.zarr"), cluster=file)
