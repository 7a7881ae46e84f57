"""A tiny study with every kind of group, representation and stage that release 1.0.0 has."""

import drawn_faces
import numpy as np
from small_experiment import write_experiment
from small_study import scenes

SECTIONS = """
[datasets.faces]
images = "faces"
prepare = "face"
landmarks = "points"
size = 24

[features]
parts.type = "texture-shape"
gabor = { type = "gabor", scales = 1, orientations = 2, stride = 3 }
sparse = { type = "sparse", scenes = "scenes.npz", patch = 3, atoms = 4, pooling = 2 }

[recognition.bars]
dataset = "bars"
features = ["sparse", "pixels", "gabor", "embedded"]
shots = [1, 2]
splits = 2

[predict]
new = { train = "bars", dataset = "bars", features = "sparse" }

[encode]
bars = { dataset = "bars", features = "gabor" }

[observers.people]
dataset = "bars"
features = "pixels"
learners = ["prototype"]
pairs = [["across", "down"]]
folds = 2
resamples = 100
by = "block"
trials.files = "trials.csv"

[observers.simulated]
dataset = "faces"
features = "parts"
learners = ["prototype"]
folds = 2
resamples = 100
simulate = { subjects = 3, coverage = 1, learner = "prototype" }
"""


def write_whole_study(folder):
    study = write_experiment(folder, SECTIONS)
    np.savez(folder / "scenes.npz", images=scenes(count=2, side=32))
    drawn_faces.write(folder, per_class=4, side=48)
    return study
