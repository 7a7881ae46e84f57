"""How failures of S3 are told."""

import traceback

import pytest
from bucket import KEY_ID, s3_server

from patchyard.storage.locations import locate
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.s3 import StorageError
from patchyard.storage.schema.variables import Schema, Variable
from patchyard.studies import InputError

FILE = locate("s3://lab/told/file")


@pytest.fixture(scope="module")
def s3():
    with s3_server() as storage:
        yield storage


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(FILE._request.retry, "sleep", lambda _: None)


@pytest.mark.parametrize(("status", "told"), [(403, InputError), (400, StorageError)])
@pytest.mark.parametrize("action", [FILE.read, FILE.is_folder, lambda: FILE.write(b"")])
def test_an_error_never_repeats_the_credentials(s3, action, status, told):
    with s3.failing(lambda _: status), pytest.raises(told, match="s3://lab/told") as caught:
        action()
    assert KEY_ID not in "".join(traceback.format_exception(caught.value))


def test_a_write_to_a_store_is_retried_and_explained(s3):
    schema = Schema("kind/<name>", "A test", {"value": Variable("item", "float64", "a number")})
    group = Group(FILE.parent, "kind/one")
    group.create(Layout(group.path, schema, {}, {}, {"value": {}}, {"item": 1}))
    with s3.failing(lambda request: 400 if request.method == "PUT" and not s3.failures else None):
        group.write("value", [3])
        assert s3.failures == 1
    assert group.read("value") == [3]
    with s3.failing(lambda _: 403), pytest.raises(InputError, match="access was refused"):
        group.write("value", [4])


def test_a_range_past_the_end_is_the_end_of_the_file(s3):
    FILE.write(b"short")
    with pytest.raises(EOFError):
        FILE.read_into([10], [memoryview(bytearray(2))])


def test_a_missing_bucket_or_missing_credentials_are_bad_input(s3, cli, monkeypatch):
    status, _, err = cli("run", "demo", "--store", "s3://mistyped/demo.zarr")
    assert (status, "no such bucket" in err) == (2, True)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    status, _, err = cli("run", "demo", "--store", "s3://lab/demo.zarr")
    assert (status, "needs credentials" in err) == (2, True)
