"""What the report says of recognition, and that the store holds it."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from serial import run_serially
from sklearn.metrics import confusion_matrix
from small_study import write_study

from patchyard.pages.recognition.findings import finding
from patchyard.pages.recognition.stored import summarised
from patchyard.pages.views import warnings

STUDY = """
datasets.bars = { images = "bars.npz", labels = { path = "who.csv", group = "who" } }
features = { pixels.type = "pixels", gabor.type = "gabor" }
recognition.bars = { dataset = "bars", classifiers = ["ridge"], shots = [1, 3], splits = 6 }
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("chapter"), STUDY, noise=150)
    rows = (f"{row},{row // 10},{row // 2}\n" for row in range(30))
    study.with_name("who.csv").write_text("file,label,who\n" + "".join(rows))
    return study


@pytest.fixture(scope="module")
def results(study):
    return run_serially(study, study.with_name("store.zarr"))


def test_the_store_holds_paired_differences_and_confusions(results):
    node = results["recognition/bars"].to_dataset().sel(classifier="ridge", shots=3, metric="error")
    gabor = node.sel(features="gabor", baseline="pixels")
    paired = stats.ttest_rel(gabor["error"], node["error"].sel(features="pixels"))
    stored = gabor["difference_low"], gabor["difference_high"]
    np.testing.assert_allclose(stored, paired.confidence_interval())
    split, image = np.nonzero(gabor["prediction"].values >= 0)
    counts = confusion_matrix(node["truth"][image], gabor["prediction"].values[split, image])
    np.testing.assert_array_equal(gabor["confusion"], counts)


def test_means_follow_a_selection_of_splits(results):
    node = results["recognition/bars"].to_dataset().isel(split=[0, 1])
    means = summarised(node).sel(metric="error")
    np.testing.assert_allclose(means["mean_error"], node["error"].mean("split"))
    assert means["mean_error_low"].min() == 0


def test_a_group_that_splits_ignore_is_a_warning(study, results, cli):
    (warning,) = warnings(results)
    assert 'ignore the "group"' in warning
    assert f"warning: {warning}" in cli("check", study).err


@pytest.mark.parametrize(
    ("errors", "told"),
    [
        ([[0.3, 0.4, 0.5], [0.2, 0.31, 0.39]], "The best model is b: it has 30.0% error at 1 shot"),
        ([[0.3, 0.4, 0.5], [0.2, 0.31, 0.39]], "leads a by 10.0 points (95% interval 7.5 to 12.5)"),
        ([[0.2, 0.3, 0.4], [0.2, 0.3, 0.4]], "a and b cannot be told apart"),
        ([[0.2, 0.4, 0.3], [0.3, 0.2, 0.3], [0.9, 0.9, 0.9]], "b and a cannot be told apart"),
        ([[0.2], [0.3]], "one split gives no interval"),
        ([[0.2, 0.3, 0.4]], "a, has 30.0% error at 1 shot (95% interval 5.2 to 54.8; guessing"),
        ([[0.2, 0.2, 0.2], [0.21, 0.21, 0.21], [0.1, 0.3, 0.5]], "and leads c by 10.0 points"),
    ],
)
def test_a_winner_is_named_only_if_its_lead_is_sure(errors, told):
    error = ("features", "classifier", "shots", "split"), np.array(errors)[:, None, None]
    labels = {"features": list("abc")[: len(errors)], "classifier": ["ridge"], "shots": [1]}
    node = xr.Dataset({"error": error, "balanced_error": error}, labels, {"ways": 2})
    assert told in finding(summarised(node).sel(metric="error"))


def test_a_representation_is_compared_with_the_next_and_not_with_itself():
    errors = np.array([[0.1, 0.1], [0.4, 0.3]])[:, :, None, None] + [0, 0.01, 0.02]
    error = ("features", "classifier", "shots", "split"), errors
    labels = {"features": ["a", "b"], "classifier": ["ridge", "ridge-cv"], "shots": [1]}
    node = xr.Dataset({"error": error, "balanced_error": error}, labels, {"ways": 2})
    told = finding(summarised(node).sel(metric="error"))
    assert "best model is a (ridge)" in told
    assert "leads b (ridge-cv) by 20.0 points" in told
