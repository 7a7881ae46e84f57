import io
import os

import boto3
import numpy as np
import pytest
import zarr
from moto.server import ThreadedMotoServer
from PIL import Image

from patchyard.storage.readers.images import open_collection
from patchyard.storage.readers.trials import read_trials
from patchyard.studies.datasets import Dataset
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Trials

IMAGES = np.random.default_rng(0).integers(0, 256, (2, 4, 5), dtype=np.uint8)


@pytest.fixture
def bucket(monkeypatch):
    """A bucket on a loopback server."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield boto3.Session().resource("s3").create_bucket(Bucket="inputs")
    server.stop()


def test_pictures_arrays_and_trials_are_read_from_s3(bucket, tmp_path):
    for name, pixels in zip(["a/1.png", "b/2.png"], IMAGES, strict=True):
        Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
        bucket.put_object(Key=f"lab [1]/faces/{name}", Body=content.getvalue())
    np.savez(tmp_path / "faces.npz", images=IMAGES, labels=["a", "b"])
    group = zarr.open_group(tmp_path / "faces.zarr")
    group["images"] = IMAGES
    group.create_array("labels", shape=2, dtype=str)[:] = ["a", "b"]
    (tmp_path / "p1.csv").write_text("stimulus,response\n2.png,a\n")
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        bucket.put_object(Key=f"lab [1]/{path.relative_to(tmp_path)}", Body=path.read_bytes())

    for source in ["faces.npz", "faces.zarr", "faces/*/*.png", "faces"]:
        images = open_collection(Dataset(images=f"s3://inputs/lab [1]/{source}"))
        assert images.labels == ("a", "b")
        np.testing.assert_array_equal([*images.batch(0, 2).read()], IMAGES)
    frame = read_trials(Trials(files="s3://inputs/lab [1]/*.csv"), images).frame
    assert frame[["subject", "truth"]].to_numpy().tolist() == [["p1", "b"]]
    with pytest.raises(InputError, match="no such file"):
        open_collection(Dataset(images="s3://inputs/dogs"))
