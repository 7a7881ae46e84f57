"""A store is replaced safely, wherever the writer dies."""

import itertools
from pathlib import Path

import pytest
import xarray as xr
from bucket import s3_server

from patchyard.storage import open_results
from patchyard.storage.files.locations import Local, Remote, locate
from patchyard.storage.results.groups import Group, Layout
from patchyard.storage.results.variables import Schema
from patchyard.storage.results.writing import Draft

SCHEMA = Schema("kind/<name>", "A test", {"value": "a number"})


class Death(BaseException):
    pass


def write(store, value):
    layout = Layout("kind/one", SCHEMA, {"value": value})
    draft = Draft.begin(store, [layout], {"name": "test", "study": "{}"}, overwrite=True)
    for path in draft.unfinished:
        layout.writer.put(Group(draft.target, path), xr.Dataset({"value": ("item", [value])}), {})
        Group(draft.target, path).finish()
    draft.publish()


def read(store):
    results = open_results(store.url)
    assert results.attrs["complete"]
    return results["kind/one"]["value"].values.item()


def overwrite_dying_at(step, store, value):
    """Whether the writer died before it was done."""
    steps = itertools.count()

    def mortal(change):
        def changed(*arguments, **options):
            if next(steps) >= step:
                raise Death
            return change(*arguments, **options)

        return changed

    with pytest.MonkeyPatch.context() as patch:
        for kind, name in [
            *itertools.product((Local, Remote), ("write", "delete")),
            (Path, "rename"),
        ]:
            patch.setattr(kind, name, mortal(getattr(kind, name)))
        try:
            write(store, value)
        except Death:
            return True
    return False


def check_every_step(store):
    write(store, 0)
    seen = set()
    for step in itertools.count():
        died = overwrite_dying_at(step, store, step + 1)
        seen.add((died, read(store) - step))
        write(store, step + 1)
        assert read(store) == step + 1
        assert not (store.parent / "store.zarr.patchyard").is_folder()
        if not died:
            break
    # The old results until some step, and the new ones from there on.
    assert seen == {(True, 0), (True, 1), (False, 1)}


def test_on_a_disk_a_reader_always_finds_the_old_or_the_new_results(tmp_path):
    check_every_step(locate(tmp_path / "store.zarr"))


@pytest.mark.cluster
@pytest.mark.thorough
def test_on_s3_a_reader_always_finds_the_old_or_the_new_results():
    with s3_server():
        check_every_step(locate("s3://lab/replacing/store.zarr"))
