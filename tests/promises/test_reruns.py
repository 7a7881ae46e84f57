"""A released study goes on with its released store. Each archive has both, and the inputs."""

import shutil
from pathlib import Path

import pytest
import xarray as xr
from serial import execute, plan_of
from small_study import snapshot

from patchyard.pages.views import outdated
from patchyard.storage import open_results
from patchyard.studies import InputError

ARCHIVE = Path(__file__).with_name("study-1.0.tar.xz")


@pytest.fixture
def study(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    return tmp_path / "study.toml"


def test_an_unchanged_study_leaves_its_store_alone_and_names_the_correction(study, cli):
    store = study.parent / "store.zarr"
    before, plan = snapshot(store), plan_of(study, store)
    assert execute(plan) == []
    assert snapshot(store) == before
    for told in (" ".join(plan.holdings.notices), cli("status", store).out):
        assert "observers/people" in told
        assert "--overwrite" in told


def test_an_extended_group_is_computed_again_whole_and_the_others_stay(study):
    store = study.parent / "store.zarr"
    old = open_results(store).load()
    plan = plan_of(study, store, "observers.people.learners=['prototype', 'kmeans']")
    assert any("observers/people" in each and "not mix" in each for each in plan.holdings.notices)
    execute(plan)
    new = open_results(store)
    assert [line.split()[0] for line in outdated(new)] == ["observers/simulated"]
    for path in ("recognition/bars", "observers/simulated", "predictions/new"):
        xr.testing.assert_identical(new[path].to_dataset(), old[path].to_dataset())
    distance = old["observers/people"]["distance"]
    xr.testing.assert_allclose(
        new["observers/people"]["distance"].sel(learner=["prototype"]), distance
    )


def test_a_setting_that_the_release_lacked_is_no_extension(study):
    changes = ["datasets.bars.reference=other", "datasets.other.images=bars.npz"]
    with pytest.raises(InputError, match="aligned to would change from none"):
        plan_of(study, study.parent / "store.zarr", *changes)


def test_a_lost_chunk_of_a_released_store_is_noticed(study, cli):
    next((study.parent / "store.zarr/recognition/bars/error").glob("c.*")).unlink()
    assert cli("status", study.parent / "store.zarr").out.splitlines()[0].endswith("damaged")
