"""Noise with arbitrary labels scores at chance, however its copies and groups reach a study."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from serial import plan_of, run_serially

from patchyard.pages.views import warnings
from patchyard.studies import InputError

CLASSES, EACH = "abcd", 15
NOISE = np.random.default_rng(0).integers(0, 256, (len(CLASSES) * EACH, 12, 12), np.uint8)
LABELS = np.repeat(list(CLASSES), EACH)
STUDY = """
features.pixels.type = "pixels"

[datasets]
once.images = "once"
twice.images = "twice"
again.images = "again.npz"
relabelled.images = "relabelled.npz"
some.images = "once/*/[0-4].png"
people = { images = "people.npy", labels = { path = "people.csv", group = "person" } }

[recognition]
once = { dataset = "once", shots = 7, splits = 20 }
twice = { dataset = "twice", shots = 7, splits = 20 }
episodes = { dataset = "twice", shots = 7, ways = 4, splits = 20 }
relabelled = { dataset = "relabelled", shots = 14, splits = 5 }
renamed = { dataset = "once", test = "again", shots = 7, splits = 20 }
renamed-episodes = { dataset = "once", test = "again", shots = 7, ways = 4, splits = 20 }
people = { dataset = "people", shots = 20, splits = 20 }
given = { dataset = "twice", episodes = "episodes.csv" }

[predict]
twice = { train = "twice", dataset = "once" }

[choices]
twice = { dataset = "twice", readouts = "truth", resamples = 100, trials.files = "twice.csv" }

[choices.within]
dataset = "some"
train = "once"
readouts = "truth"
resamples = 100
trials.files = "some.csv"
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("leaks"), []
    for row, (image, label) in enumerate(zip(NOISE, LABELS, strict=True)):
        for dataset in "once", "twice":
            (folder / dataset / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / dataset / label / f"{row % EACH}.png")
        Image.fromarray(image).convert("RGB").save(folder / f"twice/{label}/copy-{row % EACH}.bmp")
        names += [f"{label}/{row % EACH}.png", f"{label}/copy-{row % EACH}.bmp"]
    np.savez(folder / "again.npz", images=NOISE[::-1].astype(float), labels=LABELS[::-1])
    relabelled = np.append(LABELS, np.roll(LABELS, EACH))
    np.savez(folder / "relabelled.npz", images=np.vstack([NOISE, NOISE]), labels=relabelled)
    near = NOISE.repeat(3, axis=0) // 2 + np.random.default_rng(1).integers(0, 30, (180, 12, 12))
    np.save(folder / "people.npy", near.astype(np.uint8))
    people = {"file": range(180), "label": LABELS.repeat(3), "person": np.arange(180) // 3}
    pd.DataFrame(people).to_csv(folder / "people.csv", index=False)
    shown = {"twice": names, "some": [f"{label}/{n}.png" for label in CLASSES for n in range(5)]}
    for name, stimuli in shown.items():
        trials = [(subject, each, each[0]) for subject in "xy" for each in stimuli]
        table = pd.DataFrame(trials, columns=["subject", "stimulus", "response"])
        table.to_csv(folder / f"{name}.csv", index=False)
    roles = {"a/0.png": "train", "b/0.png": "train", "a/copy-0.bmp": "test", "b/1.png": "test"}
    rows = "".join(f"one,{file},{role}\n" for file, role in roles.items())
    (folder / "episodes.csv").write_text("episode,file,role\n" + rows)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


@pytest.fixture(scope="module")
def results(study):
    return run_serially(study, study.with_name("store.zarr"))


@pytest.mark.parametrize("name", ["twice", "episodes", "renamed", "renamed-episodes", "people"])
def test_recognition_is_at_chance(results, name):
    assert results[f"recognition/{name}"]["error"].mean() == pytest.approx(0.75, abs=0.1)


def test_a_folder_with_each_image_twice_gives_the_errors_of_one_with_each_once(results):
    once, twice = (results[f"recognition/{name}"] for name in ("once", "twice"))
    np.testing.assert_array_equal(twice["error"], once["error"])
    assert twice.attrs["repeats"] == len(NOISE)


def test_a_copy_with_another_label_is_no_test_of_its_original(results):
    node = results["recognition/relabelled"].to_dataset().squeeze()
    for train, predicted in zip(node["train"].values, node["prediction"].values, strict=True):
        expected = ~np.isin(np.arange(2 * len(NOISE)) % len(NOISE), train % len(NOISE))
        np.testing.assert_array_equal(predicted >= 0, expected)


def test_a_kept_classifier_holds_copies_out_together(results):
    assert results["predictions/twice"]["held_out_error"] > 0.6


@pytest.mark.parametrize("name", ["twice", "within"])
def test_a_readout_of_the_truth_is_at_chance(results, name):
    assert results[f"choices/{name}"]["model_accuracy"].item() < 0.45


def test_given_episodes_stay_and_the_copies_that_cross_them_are_told(results):
    node = results["recognition/given"]
    assert (node["episode_prediction"] >= 0).all()
    assert [each for each in warnings(results) if "recognition/" in each] == [
        "In recognition/given, the splits are kept as given, and for 1 test image some split "
        "trains on a copy."
    ]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ("recognition.renamed.shots=15", "so nothing is left to test"),
        ("recognition.twice.shots=15", "has 15 images besides copies"),
        ("choices.within.train='some'", "that is not a stimulus"),
    ],
)
def test_a_study_with_nothing_left_to_test_is_refused(study, tmp_path, cli, change, told):
    with pytest.raises(InputError, match=told):
        plan_of(study, tmp_path / "store.zarr", change)
    assert told in cli("check", study, "--set", change).err
