"""The manual's plug-in, installed as a user would install it."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from serial import run_serially
from skimage.feature import hog
from small_study import bars, write_study

from patchyard.studies import InputError
from patchyard.studies.features import representation_type

STUDY = """
datasets.bars.images = "bars.npz"
features.hog = { type = "hog", sweep = { cell = [4, 6] } }
recognition.bars = { dataset = "bars", shots = [3], splits = 4, classifiers = ["ridge"] }
encode.bars = { dataset = "bars", features = "hog-6" }

[observers.simulated]
dataset = "bars"
learners = ["prototype"]
pairs = [["across", "down"]]
resamples = 100
simulate = { subjects = 4, learner = "prototype" }
"""
LEARNING = """

class Centred(Representation):
    learns_from = "dataset"
    type: str = "centred"

    def learn(self, images, seed):
        return {"mean": images.mean(axis=0)}

    def width(self, shape):
        return shape[0] * shape[1]

    def encode(self, images):
        return (images - self.state["mean"]).reshape(len(images), -1)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder, manual = tmp_path_factory.mktemp("hog"), Path(__file__).parents[2] / "docs/python.md"
    section = manual.read_text("utf-8").partition("## Your own representation")[2]
    code, project = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    (folder / "patchyard_hog.py").write_text(code + LEARNING)
    second = 'entry-points."patchyard.features".centred = "patchyard_hog:Centred"\n'
    (folder / "pyproject.toml").write_text(project + second)
    site = tmp_path_factory.mktemp("site")
    install = ["-m", "uv", "pip", "install", "--offline", "--no-build-isolation", "--no-cache"]
    options = ["--python", sys.executable, "--target", site, folder]
    subprocess.run([sys.executable, *install, *options], check=True)
    return site


@pytest.fixture
def study(installed, scheduler, tmp_path, monkeypatch):
    """The plug-in is on this process's path, and not on that of the workers, which came first."""
    monkeypatch.syspath_prepend(installed)
    representation_type.cache_clear()
    return write_study(tmp_path, STUDY, noise=20)


def test_it_runs_in_recognition_and_observers(study):
    results = run_serially(study, study.parent / "store.zarr")
    expected = [hog(image.astype("f4"), 9, (6, 6), (2, 2)) for image in bars(noise=20)[0]]
    assert np.allclose(results["encoded/bars/hog-6"]["encoding"], expected)
    assert results["recognition/bars"]["error"].max() < 0.2
    assert results["observers/simulated"]["truth_error"].max() < 0.2


def test_one_that_learns_takes_its_state_from_the_reference(study):
    others = bars(seed=3)[0]
    np.savez(study.parent / "others.npz", images=others)
    changes = ["features={c={type='centred'}}", "encode.bars.features=c", "observers={}"]
    changes += ["datasets.others.images=others.npz", "datasets.bars.reference=others"]
    results = run_serially(study, study.parent / "store.zarr", *changes)
    expected = (bars(noise=20)[0] - others.mean(axis=0)).reshape(30, -1)
    assert np.allclose(results["encoded/bars/c"]["encoding"], expected, atol=1e-3)


def test_a_worker_that_lacks_the_package_says_so(study, run):
    with pytest.raises(InputError, match=r'worker on .* has no package with the features "hog"'):
        run(study, study.parent / "store.zarr")


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ("features.hog.cells=3", 'Did you mean "cell"'),
        ("features.hog.type=hogg", 'Did you mean "hog"'),
        ("features.hog.sweep.cell=[6, 40]", "features.hog-40 cannot encode the 12×12 images"),
    ],
)
def test_its_mistakes_are_bad_input(study, change, told):
    with pytest.raises(InputError, match=told):
        run_serially(study, study.parent / "store.zarr", change)
