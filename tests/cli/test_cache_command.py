"""Clearing the part of the cache that has gone longest without use."""

import os
import time

import numpy as np
import pytest

from patchyard.storage.cache import cache_entry
from patchyard.storage.files.locations import locate


@pytest.fixture
def entries(tmp_path):
    """Entries of about 100 kB, by the days since they were written."""
    made = {days: cache_entry(locate(tmp_path / "runs/cache"), "fits", days) for days in (0, 3, 40)}
    for days, entry in made.items():
        entry.fill(0, lambda: {"values": np.zeros(12_500)})
        os.utime((entry.location / "done/0.npz").path, (time.time() - days * 86_400,) * 2)
    return made


@pytest.mark.parametrize(
    ("flags", "left"),
    [
        ("--older-than 30d", [0, 3]),
        ("--older-than 12h", [0]),
        ("--keep 250kB", [0, 3]),
        ("--keep 0", []),
        ("--keep 1GB --older-than 1w", [0, 3]),
        ("--keep 0 --kind images", [0, 3, 40]),
    ],
)
def test_the_latest_entries_stay(cli, entries, flags, left):
    assert cli("cache", "clear", *flags.split()).status == 0
    assert [days for days, entry in entries.items() if entry.finished()] == left


def test_an_old_entry_that_a_run_has_used_is_recent(cli, entries):
    entries[40].use()
    cli("cache", "clear", "--older-than", "1d")
    assert [days for days, entry in entries.items() if entry.finished()] == [0, 40]


@pytest.mark.parametrize("flags", ["--older-than 30", "--older-than 1y", "--keep -1GB", "--keep x"])
def test_an_unclear_amount_clears_nothing(cli, entries, flags):
    status, _, told = cli("cache", "clear", *flags.split())
    assert status == 2
    assert "a number and a unit" in told
    assert all(entry.finished() for entry in entries.values())
