import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy.io import loadmat

from patchyard.storage.readers.builtin import (
    Builtin,
    File,
    fetch_builtin,
    find_builtin,
    list_builtin,
    published_splits,
)
from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.trials import read_trials
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Trials


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server that is the address of the only built-in file."""
    (tmp_path / "served.txt").write_text("faces")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        address = f"http://127.0.0.1:{server.server_port}/served.txt"
        file = File("toy/a.txt", hashlib.sha256(b"faces").hexdigest(), address)
        toy = Builtin("toy", "trials", "", "", "", (file,))
        monkeypatch.setattr("patchyard.storage.readers.builtin.find_builtin", lambda name: toy)
        monkeypatch.setenv("PATCHYARD_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_file_is_fetched_once_and_again_if_damaged(server, tmp_path):
    downloads = []
    (path,) = fetch_builtin("toy", on_download=downloads.append)
    fetch_builtin("toy", on_download=downloads.append)
    assert (path, len(downloads)) == (tmp_path / "data/toy/a.txt", 1)
    path.write_text("fac")
    assert fetch_builtin("toy")[0].read_text() == "faces"


def test_a_download_with_another_checksum_is_not_kept(server, tmp_path):
    (tmp_path / "served.txt").write_text("a login page")
    with pytest.raises(InputError, match="another checksum"):
        fetch_builtin("toy")
    assert not (tmp_path / "data/toy/a.txt").exists()


def test_a_set_is_checked_by_one_checksum_and_kept_only_whole(server, tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name in "ab":
        (tmp_path / f"toy/{name}.txt").write_text(name)
    # sha256sum toy/*.txt | sha256sum
    sha256 = "b2f4fa18deefa5edf129ca36439f96a4f7a05895bc8f4197ebd022f89e6871d2"
    address = f"http://127.0.0.1:{server.server_port}"
    files = [File(name, sha256, f"{address}/{name}", "toy") for name in ("toy/b.txt", "toy/a.txt")]
    toy = Builtin("toy", "trials", "", "", "", tuple(files))
    monkeypatch.setattr("patchyard.storage.readers.builtin.find_builtin", lambda name: toy)
    b, a = fetch_builtin("toy")
    b.write_text("c")
    fetch_builtin("toy", "a.txt")
    assert (a.read_text(), b.read_text()) == ("a", "b")
    a.unlink()
    (tmp_path / "toy/b.txt").write_text("a login page")
    with pytest.raises(InputError, match=r"toy/a\.txt is missing.*another checksum"):
        fetch_builtin("toy")
    assert (a.exists(), b.read_text()) == (False, "b")


def test_without_a_network_the_address_and_the_place_are_given(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"Save http://127.*served\.txt as .*data/toy/a\.txt"):
        fetch_builtin("toy")


def test_every_download_has_a_checksum_and_an_address():
    files = [file for entry in list_builtin() if not entry.package for file in entry.files]
    assert all(len(file.sha256) == 64 and file.address.startswith("https://") for file in files)
    assert find_builtin("rtnet").files[0].address.endswith("/behavioral%20data.csv")
    assert find_builtin("orl-64").files[1].address.endswith("/ORL/2Train.zip")
    with pytest.raises(InputError, match="Choose from olshausen, yale-64"):
        find_builtin("builtin:yale")


def test_the_demo_data_is_what_numpy_and_skimage_load():
    from skimage.data import camera

    table = np.loadtxt(fetch_builtin("demo-digits")[0], np.uint8, delimiter=",")
    pixels, labels = table[:, :-1], table[:, -1]
    digits = open_collection(Dataset(images="builtin:demo-digits"))
    assert digits.labels == tuple(map(str, labels))
    np.testing.assert_array_equal([*digits.batch(7, 9).read()], pixels[7:9].reshape(2, 28, 28))
    scenes = open_collection(Dataset(images="builtin:demo-scenes"))
    np.testing.assert_array_equal(next(scenes.batch(1, 2).read()), camera())


def test_yale_is_upright_and_its_splits_hold_each_person_equally(real_data):
    faces = open_collection(Dataset(images="builtin:yale-64"))
    stored = loadmat(real_data / "yale/Yale_64x64.mat")["fea"]
    np.testing.assert_array_equal(next(faces.batch(3, 4).read()), stored[3].reshape(64, 64).T)
    splits = published_splits("builtin:yale-64", 3)
    assert splits.shape == (50, 45)
    for split in np.array(faces.labels)[splits]:
        assert set(np.unique(split, return_counts=True)[1]) == {3}
    assert "Belhumeur" in faces.credit


@pytest.mark.parametrize(
    ("images", "shots"), [("builtin:orl-64", 9), ("builtin:london", 2), ("/a", 2)]
)
def test_splits_that_were_never_published_are_refused(images, shots):
    with pytest.raises(InputError, match='"splits" to a number'):
        published_splits(images, shots)


def test_london_brings_gender_and_landmarks(real_data):
    faces = open_collection(Dataset(images="builtin:london", landmarks="builtin:london"))
    assert (faces.labels.count("female"), faces.labels.count("male")) == (49, 53)
    assert faces.landmarks.shape == (102, 189, 2)
    assert faces.landmarks[0, 0].tolist() == [565, 632]


def test_silhouettes_are_images_and_trials(real_data):
    images = open_collection(Dataset(images="builtin:silhouettes"))
    keys = {"subject": "subj", "stimulus": "imagename", "response": "object_response"}
    section = Trials(files="builtin:silhouettes", stimulus_pattern="_([^_]+)$", **keys)
    table = read_trials(section, images)
    assert (len(images), len(set(images.labels)), len(table.frame), table.missed.sum()) == (
        160,
        16,
        1600,
        22,
    )
    answered = table.answered().frame
    assert (answered["response"] == answered["truth"]).mean() == pytest.approx(0.764, abs=5e-4)
    assert find_builtin("silhouettes").files[0].address.endswith("s/airplane/airplane1.png")
