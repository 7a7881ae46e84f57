"""10,000 one-shot episodes of Omniglot, from features to a finished store.

$PATCHYARD_OMNIGLOT names the images: images_background_small1.zip from Lake et al. (2015).
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier

from benchmarks.rows import Row, timed
from patchyard.methods.recognition.episodes import draw_episodes
from patchyard.storage import open_results
from tests.serial import execute, plan_of, run_serially

EPISODES, WAYS, QUERIES, SAMPLE = 10_000, 20, 5, slice(None, None, 5)
STUDY = f"""
datasets.characters = {{ images = "", size = 28 }}
features.pixels.type = "pixels"
encode.characters.dataset = "characters"

[recognition.characters]
dataset = "characters"
classifiers = ["ridge-cv"]
shots = [1]
ways = {WAYS}
queries = {QUERIES}
splits = {EPISODES}
"""


def _theirs(x, classes, train, test, penalties):
    return [
        RidgeClassifier(penalty).fit(x[rows], classes[rows]).predict(x[new])
        for rows, new, penalty in zip(train, test, penalties, strict=True)
    ]


def rows():
    if not (images := os.environ.get("PATCHYARD_OMNIGLOT")):
        print("Skipped episodes: set PATCHYARD_OMNIGLOT.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as name:
        study, store = Path(name, "study.toml"), Path(name, "store.zarr")
        study.write_text(STUDY.replace('""', repr(str(Path(images).resolve()))))
        # Other episodes leave the features in the cache, and nothing else of use.
        first = run_serially(study, Path(name, "first.zarr"), "seed=1")
        x = first["encoded/characters/pixels"]["encoding"].values.astype(float)
        shutil.rmtree(Path(name, "cache/gram"))
        seconds, _ = timed(execute, plan_of(study, store, "encode={}"))
        node = open_results(store)["recognition/characters"].to_dataset().load().squeeze()
    classes = node["truth"].values
    seconds += timed(draw_episodes, classes, None, WAYS, 1, QUERIES, EPISODES, 0)[0]
    train, test = node["train"].values[SAMPLE], node["episode_test"].values[SAMPLE]
    penalties = [0.05 * x[rows].var(axis=0).sum() for rows in train]  # ridge-cv's, at one shot
    sampled, theirs = timed(_theirs, x, classes, train, test, penalties)
    slow, equal = (
        sampled * EPISODES / len(train),
        np.mean(node["episode_prediction"].values[SAMPLE] == theirs),
    )
    if equal < 0.9999:
        raise AssertionError(f"Only {equal:.2%} of predictions equal scikit-learn's")
    detail = (
        f"{seconds:.1f} s against {slow:.0f} s, scaled from {len(train):,} episodes; "
        f"{equal:.2%} of predictions equal"
    )
    work = f"{EPISODES:,} episodes of {WAYS} ways and 1 shot"
    yield Row(work, "a loop of scikit-learn's RidgeClassifier", slow / seconds, 10, detail)
