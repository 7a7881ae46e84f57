"""Damaged data never passes for results, and a run repairs it."""

import shutil
from pathlib import Path

import pytest
from bucket import s3_server
from serial import run_serially
from small_study import assert_same_results, snapshot, write_study

from patchyard.storage import open_results
from patchyard.storage.files.locations import locate
from patchyard.studies import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*is damaged and left out")
REMOTE = "s3://lab/store.zarr"
STUDY = """
datasets.bars.images = "bars.npz"
features.pixels.type = "pixels"
recognition.bars = { dataset = "bars", shots = [1], splits = 2, classifiers = ["ridge"] }
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("whole"), STUDY, per_class=700)  # two chunks
    return study.parent, run_serially(study, study.parent / "store.zarr")


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def truncate(file):
    file.write_bytes(file.read_bytes()[:-3])


def flip(file):
    content = bytearray(file.read_bytes())
    content[-6] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("error/c.0.0.0.0", Path.unlink),
        ("error/c.0.0.0.0", truncate),
        ("error/c.0.0.0.0", flip),
        ("shots/c.0", lambda file: file.write_bytes(b"")),
        ("error/zarr.json", Path.unlink),
        ("zarr.json", Path.unlink),
    ],
)
def test_a_damaged_store_is_named_and_repaired(finished, folder, cli, name, harm):
    store = folder / "store.zarr"
    harm(file := store / "recognition/bars" / name)
    named = str(file.parent if harm is Path.unlink else file)
    status = cli("status", store).out
    assert status.splitlines()[0].endswith(": damaged")
    assert named in status
    with pytest.warns(UserWarning, match="recognition/bars is damaged"):
        assert "/recognition/bars" not in open_results(store).groups
    if harm is truncate:
        assert cli("report", store).status == 0
        assert named in (folder / "store.html").read_text("utf-8")
    assert_same_results(run_serially(folder / "small.toml", store), finished[1])


@pytest.fixture(scope="module")
def s3(finished):
    with s3_server() as storage:
        locate(finished[0] / "store.zarr").copy_node(locate(REMOTE))
        yield storage


def test_opening_on_s3_takes_one_listing_and_reads_only_labels(finished, s3):
    requests = []
    with s3.failing(requests.append):
        results = open_results(REMOTE)
    chunks = {request.path.split("/")[-2] for request in requests if "/c." in request.path}
    assert chunks == {name for node in results.subtree for name in node.indexes}
    assert sum("list-type" in request.args for request in requests) == 1
    assert_same_results(results, finished[1])


@pytest.mark.parametrize(
    ("name", "harm", "at_once"),
    [
        ("error/c.0.0.0.0", Path.unlink, True),
        ("error/c.0.0.0.0", truncate, True),
        ("error/c.0.0.0.0", flip, False),
        ("shots/c.0", flip, True),
        ("zarr.json", Path.unlink, True),
    ],
)
def test_damage_on_s3_is_named_on_opening_or_on_reading(s3, tmp_path, name, harm, at_once):
    remote, file = locate(f"{REMOTE}/recognition/bars/{name}"), tmp_path / "file"
    file.write_bytes(whole := remote.read())
    harm(file)
    remote.write(file.read_bytes()) if file.exists() else remote.delete()
    try:
        results = open_results(REMOTE)
        assert list(results.attrs.get("damaged", ())) == ["recognition/bars"] * at_once
        if not at_once:
            with pytest.raises(InputError, match=f"{name} is truncated or damaged"):
                results["recognition/bars"]["error"].load()
    finally:
        remote.write(whole)


def test_a_zeroed_chunk_of_the_cache_is_made_again_alone(finished, folder, run):
    for kind in (folder / "cache").iterdir():
        if kind.name != "images":
            shutil.rmtree(kind)
    first, second = sorted(folder.glob("cache/images/*/images/c.*.0"))
    second.write_bytes(bytes(second.stat().st_size))
    before = snapshot(first.parent)[first]
    repaired = run(folder / "small.toml", folder / "store.zarr", overwrite=True)
    assert_same_results(repaired, finished[1])
    assert any(second.read_bytes())
    assert snapshot(first.parent)[first] == before
