"""Recognition at forty levels of noise, against encoding the same pixels when they are at hand."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks.development import read
from benchmarks.rows import Row, timed
from patchyard.studies import Study
from patchyard.tasks.features.plan import plan_encoding
from patchyard.tasks.features.states import unpack
from patchyard.tasks.images.decoding import plan_images
from tests.serial import execute, plan_of

IMAGES, LEVELS = 1000, 40
SAMPLED = 7  # one copy in so many is encoded bare
FEATURES = {"sparse": {"type": "sparse"}, "gabor": {"type": "gabor"}}


def _plan(folder, features, levels):
    noise = np.linspace(0, 0.4, levels).round(3).tolist()
    study = Study(
        datasets={
            "digits": {"images": str(folder / "digits.npz"), "size": 18},
            "noisy": {"of": "digits", "distort": [{"noise": noise}]},
        },
        features={"features": features},
        recognition={"noise": {"dataset": "digits", "test": "noisy", "shots": 5, "splits": 10}},
    )
    return plan_of(study, folder / f"{features['type']}-{levels}.zarr")


def _speed(folder, name, features):
    execute(_plan(folder, features, 1))  # the dictionary and the clean images
    whole, _ = timed(execute, plan := _plan(folder, features, LEVELS))
    copies = plan_images(plan.planner, "noisy").array.take(np.arange(0, IMAGES * LEVELS, SAMPLED))
    representation = unpack(plan_encoding(plan.planner, "noisy", "features").packed)
    batches = np.array_split(copies, 20)
    bare = SAMPLED * sum(timed(representation.encode, batch)[0] for batch in batches)
    work, detail = (
        f"{LEVELS} levels of {IMAGES:,} digits, {name}",
        f"{whole:.1f} s against {bare:.1f} s",
    )
    return Row(work, "their bare encoding", whole / bare, 1.2, detail, at_most=True)


def _memory(folder, levels):
    plan = _plan(folder, {"type": "gabor"}, levels)
    tracemalloc.start()
    execute(plan)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def rows():
    images, labels = read("builtin:mnist-test", IMAGES)
    with tempfile.TemporaryDirectory() as name:
        np.savez(Path(name, "digits.npz"), images=images, labels=labels)
        for kind, features in FEATURES.items():
            yield _speed(Path(name), kind, features)
    with tempfile.TemporaryDirectory() as name:
        np.savez(Path(name, "digits.npz"), images=images, labels=labels)
        few, many = (_memory(Path(name), levels) for levels in (4, LEVELS))
    detail = f"{many:.0f} MB against {few:.0f} MB"
    yield Row(f"Memory at {LEVELS} levels", "4 levels", many / few, 1.2, detail, at_most=True)
