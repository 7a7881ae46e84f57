"""A released study, run again on its released store. The archive has both, and the inputs."""

import shutil
from pathlib import Path

import pytest
from serial import execute, plan_of
from small_study import snapshot

from patchyard.pages.views import outdated
from patchyard.storage import open_results

ARCHIVE = Path(__file__).with_name("study-1.0.tar.xz")


@pytest.fixture
def study(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    return tmp_path / "study.toml"


def test_a_run_says_what_was_corrected_and_leaves_the_store_alone(study, cli):
    store = study.parent / "store.zarr"
    before = snapshot(store)
    status, _, err = cli("run", study, "--store", store)
    assert status == 2
    for told in (err, cli("status", store).out):
        assert "observers/people" in told
        assert "intervals were over splits alone" in told
        assert "--overwrite" in told
    assert snapshot(store) == before


def test_overwriting_corrects_every_group(study):
    store = study.parent / "store.zarr"
    assert "recognition/bars" in " ".join(outdated(open_results(store)))
    execute(plan_of(study, store, overwrite=True))
    new = open_results(store)
    assert not list(outdated(new))
    assert new["recognition/bars"].attrs["split_by"] == "group"


def test_a_lost_chunk_of_a_released_store_is_noticed(study, cli):
    next((study.parent / "store.zarr/recognition/bars/error").glob("c.*")).unlink()
    assert cli("status", study.parent / "store.zarr").out.splitlines()[0].endswith("damaged")
