"""Cached arrays, and damage to them."""

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from patchyard.storage.cache import DamagedEntryError, cache_entry, fingerprint
from patchyard.storage.files.locations import locate

VALUES = np.arange(23 * 6, dtype=np.float32).reshape(23, 2, 3)


def written(folder):
    array = cache_entry(locate(folder), "things", 1).array("values", VALUES.shape, rows=5)
    array.create()
    array.write(0, VALUES)
    return array


@pytest.fixture(scope="module")
def array(tmp_path_factory):
    return written(tmp_path_factory.mktemp("cache"))


@given(rows=st.lists(st.integers(0, 22), min_size=1), first=st.integers(0, 5))
def test_scattered_rows_are_read_as_numpy_would(array, rows, first):
    assert np.array_equal(array.take(rows), VALUES[rows])
    assert np.array_equal(array.take(rows, slice(first, 6)), VALUES.reshape(23, 6)[rows, first:])


@pytest.mark.parametrize(("start", "count"), [(1, 4), (0, 7)])
def test_part_of_a_chunk_cannot_be_written(array, start, count):
    with pytest.raises(RuntimeError, match="not whole chunks"):
        array.write(start, VALUES[:count])


@pytest.mark.parametrize("kept", [None, 0, 50])
def test_a_missing_or_short_chunk_is_never_read_as_data(tmp_path, kept):
    array = written(tmp_path)
    (chunk,) = tmp_path.rglob("c.1.0.0")
    if kept is None:
        chunk.unlink()
    else:
        chunk.write_bytes(chunk.read_bytes()[:kept])
    with pytest.raises(DamagedEntryError):
        array.read()
    with pytest.raises(DamagedEntryError):
        array.take([5])


@given(seed=st.integers(0, 99), width=st.sampled_from([700, 4096, 9001]))
def test_a_changed_byte_is_never_read_as_data(tmp_path_factory, seed, width):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("pages")
    values = rng.normal(size=(17, width)).astype(np.float32)
    array = cache_entry(locate(folder), "things", 1).array("values", values.shape, rows=12)
    array.create()
    array.write(0, values)
    rows, (first, last) = rng.choice(17, 5), np.sort(rng.choice(width + 1, 2, replace=False))
    assert np.array_equal(array.take(rows, slice(first, last)), values[rows, first:last])
    assert np.array_equal(array.read(slice(3, 15)), values[3:15])
    assert np.array_equal(zarr.open_array(array.entry.location.url + "/values")[:], values)

    (chunk,) = folder.rglob(f"c.{rows[0] // 12}.0")
    content = bytearray(chunk.read_bytes())
    content[4 * (rows[0] % 12 * width + rng.integers(first, last))] ^= 1
    chunk.write_bytes(content)
    for read in (array.read, lambda: array.take(rows, slice(first, last))):
        with pytest.raises(DamagedEntryError, match=chunk.name):
            read()


def test_only_the_unit_that_wrote_a_damaged_file_is_forgotten(tmp_path):
    entry = cache_entry(locate(tmp_path), "things", 1)
    array = entry.array("values", VALUES.shape, rows=5)
    for unit, rows in enumerate([slice(0, 10), slice(10, 20), slice(20, 23)]):
        entry.fill(unit, lambda rows=rows: array.write(rows.start, VALUES[rows]))
    entry.forget("values/c.3.0.0")
    assert entry.finished() == {0, 2}


def test_a_fingerprint_follows_content_and_not_key_order():
    assert fingerprint({"a": 1, "b": VALUES}) == fingerprint({"b": VALUES.copy(), "a": 1})
    assert fingerprint(VALUES) != fingerprint(VALUES.reshape(23, 3, 2))
    assert fingerprint(["ab", "c"]) != fingerprint(["a", "bc"])
