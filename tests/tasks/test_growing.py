"""More subjects and trials extend a store. Anything else is refused, by the file's name."""

import shutil

import numpy as np
import pytest
from PIL import Image
from serial import execute, plan_of, run_serially
from small_experiment import stimuli, trials
from small_study import assert_same_results

from patchyard.studies.errors import InputError

STUDY = """
datasets.bars.images = "bars"
features.pixels.type = "pixels"

[choices.people]
dataset = "bars"
readouts = "truth"
folds = 2
resamples = 100
by = "block"
trials = { files = "data", stimulus_name = "{}.png" }

[observers.people]
dataset = "bars"
learners = "prototype"
pairs = [["across", "down"]]
folds = 2
resamples = 100
trials = { files = "data", stimulus_name = "{}.png" }
"""
_, (FIRST, ONE), (SECOND, TWO), (THIRD, THREE), *_ = trials().groupby("subject")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Two subjects, who have yet to see some of the stimuli."""
    folder = tmp_path_factory.mktemp("growing")
    for row, (image, label) in enumerate(zip(*stimuli()[:2], strict=True)):
        (folder / "bars" / label).mkdir(parents=True, exist_ok=True)
        levels = np.uint8(np.clip(128 + 30 * (image - image.mean()) / image.std(), 0, 255))
        Image.fromarray(levels).save(folder / "bars" / label / f"{row}.png")
    (folder / "data").mkdir()
    for name, own in ("one", ONE), ("two", TWO):
        own[own["stimulus"] > 3].to_csv(folder / "data" / f"{name}.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    run_serially(folder / "study.toml", folder / "store.zarr")
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def planned(folder):
    return plan_of(folder / "study.toml", folder / "store.zarr")


def test_more_subjects_and_trials_extend_the_store_as_a_fresh_run_would(folder):
    THREE.to_csv(folder / "data" / "a-new-one.csv", index=False)
    late = TWO[TWO["stimulus"] == 3]
    late.to_csv(folder / "data" / "two.csv", mode="a", header=False, index=False)
    notices = (plan := planned(folder)).holdings.notices
    assert f'New in choices/people answers: 1 subject ("{THIRD}").' in notices
    assert any(" of earlier subjects" in notice for notice in notices)
    execute(plan)
    extended = run_serially(folder / "study.toml", folder / "store.zarr")
    assert extended["choices/people"].sizes["subject"] == 3
    assert_same_results(extended, run_serially(folder / "study.toml", folder / "new/fresh.zarr"))


def test_a_file_may_be_renamed(folder):
    (folder / "data" / "one.csv").rename(folder / "data" / "zero.csv")
    assert planned(folder).is_held


def change_a_time(folder):
    TWO[TWO["stimulus"] > 3].assign(rt=lambda x: x["rt"] + 0.01).to_csv(folder / "data/two.csv")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (change_a_time, f'those of "{SECOND}" in "two.csv" have changed'),
        (lambda x: (x / "data/one.csv").unlink(), f'"{FIRST}" in "one.csv" would be dropped'),
        (
            lambda x: Image.open(x / "bars/across/2.png").rotate(180).save(x / "bars/across/2.png"),
            'changed: "across/2.png"',
        ),
        (lambda x: (x / "bars/across/1.png").unlink(), 'gone: "across/1.png"'),
    ],
)
def test_a_refusal_names_the_file_that_changed(folder, change, named):
    change(folder)
    with pytest.raises(InputError, match=named):
        planned(folder)
