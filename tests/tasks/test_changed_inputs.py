"""A file that changes between its hashing and its reading leaves nothing in the cache."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import zarr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from serial import execute, plan_of, run_serially
from small_study import bars, scenes

from patchyard.storage.files.locations import locate
from patchyard.storage.files.verified import Verified, hash_files
from patchyard.storage.readers.images import open_collection
from patchyard.studies import InputError
from patchyard.studies.datasets import Dataset

IMAGES = bars(per_class=2)[0]


def pictures(path, images):
    path.mkdir(exist_ok=True)
    for row, image in enumerate(images):
        Image.fromarray(image).save(path / f"{row}.png")


def zipped(path, images):
    pictures(path.with_name("unpacked"), images)
    shutil.make_archive(path.with_suffix(""), "zip", path.with_name("unpacked"))


def hdf5(path, images):
    with h5py.File(path, "w") as file:
        file["images"] = images


def sharded(path, images):
    zarr.create_array(path, data=images, chunks=(1, 12, 12), shards=(2, 12, 12), overwrite=True)


def table(path, images):
    frame = pd.DataFrame(images.reshape(len(images), -1)).add_prefix("f")
    frame.insert(0, "file", [f"{row}.png" for row in range(len(images))])
    frame.to_csv(path, index=False)


AS_IMAGES = 'datasets.d.images = "{}"\nfeatures.f.type = "pixels"'
OTHER = 'datasets.d.images = "fixed"\n'
AS_FEATURES = OTHER + 'features.f = {{ type = "precomputed", path = "{}" }}'
AS_SCENES = OTHER + 'features.f = {{ type = "sparse", scenes = "{}", atoms = 4, patch = 3 }}'
INPUTS = {
    "folder": (pictures, AS_IMAGES),
    "images.zip": (zipped, AS_IMAGES),
    "images.npy": (np.save, AS_IMAGES),
    "images.npz": (lambda path, images: np.savez_compressed(path, images=images), AS_IMAGES),
    "images.mat": (lambda path, images: scipy.io.savemat(path, {"images": images}), AS_IMAGES),
    "images.h5": (hdf5, AS_IMAGES),
    "images.zarr": (sharded, AS_IMAGES),
    "features.csv": (table, AS_FEATURES),
    "scenes.npy": (lambda path, images: np.save(path, scenes(1, 32) * images.mean()), AS_SCENES),
}


@pytest.mark.parametrize("name", INPUTS)
def test_the_run_stops_and_a_later_one_has_the_true_features(tmp_path, name):
    (write, sections), study = INPUTS[name], tmp_path / "study.toml"
    study.write_text(sections.format(name) + '\nencode.all.dataset = "d"')
    pictures(tmp_path / "fixed", IMAGES)
    write(tmp_path / name, IMAGES)
    plan = plan_of(study, tmp_path / "first.zarr")
    write(tmp_path / name, IMAGES // 2)
    with pytest.raises(InputError, match="changed while the study ran"):
        execute(plan)
    write(tmp_path / name, IMAGES)
    found = run_serially(study, tmp_path / "second.zarr")["encoded/all/f"]["encoding"]
    if sections != AS_SCENES:
        np.testing.assert_array_equal(found, IMAGES.reshape(len(IMAGES), -1))


def test_a_header_that_was_read_before_a_change_has_its_own_key(tmp_path):
    readings = []
    for kind in np.int8, np.uint8:
        np.save(tmp_path / "images.npy", IMAGES.astype(kind))
        readings.append(open_collection(Dataset(images=str(tmp_path / "images.npy"))).reading)
    assert readings[0] != readings[1]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """The true content of a file whose last byte has changed since, and the file."""
    content, file = np.random.default_rng(0).bytes(5 << 19), tmp_path_factory.mktemp("a") / "b"
    file.write_bytes(content)
    hashes = hash_files([str(file)])
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    return content, Verified.of(locate(file), hashes, hashes)


@given(start=st.integers(0, 1 << 20), length=st.integers(0, 1 << 19))
def test_a_part_of_a_large_file_is_checked_without_the_rest(large, start, length):
    content, file = large
    with file.open() as stream:
        stream.seek(start)
        assert stream.read(length) == content[start : start + length]
        stream.seek(-100, 2)
        with pytest.raises(InputError, match="changed while"):
            stream.read(1)
