"""Bad input gives exit status 2 and a message with the cause and the remedy."""

import subprocess
import sys

import numpy as np
import pytest
from cluster.processes import free_port
from PIL import Image
from small_study import bars, write_study

FOLDERS = """
datasets.bars.images = "pictures"
features.pixels.type = "pixels"
recognition.bars = { dataset = "bars", shots = 2, splits = 2 }
"""


@pytest.fixture
def pictures(tmp_path):
    for index, (image, label) in enumerate(zip(*bars(per_class=4), strict=True)):
        (tmp_path / "pictures" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "pictures" / label / f"{index}.png")
    (tmp_path / "folders.toml").write_text(FOLDERS)
    return tmp_path / "pictures"


@pytest.mark.parametrize(
    ("change", "cause", "remedy"),
    [
        ("features.sparse.atom=3", "features.sparse.atom: unknown key", 'mean "atoms"'),
        ("features.sparse.type=sprase", 'no type "sprase"', 'mean "sparse"'),
        ("recognition.bars.dataset=bar", 'no dataset "bar"', 'mean "bars"'),
        ("recognition.bars.shots=[10]", "has 10 images", "Lower shots to 9"),
        ("recognition.bars.splits=published", "published", "splits"),
        ("datasets.bars.images=gone.npz", "gone.npz", "Check"),
        ("datasets.bars.images=s3:/lab/a.npz", "names no bucket", "s3://BUCKET/KEY"),
        ("datasets.bars.images=file://lab/a.npz", "needs an absolute path", "file:///"),
        ("datasets.bars.labels=false", "has no labels", 'set its "labels"'),
        ("datasets.bars.size=3", "patches do not fit", '"size"'),
        ("seed", "is not KEY=VALUE", "--set seed=1"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(cli, tmp_path, change, cause, remedy):
    status, out, err = cli("run", write_study(tmp_path), "--set", change)
    assert (status, out, err.count("error:")) == (2, "", 1)
    assert cause in err
    assert remedy in err
    assert not (tmp_path / "runs").exists()


def test_a_misspelt_study_is_refused_without_the_slow_imports(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "patchyard.cli", "run", "yael"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert 'Did you mean "yale"?' in done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"prefect", "distributed", "numba", "xarray", "sklearn", "scipy"}


def test_a_file_that_is_no_image_is_named(cli, pictures):
    (pictures / "down/5.png").write_text("not a picture")
    status, _, err = cli("run", "folders.toml")
    assert (status, err.count("error:")) == (2, 1)
    assert "down/5.png" in err


def test_an_image_that_fails_in_a_worker_is_still_bad_input(cli, pictures, prefect_api, scheduler):
    file = pictures / "down/5.png"
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    status, _, err = cli("run", "folders.toml", "--scheduler", scheduler)
    assert (status, err.count("error:")) == (2, 1)
    assert "down/5.png" in err
    file.write_bytes(whole)
    assert cli("run", "folders.toml", "--scheduler", scheduler).status == 0


def test_a_contact_sheet_among_the_images_is_not_taken_for_one(cli, pictures):
    for _ in range(2):
        status, out, _ = cli("check", "folders.toml", "--store", pictures / "down/store.zarr")
        assert status == 0
        assert "down (4)" in out


def test_mixed_sizes_name_the_key_that_fits_them(cli, pictures):
    Image.fromarray(np.zeros((20, 9), np.uint8)).save(pictures / "down/5.png")
    status, _, err = cli("check", "folders.toml")
    assert status == 2
    assert 'Set "size"' in err
    assert cli("check", "folders.toml", "--set", "datasets.bars.size=8").status == 0


def test_one_array_of_embeddings_cannot_serve_two_datasets(cli, tmp_path):
    np.save(tmp_path / "rows.npy", np.eye(30))
    added = [
        "features.net={type='precomputed', path='rows.npy'}",
        "datasets.other.images=bars.npz",
        "recognition.bars.test=other",
    ]
    status, _, err = cli("check", write_study(tmp_path), *(f"--set={each}" for each in added))
    assert status == 2
    assert "one array for two datasets" in err


def test_a_stack_leaves_a_folder_of_other_files_alone(cli, tmp_path):
    (tmp_path / "cluster.toml").write_text("mine")
    status, _, err = cli("stack", tmp_path, "--port", free_port())
    assert status == 2
    assert "holds other files" in err
    assert (tmp_path / "cluster.toml").read_text() == "mine"


def test_check_lists_every_problem_at_once(cli, tmp_path):
    changes = ["--set", "features.sparse.scenes=gone", "--set", "recognition.bars.shots=50"]
    status, _, err = cli("check", write_study(tmp_path), *changes)
    assert (status, err.count("error:")) == (2, 2)


@pytest.mark.parametrize("command", ["status", "results", "report"])
def test_what_is_no_store_is_refused(cli, command):
    status, _, err = cli(command, "nowhere.zarr")
    assert status == 2
    assert "not a patchyard results store" in err
