"""This code against release 1.0.0, installed beside it, from empty caches on two cores."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import patchyard
from benchmarks.rows import Row
from patchyard.flows.environment import WORKER_ENVIRONMENT
from patchyard.storage import open_results

RELEASE = "7476bb9"
# Inference, which is most of a run. The first call compiles.
KERNEL = """
import sys, time, numpy as np
from patchyard.methods import infer_codes
rng = np.random.default_rng(0)
basis, x = rng.normal(size=(63, 128)).astype("f4") / 8, rng.normal(size=(30_000, 63)).astype("f4")
infer_codes(x[:9], basis); print(flush=True); sys.stdin.readline()
calls, start = 0, time.perf_counter()
while time.perf_counter() < start + 6:
    infer_codes(x, basis); calls += 1
print(calls / (time.perf_counter() - start))
"""


def _install(folder):
    """The environment in which `patchyard` is the release."""
    source, target = folder / "source", folder / "release"
    subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "-q", RELEASE], check=True)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target]
    dropped = "pooch", "beautifulsoup4", "soupsieve"
    subprocess.run([*install, source, *dropped], check=True, capture_output=True)
    return {"PYTHONPATH": str(target)}, source / "studies/builtin"


def _run(study, folder, workers=2, **environment):
    """The seconds, the bytes left behind, and the results."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        command = "run", study, "--store", "store.zarr", "--workers", workers
        usage = patchyard(*command, folder=name, **environment)
        size = sum(file.stat().st_size for file in Path(name).rglob("*") if file.is_file())
        again = None if environment else patchyard(*command, folder=name).seconds
        return usage.seconds, size, open_results(f"{name}/store.zarr").load(), again


def _speed(processes):
    """Calls a second, of all these independent processes together."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = ["env", *map("=".join, WORKER_ENVIRONMENT.items()), sys.executable, "-c", KERNEL]
    started = [subprocess.Popen(command, **options) for _ in range(processes)]
    for process in started:
        process.stdout.readline()
    for process in started:
        print(file=process.stdin, flush=True)
    return sum(float(process.communicate()[0]) for process in started)


def _same_errors(ours, theirs):
    for name, node in theirs["recognition"].items():
        np.testing.assert_array_equal(ours["recognition"][name]["error"], node["error"])


def _against(work, ours, theirs, target, unit="s"):
    detail = f"{ours:.1f} {unit} against {theirs:.1f} {unit}"
    return Row(work, "release 1.0.0", ours / theirs, target, detail, at_most=True)


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        release, studies = _install(folder)
        # The first of each compiles its kernels.
        demos = [
            [_run(studies / "demo.toml", folder, **e) for e in ({}, release)] for _ in range(2)
        ]
        ours, theirs = demos[-1]
        _same_errors(ours[2], theirs[2])
        yield _against("Time, the release's `demo`", ours[0], theirs[0], 0.7)
        yield Row("That `demo`, finished and run again", "3 s", ours[3] / 3, 1, at_most=True)

        paper = studies / "shan-cottrell.toml"
        ours, theirs = _run(paper, folder), _run(paper, folder, **release)
        _same_errors(ours[2], theirs[2])
        yield _against("Time, `shan-cottrell`; the same errors", ours[0], theirs[0], 0.75)
        yield _against("Bytes written, `shan-cottrell`", ours[1] / 1e9, theirs[1] / 1e9, 0.5, "GB")
        yield Row("`shan-cottrell`, finished and run again", "3 s", ours[3] / 3, 1, at_most=True)

        gains = [_speed(2) / _speed(1)]
        alone = _run(paper, folder, workers=1)
        gains.append(_speed(2) / _speed(1))
        if not alone[2].equals(ours[2]):
            raise AssertionError("one worker and two gave different results")
        gain, independent = alone[0] / ours[0], np.mean(gains)
        detail = f"{gain:.2f}× ({alone[0]:.0f} s on one) against {independent:.2f}×"
        work = "Gain from a second worker, `shan-cottrell`"
        yield Row(work, "a second independent process", gain / independent, 0.9, detail)
