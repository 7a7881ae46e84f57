"""A tiny study whose store has every variable. Its run gives their dimensions and types."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from serial import run_serially
from small_experiment import stimuli, trials
from small_networks import save_resnet
from whole_study import write_whole_study

SECTIONS = """
[datasets.tinted]
images = "tinted.npz"

[datasets.faint]
of = "bars"
distort = [{ contrast = [1, 0.1] }]

[datasets.rivalled]
images = "tinted.npz"
labels = "rivals.csv"

[features.rgb]
type = "pixels"
colour = true

[features.net]
type = "network"
model = "resnet"
layer = "last"

[features.coded]
type = "sparse"
scenes = "scenes.npz"
patch = 3
atoms = 4
codes = true

[recognition.given]
dataset = "tinted"
features = "net"
classifiers = ["prototype"]
episodes = "episodes.csv"
reference = [{ label = "another", citation = "A paper.", shots = [1], error = [0.5] }]

[recognition.faint]
dataset = "bars"
test = "faint"
features = "pixels"
shots = [2]
splits = 2

[recognition.faint-episodes]
dataset = "bars"
test = "faint"
features = "pixels"
shots = [1]
splits = 2
queries = 1

[choices.faint]
dataset = "faint"
features = "pixels"
readouts = ["truth"]
folds = 2
resamples = 100
trials = { files = "faint.csv", levels = { contrast = "level" } }
models = "faint-models.csv"

[choices.rivalled]
dataset = "rivalled"
features = "pixels"
readouts = ["truth"]
folds = 2
resamples = 100
by = "block"
trials.files = "graded.csv"

[ratings.rated]
dataset = "bars"
features = "embedded"
folds = 2
resamples = 100
trials = { files = "ratings.csv", keep.subject = ["a", "b"] }

[similarity.rated]
dataset = "bars"
features = "embedded"
readouts = "raw"
folds = 2
resamples = 100
pairs.files = "compared.csv"

[similarity.picked]
dataset = "bars"
features = "embedded"
readouts = "raw"
folds = 2
resamples = 100
triplets.files = "compared.csv"

[learning.people]
dataset = "bars"
features = "embedded"
rules = ["delta"]
by = "block"
resamples = 100
trials = { files = "taught.csv", task = "block", feedback.phase = 1, rt_limits = [0.1, 10] }

[learning.planned]
dataset = "bars"
features = "embedded"
rules = ["delta"]
resamples = 100
simulate = { subjects = 2, trials = 8 }

[observers.colour]
dataset = "tinted"
features = "rgb"
learners = ["prototype"]
pairs = [["across", "down"]]
folds = 2

[observers.rated]
dataset = "bars"
features = "pixels"
learners = ["prototype"]
pairs = [["across", "down"]]
folds = 2
resamples = 100
ratings.files = "ratings.csv"

[choices.people]
dataset = "bars"
features = ["pixels", "embedded"]
folds = 2
resamples = 100
control = "block"
by = "block"
race = true
psychometric = "strength"
guess_rate = 0.33
trials = { files = "graded.csv", rt_limits = [0.1, 10] }
models = { files = "models.csv", match = false }
"""


def write_every_variable(folder):
    study, rng = write_whole_study(folder), np.random.default_rng(0)
    study.write_text(study.read_text() + SECTIONS)
    images, labels, _ = stimuli()
    np.savez(folder / "tinted.npz", images=images[..., None] * [1, 0.8, 0.5], labels=labels)
    save_resnet(folder / "resnet")
    episodes = {"episode": 1, "file": [0, 20, 1, 21], "role": ["train", "train", "test", "test"]}
    pd.DataFrame(episodes).to_csv(folder / "episodes.csv", index=False)
    rows = np.arange(len(labels))
    ratings = {"subject": np.repeat(list("abc"), len(rows)), "stimulus": np.tile(rows, 3)}
    ratings["rating"] = rng.integers(1, 8, 3 * len(rows))
    pd.DataFrame(ratings).to_csv(folder / "ratings.csv", index=False)
    compared = dict(
        zip(["first", "second", "odd"], rng.integers(0, 8, (3, 3 * len(rows))), strict=True)
    )
    compared |= {"subject": ratings["subject"], "similarity": ratings["rating"]}
    pd.DataFrame(compared).to_csv(folder / "compared.csv", index=False)
    people = trials()
    people.assign(strength=1 + people["stimulus"] % 4).to_csv(folder / "graded.csv", index=False)
    taught = people.sample(frac=1, random_state=0).sort_values(["subject", "block"], kind="stable")
    phase = np.where(taught.groupby(["subject", "block"]).cumcount() < 30, 1, 2)
    taught.assign(phase=phase).to_csv(folder / "taught.csv", index=False)
    saved = {"subject": "saved", "stimulus": rows, "response": rng.permutation(labels)}
    pd.DataFrame(saved).to_csv(folder / "models.csv", index=False)
    pd.DataFrame(saved).assign(level=1).to_csv(folder / "faint-models.csv", index=False)
    people.assign(level=rng.choice([1, 0.1], len(people))).to_csv(folder / "faint.csv", index=False)
    rivals = {"label": labels, "rival": np.roll(labels, len(labels) // 3)}
    pd.DataFrame(rivals).to_csv(folder / "rivals.csv", index=False)
    return study


@cache
def stored_variables():
    """By kind of group and by name: a variable's dimensions, type and attributes."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        results = run_serially(write_every_variable(Path(folder)), Path(folder, "store.zarr"))
        for path in results.attrs["groups"]:
            own = found.setdefault(path.partition("/")[0], {})
            for name, each in results[path].to_dataset(inherit=False).variables.items():
                own[name] = (
                    each.dims,
                    "str" if each.dtype.kind in "OUT" else each.dtype.name,
                    each.attrs,
                )
    return found
