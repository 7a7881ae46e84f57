"""Images with a rival class, and whole trial files beside a part of their images."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from serial import plan_of, run_serially

from patchyard.methods.behaviour.bootstrap import Resampling
from patchyard.methods.choices.cues import pooled_bias
from patchyard.methods.choices.scores import Scoring
from patchyard.pages import views
from patchyard.pages.style import drawing_style
from patchyard.studies.errors import InputError

CLASSES = ["bear", "car", "oven"]
IMAGES = pd.DataFrame(product(CLASSES, CLASSES, range(4)), columns=["label", "rival", "number"])
IMAGES["file"] = IMAGES["label"] + IMAGES["number"].astype(str) + "-" + IMAGES["rival"] + ".png"
PATTERN = r"{ pattern = '^([a-z]+)\d-(?P<rival>[a-z]+)' }"


def answers(subjects, chances, seed):
    rng = np.random.default_rng(seed)
    trials = pd.concat([IMAGES.assign(subject=each) for each in subjects], ignore_index=True)
    options = np.array([trials["label"], trials["rival"], rng.choice(CLASSES, len(trials))])
    said = options[rng.choice(3, len(trials), p=chances), np.arange(len(trials))]
    return trials.assign(stimulus=trials["file"], response=said)


PEOPLE, MODEL = answers("pqrs", [0.7, 0.1, 0.2], 0), answers(["net"], [0.2, 0.6, 0.2], 1)


def write(folder, labels, partial="true"):
    (folder / "images").mkdir()
    kept, rng = IMAGES[IMAGES["number"] < 3], np.random.default_rng(0)
    for name in kept["file"]:
        Image.fromarray(rng.integers(0, 256, (6, 6), np.uint8)).save(folder / "images" / name)
    kept.to_csv(folder / "labels.csv", index=False)
    for name, trials in ("people", PEOPLE), ("model", MODEL):
        trials[["subject", "stimulus", "response"]].to_csv(folder / f"{name}.csv", index=False)
    (folder / "study.toml").write_text(f"""
    datasets.conflict = {{ images = "images", labels = {labels} }}
    features.pixels.type = "pixels"
    [choices.cues]
    dataset = "conflict"
    folds = 3
    resamples = 100
    trials = {{ files = "people.csv", partial = {partial} }}
    models = "model.csv"
    """)
    return folder / "study.toml"


def bias(trials, *by):
    own = trials[(trials["label"] != trials["rival"]) & (trials["number"] < 3)]
    own = own[(own["response"] == own["label"]) | (own["response"] == own["rival"])]
    follows = own["response"] == own["label"]
    return follows.groupby(own[by[0]]).mean() if by else follows.mean()


@pytest.mark.parametrize("labels", [PATTERN, '"labels.csv"'])
def test_cue_bias_is_the_share_of_answers_that_follow_the_label(tmp_path, labels):
    results = run_serially(write(tmp_path, labels), tmp_path / "store.zarr")
    node = results["choices/cues"].to_dataset()
    np.testing.assert_allclose(node["cue_bias"], bias(PEOPLE, "subject"))
    np.testing.assert_allclose(node["class_cue_bias"], bias(PEOPLE, "label"))
    net = node.sel(features="net", readout="native")
    assert net["model_cue_bias"] == pytest.approx(bias(MODEL))
    np.testing.assert_allclose(net["model_class_cue_bias"], bias(MODEL, "label"))
    assert node["model_cue_bias"].sel(readout="informed").isnull().all()
    assert node["n_dropped"].sel(reason="a stimulus that the dataset lacks") == 4 * 9
    with drawing_style():
        told = views.chapter_of(results, "choices/cues")
    assert f"follow the label in {bias(PEOPLE):.1%} (95% interval" in told.findings[0]
    assert f"in {bias(MODEL):.1%}" in told.findings[0]
    assert told.figures[0].name == "cues"


def test_trials_of_images_that_the_dataset_lacks_are_refused_without_partial(tmp_path):
    with pytest.raises(InputError, match=r'"bear3-bear\.png".* set partial = true'):
        plan_of(write(tmp_path, PATTERN, partial="false"), tmp_path / "store.zarr")


@pytest.mark.parametrize("centre", [0, 3])
def test_the_interval_holds_for_three_unlike_subjects_and_other_images(centre):
    rng, (subject, stimulus) = np.random.default_rng(0), np.divmod(np.arange(3 * 40), 40)
    true, held = np.mean(1 / (1 + np.exp(-rng.normal(centre, 2**0.5, 100_000)))), []
    for run in range(400):
        odds = centre + rng.normal(size=3)[subject] + rng.normal(size=40)[stimulus]
        follows = 1.0 * (rng.logistic(size=120) < odds)
        scoring = Scoring(subject, stimulus, Resampling(3, np.zeros(40, int), 100, (run,)))
        _, low, high = pooled_bias(scoring, follows)
        held.append(low <= true <= high)
    assert np.mean(held) >= 0.88  # 0.9 or more, less the noise of so many runs
