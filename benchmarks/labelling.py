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
from patchyard.methods import UniversalFeatures
from patchyard.methods.recognition.classifiers import fit_classifier
from patchyard.methods.recognition.model import NO_CLASS
from patchyard.methods.recognition.rejection import deal_folds, held_out_scores, threshold
from patchyard.methods.recognition.splits import draw_splits
from patchyard.methods.seeding import generator
from tests.serial import run_serially

KNOWN, SHOTS, RATE, DEALS, SECONDS = 35, 7, 0.05, 40, 5
STUDY = """
datasets = { known.images = "known", new = { images = "new", labels = false } }
features.few-shot = { type = "sparse", preset = "few-shot" }
predict.new = { train = "known", dataset = "new", classifier = "ridge-cv", reject = RATE }
""".replace("RATE", str(RATE))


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


def _at_random(features, classes):
    """The shares of members and of strangers that are rejected, with both dealt at random."""
    x, shares = features.astype(float), []
    gram = x @ x.T
    for seed, rows in enumerate(draw_splits(classes, SHOTS, DEALS, seed=0)):
        person = generator(seed, "strangers").permutation(classes.max() + 1)[classes]
        train = rows[person[rows] < KNOWN]
        within, own = gram[np.ix_(train, train)], person[train]
        fitted = fit_classifier("ridge-cv", within, own, KNOWN)
        folds = deal_folds(own, train, seed)
        held, _ = held_out_scores("ridge-cv", within, own, *folds, train)
        rejected = fitted.scores(gram[:, train]).max(axis=1) < threshold(held, RATE)
        new = ~np.isin(np.arange(len(x)), train)
        shares.append([rejected[new & (person < KNOWN)].mean(), rejected[person >= KNOWN].mean()])
    return np.mean(shares, axis=0)


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder, store = Path(name), Path(name, "store.zarr")
        _write_faces(folder)
        (folder / "study.toml").write_text(STUDY)
        results = run_serially(folder / "study.toml", store)
        given = results["predictions/new"]["label"].to_series()
        sparse = UniversalFeatures.from_node(results["features/few-shot"])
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
    images, classes = read("builtin:orl-64")
    members, strangers = _at_random(sparse.transform(images), classes)
    detail = f"{members:.1%} of members and {strangers:.1%} of strangers are rejected"
    work = f"Rejected members in {DEALS} random deals of ORL"
    yield Row(work, f"the rate asked for, {RATE:.0%}", members / RATE, detail=detail, at_most=True)
