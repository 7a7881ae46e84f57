"""Full disks, failing storage and damaged caches."""

import random
import shutil
import subprocess

import pytest
from cluster.processes import require
from small_study import assert_same_results

from patchyard.storage import open_results
from patchyard.studies import InputError

pytestmark = pytest.mark.cluster


@pytest.fixture
def disk(tmp_path):
    require("mount", root=True)
    (folder := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_fails_an_overwrite_and_keeps_the_earlier_results(
    disk, driver, run, stack, study, undisturbed
):
    store, other = disk / "store.zarr", ["recognition.bars.splits=7", "seed=1"]
    earlier = run(study, store, cache=study.parent / "cache", overrides=other).load()
    process = driver("--cluster", stack.cluster, "--overwrite", store=store)
    process.until(lambda: any(disk.glob("cache/projection/*/done/*.npz")))
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(32 << 20))
    output = process.ends_with(1)
    assert "No space left" in output
    assert str(disk) in output.partition("No space left")[2]
    assert "Traceback" not in output
    assert_same_results(open_results(store), earlier)

    (disk / "filler").unlink()
    assert_same_results(run(study, store, overwrite=True), undisturbed)


@pytest.mark.thorough
def test_storage_that_fails_now_and_then_changes_nothing(s3, run, study, undisturbed):
    # obstore retries a 503 by itself, but not a 400, as S3 sends for a request that timed out.
    rng = random.Random(0)

    def fault(request):
        timed_out = 400 if request.method == "PUT" else None
        return rng.choices([None, 503, timed_out], [0.96, 0.03, 0.01])[0]

    with s3.failing(fault):
        run(study, "s3://lab/flaky/store.zarr")
        assert s3.failures > 10
    assert_same_results(open_results("s3://lab/flaky/store.zarr"), undisturbed)


@pytest.mark.parametrize("kept", [None, 0.5], ids=["deleted", "truncated"])
def test_a_damaged_cache_is_repaired(kept, run, study, undisturbed, tmp_path):
    """Every chunk is damaged, and the last markers, so that the repair reaches every entry."""
    cache = shutil.copytree(study.parent / "cache", tmp_path / "cache")
    chunks = list(cache.glob("*/*/*/c.*"))
    assert len({chunk.parents[2] for chunk in chunks}) >= 4
    for file in chunks:
        if kept:
            file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
        else:
            file.unlink()
    for marker in (*cache.glob("fits/*/done/0.npz"), *cache.glob("dictionary/*/done/0.npz")):
        marker.write_bytes(marker.read_bytes()[: int((kept or 0) * 200)])
    assert_same_results(run(study, tmp_path / "store.zarr"), undisturbed)


def test_a_missing_bucket_is_bad_input(run, study):
    with pytest.raises(InputError, match="no such bucket"):
        run(study, "s3://mistyped/store.zarr")
