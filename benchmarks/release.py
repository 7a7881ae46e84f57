"""The last commit against release 1.0.0, both installed, from empty caches on two cores."""

import subprocess
import sys
import tempfile
from collections import namedtuple
from pathlib import Path

import numpy as np

from benchmarks.commands import patchyard
from benchmarks.rows import Row
from patchyard.flows.environment import WORKER_ENVIRONMENT
from patchyard.storage import open_results

Run = namedtuple("Run", "seconds gigabytes results again")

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


def _install(folder, commit):
    """The environment in which `patchyard` is that commit, and its built-in studies."""
    source, target = folder / f"{commit}-source", folder / commit
    subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "-q", commit], check=True)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target]
    dropped = "pooch", "beautifulsoup4", "soupsieve"
    subprocess.run([*install, source, *dropped], check=True, capture_output=True)
    return {"PYTHONPATH": str(target)}, source / "studies/builtin"


def _run(study, folder, environment, workers=2, again=False):
    with tempfile.TemporaryDirectory(dir=folder) as name:
        command = "run", study, "--store", "store.zarr", "--workers", workers
        usage = patchyard(*command, folder=name, **environment)
        size = sum(file.stat().st_size for file in Path(name).rglob("*") if file.is_file())
        repeat = again and patchyard(*command, folder=name, **environment).seconds
        return Run(usage.seconds, size / 1e9, open_results(f"{name}/store.zarr").load(), repeat)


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


def _against(work, ours, theirs, target, unit="s"):
    detail = f"{ours:.1f} {unit} against {theirs:.1f} {unit}"
    return Row(work, "release 1.0.0", ours / theirs, target, detail, at_most=True)


def _compare(name, ours, theirs, target):
    for group, node in theirs.results["recognition"].items():
        np.testing.assert_array_equal(ours.results["recognition"][group]["error"], node["error"])
    yield _against(f"Time, `{name}`; the same errors", ours.seconds, theirs.seconds, target)
    detail = f"{ours.again:.1f} s"
    yield Row(f"`{name}`, finished and run again", "3 s", ours.again / 3, 1, detail, at_most=True)


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (new, _), (old, studies) = _install(folder, "HEAD"), _install(folder, RELEASE)
        demo, paper = studies / "demo.toml", studies / "shan-cottrell.toml"
        for environment in (new, old):  # each compiles its kernels once
            _run(demo, folder, environment)
        yield from _compare(
            "demo", _run(demo, folder, new, again=True), _run(demo, folder, old), 0.7
        )

        ours, theirs = _run(paper, folder, new, again=True), _run(paper, folder, old)
        yield from _compare("shan-cottrell", ours, theirs, 0.75)
        yield _against("Bytes, `shan-cottrell`", ours.gigabytes, theirs.gigabytes, 0.5, "GB")

        gains = [_speed(2) / _speed(1)]
        alone = _run(paper, folder, new, workers=1)
        gains.append(_speed(2) / _speed(1))
        if not alone.results.equals(ours.results):
            raise AssertionError("one worker and two gave different results")
        gain, independent = alone.seconds / ours.seconds, np.mean(gains)
        detail = f"{gain:.2f}× ({alone.seconds:.0f} s on one) against {independent:.2f}×"
        work = "Gain from a second worker, `shan-cottrell`"
        yield Row(work, "a second independent process", gain / independent, 0.9, detail)
