import pickle
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from patchyard.storage.files import limits
from patchyard.storage.files.verified import hash_files
from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.trials import opaque_names
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError

RGBA = np.random.default_rng(0).integers(0, 256, (6, 5, 7, 4), dtype=np.uint8)
RGB = RGBA[..., :3].copy()
NAMES = ["cat/2.png", "cat/10.png", "Käfer/1.png"]


def opened(path, **keys):
    return open_collection(Dataset(images=str(path), **keys))


def in_colour(images):
    return np.array([*pickle.loads(pickle.dumps(images.batch(0, 9, colour=True))).read()])


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm", "a.bmp", "a.gif", "a.webp"])
def test_pictures_keep_their_colour(tmp_path, name):
    Image.fromarray(RGB[0]).save(tmp_path / name, lossless=True)
    images = opened(tmp_path)
    assert images.colour
    assert in_colour(images).dtype == np.uint8
    np.testing.assert_array_equal(in_colour(images), RGB[:1])


def test_grey_repeats_transparency_shows_mid_grey_and_sixteen_bits_stay(tmp_path):
    deep = np.random.default_rng(1).integers(0, 65536, (5, 7, 3), dtype=np.uint16)
    Image.fromarray(RGB[0, ..., 0]).save(tmp_path / "1.png")
    Image.fromarray(deep[..., 0]).save(tmp_path / "2.png")
    assert not opened(tmp_path).colour
    Image.fromarray(RGBA[0]).save(tmp_path / "3.png")
    tifffile.imwrite(tmp_path / "4.tif", deep, photometric="rgb")
    grey, deep_grey, blended, deep_colour = in_colour(opened(tmp_path))
    np.testing.assert_array_equal(grey, RGB[0, ..., :1].repeat(3, -1))
    np.testing.assert_allclose(deep_grey, deep[..., :1].repeat(3, -1) / 257, rtol=1e-6)
    alpha = RGBA[0, ..., 3:] / 255
    np.testing.assert_allclose(blended, alpha * RGB[0] + (1 - alpha) * 128, atol=0.51)
    np.testing.assert_allclose(deep_colour, deep / 257, rtol=1e-6)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2), (1, 2, 3, 0)])
def test_arrays_keep_their_channels(tmp_path, axes):
    np.savez(tmp_path / "a.npz", images=RGB.transpose(axes), labels=np.arange(6))
    np.savez(tmp_path / "b.npz", images=RGB[..., :1].transpose(axes), labels=np.arange(6))
    assert [opened(tmp_path / name).colour for name in ("a.npz", "b.npz")] == [True, False]
    np.testing.assert_array_equal(in_colour(opened(tmp_path / "a.npz")), RGB)


@pytest.fixture
def zipped(tmp_path):
    for name, pixels in zip(NAMES, RGB, strict=False):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "photos" / name)

    def pack(top="", method=zipfile.ZIP_DEFLATED, names=NAMES, **others):
        with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
            for name in reversed(names):
                archive.write(tmp_path / "photos" / name, top + name)
                archive.writestr(f"__MACOSX/{top}._{name}", "fork")
            for name, content in others.items():
                archive.writestr(name, content)
        return tmp_path / "a.zip"

    return pack


@pytest.mark.parametrize("top", ["", "photos/"])
def test_a_zip_reads_as_the_folder_that_it_holds(zipped, tmp_path, top):
    packed, folder = opened(zipped(top)), opened(tmp_path / "photos")
    assert (packed.names, packed.labels) == (tuple(NAMES), ("cat", "cat", "Käfer"))
    np.testing.assert_array_equal(in_colour(packed), RGB[:3])
    assert [*hash_files(packed.files).values()] == [*hash_files(folder.files).values()]
    assert opaque_names(packed, 0) == opaque_names(folder, 0)
    assert opened(tmp_path / f"a.zip/{top}c*/1*").names == ("cat/10.png",)
    assert opened(zipped(top, names=NAMES[1:])).names == tuple(NAMES[1:])


def test_a_table_of_labels_may_lie_in_the_zip(zipped, tmp_path):
    path = zipped(**{"labels.csv": "file,label\n2,a\n10,b\n1,a\n"})
    assert opened(path, labels=f"{path}/labels.csv").labels == ("a", "b", "a")


def test_bombs_and_damage_in_a_zip_are_refused(zipped, monkeypatch):
    with pytest.raises(InputError, match="unusual compression"):
        opened(zipped(method=zipfile.ZIP_BZIP2))
    path = zipped()
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"a\.zip.*truncated"):
        opened(path)
    monkeypatch.setattr(limits, "WHOLE_BYTES", limits.MIB)
    with pytest.raises(InputError, match=r"a\.zip.*exceed the limit"):
        opened(zipped(zeros=bytes(20 * limits.MIB)))
