"""`patchyard label` on ORL faces: its time, and what it makes of people whom it has never seen.

It learns 35 people from seven pictures each, and is shown their other 105, and 50 of strangers.
"""

import io
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.development import read
from benchmarks.rows import Row
from patchyard.storage.schema.recognition import NO_CLASS
from tests.serial import run_serially

KNOWN, SHOTS, SECONDS = 35, 7, 5
STUDY = """
datasets = { known.images = "known", new = { images = "new", labels = false } }
features.few-shot = { type = "sparse", preset = "few-shot" }
predict.new = { train = "known", dataset = "new", classifier = "ridge-cv", reject = 0.05 }
"""


def _write_faces(folder):
    for row, image in enumerate(read("builtin:orl-64")[0]):
        person, picture = divmod(row, 10)
        place = folder / (f"known/{person}" if person < KNOWN and picture < SHOTS else "new")
        place.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.astype(np.uint8)).save(place / f"{person}-{picture}.png")


def _label(store, files):
    command = [sys.executable, "-m", "patchyard.cli", "label", store, *files, "--format", "csv"]
    start = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - start, pd.read_csv(io.StringIO(printed), dtype=str)["label"]


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder, store = Path(name), Path(name, "store.zarr")
        _write_faces(folder)
        (folder / "study.toml").write_text(STUDY)
        given = run_serially(folder / "study.toml", store)["predictions/new"]["label"].to_series()
        shutil.rmtree(folder / "cache")
        ten = given[::16]
        runs = [_label(store, [folder / "new" / file for file in ten.index]) for _ in range(3)]
    if any(labels.tolist() != ten.tolist() for _, labels in runs):
        raise AssertionError("The command's labels differ from the run's")
    person, seconds = given.index.str.partition("-").get_level_values(0), min(t for t, _ in runs)
    member, rejected = person.astype(int) < KNOWN, given == NO_CLASS
    detail = (
        f"{seconds:.1f} s, with the run's labels. The run rejects {rejected[~member].sum()} of "
        f"{(~member).sum()} strangers and {rejected[member].sum()} of {member.sum()} members, and "
        f"misnames {((given != person) & member & ~rejected).sum()}"
    )
    work = f"`patchyard label` on {len(ten)} faces"
    yield Row(work, f"{SECONDS} s", seconds / SECONDS, 1, detail, at_most=True)
