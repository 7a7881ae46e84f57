"""Large pictures are cached as their files, and give the results that their pixels would."""

import numpy as np
import pytest
from PIL import Image
from serial import plan_of, run_serially
from small_study import assert_same_results

from patchyard.storage.files.locations import locate
from patchyard.studies import InputError
from patchyard.tasks.images import photographs
from patchyard.tasks.images.preview import preview

STUDY = """
datasets.photos = { images = "photos", blur = 1 }
datasets.faint = { of = "photos", distort.contrast = [0.5] }
features.grey.type = "pixels"
features.rgb = { type = "pixels", colour = true }
encode.photos.dataset = "photos"
encode.faint.dataset = "faint"
"""


def write(folder, count, shape):
    (folder / "photos").mkdir(parents=True)
    for number, seed in enumerate(np.random.default_rng(0).integers(256, size=(count, 4, 6, 3))):
        picture = Image.fromarray(seed.astype(np.uint8)).resize(shape[::-1])
        picture.save(folder / f"photos/{number}.jpg")
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def size(folder):
    return sum(size for _, size in locate(folder).walk())


def test_files_in_the_cache_give_the_results_of_pixels_in_the_cache(tmp_path, monkeypatch):
    studies = [write(tmp_path / name, 20, (40, 60)) for name in ("pixels", "files")]
    expected = run_serially(studies[0], tmp_path / "pixels/store.zarr")
    monkeypatch.setattr(photographs, "LARGE", 40 * 60)
    assert_same_results(run_serially(studies[1], tmp_path / "files/store.zarr"), expected)
    files = size(tmp_path / "files/photos")
    assert size(tmp_path / "files/cache/images") < 1.5 * files
    assert size(tmp_path / "pixels/cache/images") > 10 * files


def test_a_damaged_photograph_is_named(tmp_path, monkeypatch):
    study, file = write(tmp_path, 3, (200, 300)), tmp_path / "photos/1.jpg"
    file.write_bytes(file.read_bytes()[:-500])
    monkeypatch.setattr(photographs, "LARGE", 1)
    with pytest.raises(InputError, match=r"photos/1\.jpg"):
        run_serially(study, tmp_path / "store.zarr")


def test_the_contact_sheet_holds_thumbnails(tmp_path):
    plan = plan_of(write(tmp_path, 2, (800, 1030)), tmp_path / "store.zarr")
    _, (_, thumbnail) = preview(plan.planner, "photos")
    reduced = np.array(Image.open(tmp_path / "photos/1.jpg").reduce(4), float)[:, :257]
    assert thumbnail == pytest.approx(reduced, abs=2)
