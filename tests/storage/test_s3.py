"""How failures of S3 are told."""

import traceback

import pytest
import zarr
from bucket import KEY_ID, s3_server

from patchyard.storage.locations import locate
from patchyard.storage.s3 import StorageError
from patchyard.studies import InputError
from patchyard.tasks.planning.worker import patiently

FILE = locate("s3://lab/told/file")


@pytest.fixture(scope="module")
def s3():
    with s3_server() as storage:
        yield storage


@pytest.mark.parametrize(("status", "told"), [(403, InputError), (400, StorageError)])
@pytest.mark.parametrize("action", [FILE.read, FILE.is_folder, lambda: FILE.write(b"")])
def test_an_error_never_repeats_the_credentials(s3, action, status, told):
    with s3.failing(lambda _: status), pytest.raises(told, match="s3://lab/told") as caught:
        action()
    assert KEY_ID not in "".join(traceback.format_exception(caught.value))


def test_zarrs_own_requests_are_retried_and_explained(s3):
    def create():
        return zarr.create_group(FILE.parent.zarr(), overwrite=True)

    with s3.failing(lambda _: None if s3.failures else 400):
        patiently(create)
        assert s3.failures == 1
    with s3.failing(lambda _: 403), pytest.raises(InputError, match="access was refused"):
        patiently(create)


def test_a_missing_bucket_or_missing_credentials_are_bad_input(s3, cli, monkeypatch):
    status, _, err = cli("run", "demo", "--store", "s3://mistyped/demo.zarr")
    assert (status, "no such bucket" in err) == (2, True)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    status, _, err = cli("run", "demo", "--store", "s3://lab/demo.zarr")
    assert (status, "needs credentials" in err) == (2, True)
