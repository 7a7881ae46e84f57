"""Where a deployed run finds its study and puts its results."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from patchyard.flows.checking import rooted_places
from patchyard.storage.readers.study_files import load_study
from patchyard.studies import InputError
from patchyard.studies.model import Study

STUDY = Study(name="faces")


@pytest.mark.parametrize(
    ("store", "cache", "root", "expected"),
    [
        (None, None, "/lab", ["/lab/faces.zarr", "/lab/cache"]),
        ("./me/a.zarr", "shared", "/lab", ["/lab/me/a.zarr", "/lab/shared"]),
        ("/mine/a.zarr", None, "/lab", ["/mine/a.zarr", "/mine/cache"]),
        ("file:///mine/a.zarr", "/fast", None, ["/mine/a.zarr", "/fast"]),
    ],
)
def test_a_deployed_store_is_absolute_or_under_the_root(store, cache, root, expected):
    assert [*map(str, rooted_places(STUDY, store, cache, root, deployed=True))] == expected


@pytest.mark.parametrize(
    ("store", "cache", "root", "told"),
    [
        (None, None, None, "would be deleted"),
        ("/a.zarr", "cache", None, "would be deleted"),
        (None, None, "runs", "is relative"),
        ("../a.zarr", None, "/lab", "is not inside /lab"),
        (".", None, "/lab", "is not inside /lab"),
    ],
)
def test_a_place_that_could_vanish_is_refused(store, cache, root, told):
    with pytest.raises(InputError, match=told):
        rooted_places(STUDY, store, cache, root, deployed=True)


def test_a_study_is_read_over_http(tmp_path):
    (tmp_path / "faces.toml").write_text("seed = 7")
    (tmp_path / "large.toml").write_text("#" * (2 << 20))
    (tmp_path / "relative.toml").write_text('datasets.a.images = "a.npz"')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        assert load_study(f"{site}/faces.toml") == Study(name="faces", seed=7)
        for name, told in {
            "none.toml": "404",
            "large.toml": "over 1 MB",
            "relative.toml": "give a path or an s3:// URL",
            "faces.toml?token=hush": "cannot hold a password",
        }.items():
            with pytest.raises(InputError, match=told):
                load_study(f"{site}/{name}")
        server.shutdown()
