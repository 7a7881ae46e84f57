"""Black and white, and datasets that disagree about them."""

import numpy as np
import pytest
from serial import plan_of, run_serially
from small_study import bars

from patchyard.methods.scales import Scale
from patchyard.studies import InputError
from patchyard.tasks import StoredClassifier

HEAD = """
datasets.train.images = "train.npz"
datasets.test.images = "test.npz"
features.own.type = "pixels"
"""
PREDICT = 'predict.new = { train = "train", dataset = "test" }'
TRAIN, TEST = bars(4), bars(4, seed=1)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (np.uint8([0, 1]), (0, 1)),
        (np.uint8([0, 9]), (0, 255)),
        (np.float32([0.475, 0.525]), (0, 1)),
        (np.float32([3, 200]), (0, 255)),
        (np.float32([0, 60000]), (0, 65535)),
        (np.float32([16, 4095]), None),
        (np.float32([-2, 1]), None),
        (np.float32([0.0005, 0.07]), None),
    ],
)
def test_black_and_white_are_the_usual_ones_or_unknown(values, levels):
    assert Scale.of([values]).levels == levels


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (np.uint8([0, 255]), np.float32([100, 140]), True),
        (np.float32([0, 1]), np.float32([-0.05, 1.1]), True),
        (np.float32([-3, 3.5]), np.float32([-2.5, 2.8]), True),
        (np.uint8([0, 255]), np.float32([0, 0]), True),
        (np.float32([0, 1]), np.float32([-1, 1]), False),
        (np.uint8([0, 255]), np.uint8([0, 16]), False),
        (np.uint8([0, 255]), np.float32([0, 4095]), False),
        (np.float32([0, 1023]), np.float32([0, 4095]), False),
    ],
)
def test_scales_are_alike_if_a_value_means_the_same_in_both(one, other, alike):
    assert Scale.of([one]).is_like(Scale.of([other])) == alike


def study(folder, text, train=1, test=1):
    for name, (images, labels), gain in [("train", TRAIN, train), ("test", TEST, test)]:
        np.savez(folder / f"{name}.npz", images=images * float(gain), labels=labels)
    rows = [f"{row},{label}" for row, label in enumerate(TEST[1])]
    (folder / "trials.csv").write_text("\n".join(["stimulus,response", *rows]))
    (folder / "study.toml").write_text(HEAD + text)
    return folder / "study.toml"


@pytest.mark.parametrize(
    "analysis",
    [
        PREDICT,
        'recognition.bars = { dataset = "train", test = "test", shots = [2] }',
        'choices.people = { dataset = "test", train = "train", trials.files = "trials.csv" }',
    ],
)
def test_pixels_on_unlike_scales_are_refused_before_the_run(tmp_path, analysis):
    path, store = study(tmp_path, analysis, test=1 / 255), tmp_path / "store.zarr"
    with pytest.raises(InputError, match=r'datasets\.test (has values )?from 0 to 1\b.*"levels"'):
        plan_of(path, store)
    plan_of(path, store, "datasets.test.levels=[0,1]")
    plan_of(path, store, "features.own.type=gabor")  # which standardises each image


def test_levels_give_the_scores_of_images_that_share_a_scale(tmp_path):
    def scores(name, *changes, **gains):
        store = tmp_path / f"{name}.zarr"
        results = run_serially(study(tmp_path, PREDICT, **gains), store, *changes)
        return results["predictions/new"]["score"].max("class").values

    expected = scores("same")
    found = scores("given", "datasets.test.levels=[0,4080]", test=16)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    kept = StoredClassifier(tmp_path / "given.zarr")
    np.testing.assert_allclose(kept.label(TEST[0] * 16.0)["score"], expected, atol=1e-4)
    with pytest.raises(InputError, match="levels would change"):
        plan_of(tmp_path / "study.toml", tmp_path / "given.zarr", "datasets.test.levels=[0,4095]")

    expected = scores("unit", train=1 / 255, test=1 / 255)
    table = StoredClassifier(tmp_path / "unit.zarr").label(TEST[0], overrides=["levels=[0,255]"])
    np.testing.assert_allclose(table["score"], expected, atol=1e-4)
