"""What happens to a store when its study changes."""

import shutil

import numpy as np
import pytest
import xarray as xr
from small_study import assert_same_results, bars, snapshot, write_study

from patchyard.storage import open_results
from patchyard.studies import InputError

STUDY = """
datasets.bars.images = "bars.npz"
features.pixels.type = "pixels"
recognition.bars = { dataset = "bars", shots = [1, 3], splits = 4 }
"""


@pytest.fixture(scope="module")
def finished(run, tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("first"), STUDY)
    run(study, study.parent / "store.zarr")
    return study.parent


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy") / "small.toml"


def test_what_a_user_added_to_a_store_survives_its_replacement(run, study):
    store, mine = study.parent / "store.zarr", xr.Dataset({"age": ("subject", [23, 31])})
    (store / "notes.txt").write_text("mine")
    mine.to_zarr(store, group="people", mode="a", consolidated=False)
    replaced = run(study, store, overrides=["seed=1"], overwrite=True)
    assert (store / "notes.txt").read_text() == "mine"
    xr.testing.assert_equal(replaced["people"].to_dataset(), mine)


def test_a_study_that_only_adds_extends_the_store(run, study, finished, tmp_path):
    added = [
        "features.gabor.type=gabor",
        "recognition.bars.shots=[1, 2, 3, 5]",
        "recognition.bars.splits=6",
    ]
    extended = run(study, study.parent / "store.zarr", overrides=added)
    old = open_results(finished / "store.zarr")["recognition/bars"]["error"]
    xr.testing.assert_identical(extended["recognition/bars"]["error"].sel(old.coords), old)
    assert_same_results(extended, run(study, tmp_path / "fresh.zarr", overrides=added))
    assert not (study.parent / "store.zarr.patchyard").exists()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("seed=1", "seed would change from 0 to 1"),
        ("recognition.bars.shots=[1]", "shots 3 would be dropped"),
        ("recognition.bars.splits=2", "would fall from 4 to 2"),
        ("datasets.bars.size=10", "size would change from none to 10"),
    ],
)
def test_a_study_that_would_lose_results_is_refused(cli, study, change, named):
    before = snapshot(study.parent)
    status, _, err = cli("run", study, "--store", study.parent / "store.zarr", "--set", change)
    assert status == 2
    assert named in err
    assert "--overwrite" in err
    assert snapshot(study.parent) == before


def test_changed_pixels_are_refused_until_overwritten(run, study):
    store = study.parent / "store.zarr"
    before = open_results(store)["datasets/bars"]["example_pixels"].values
    images, labels = bars(seed=5)
    np.savez(study.parent / "bars.npz", images=images, labels=labels)
    with pytest.raises(
        InputError, match=r"images would change: the content of \S*bars\.npz differs"
    ):
        run(study, store)
    assert np.array_equal(open_results(store)["datasets/bars"]["example_pixels"], before)
    replaced = run(study, store, overwrite=True)
    assert np.array_equal(replaced["datasets/bars"]["example_pixels"][0], images[0])


def test_a_folder_that_is_no_store_is_never_replaced(cli, study, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/thesis.tex").write_text("years of work")
    status, _, err = cli("run", study, "--store", "mine", "--overwrite")
    assert status == 2
    assert "not a patchyard store" in err
    assert (tmp_path / "mine/thesis.tex").read_text() == "years of work"


def test_clearing_the_cache_keeps_results_and_other_files(cli, study, finished):
    cache = study.parent / "cache"
    (cache / "notes.txt").write_text("mine")
    assert "gram" in cli("cache", "show", "--cache", cache).out
    assert cli("cache", "clear", "--cache", cache).status == 0
    assert list(snapshot(cache)) == [cache / "notes.txt"]
    assert_same_results(*(open_results(f / "store.zarr") for f in (study.parent, finished)))
