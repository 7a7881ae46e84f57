"""The learning analysis at the size of the dot patterns, and with far more subjects or trials."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import patchyard
from benchmarks.rows import Row
from patchyard.storage import open_results

IMAGES = 5000
STUDY = """
datasets.points.images = "points.npz"
features.given = { type = "precomputed", path = "features.npy" }
learning.simulated = { dataset = "points", trials = { files = "trials.csv", stimulus_base = 0 } }
"""


def _run(subjects, trials):
    """Simulated subjects, whose chance of being right rises."""
    rng, labels = np.random.default_rng(0), np.arange(IMAGES) % 3
    features = rng.normal(size=(IMAGES, 256)) + 0.3 * rng.normal(size=(3, 256))[labels]
    shown = rng.integers(IMAGES, size=(subjects, trials))
    knows = rng.random(shown.shape) < rng.random((subjects, 1)) * -np.expm1(-np.arange(trials) / 40)
    said = np.where(knows, labels[shown], rng.integers(3, size=shown.shape))
    table = {"subject": np.arange(subjects).repeat(trials), "stimulus": shown.ravel()}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "points.npz", images=features[:, :25].reshape(-1, 5, 5), labels=labels)
        np.save(folder / "features.npy", features)
        pd.DataFrame(table).assign(response=said.ravel()).to_csv(folder / "trials.csv", index=False)
        (folder / "study.toml").write_text(STUDY)
        usage = patchyard("run", "study.toml", "--workers", 2, folder=folder)
        node = open_results(folder / "runs/study.zarr")["learning/simulated"]
        if node.attrs["scored"] != shown.size or not (node["rote_gain_low"] > 0).all():
            raise AssertionError("the rules did not learn from the features")
    return usage


def rows():
    usual = _run(304, 354)
    for subjects, trials in (3040, 354), (30, 3540):
        large, work = _run(subjects, trials), f"{subjects:,} subjects × {trials:,} trials"
        detail = f"{large.seconds:.0f} s against {usual.seconds:.0f} s"
        yield Row(f"Time, {work}", "304 × 354", large.seconds / usual.seconds, 11, detail, True)
        peaks = [max(each.peaks.values()) / 1e6 for each in (large, usual)]
        detail = "largest process {:.0f} MB against {:.0f}".format(*peaks)
        yield Row(f"Peak memory, {work}", "304 × 354", peaks[0] / peaks[1], 5, detail, True)
