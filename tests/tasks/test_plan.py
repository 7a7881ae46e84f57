"""What plans cost, and those that are refused."""

import shutil

import numpy as np
import pytest
from small_study import write_study

from patchyard.storage import load_study
from patchyard.storage.files.locations import locate
from patchyard.studies import InputError
from patchyard.tasks.plan import make_plan
from patchyard.tasks.planning.planner import Planner

MANY = """
datasets.many.images = "many.npz"
features.pixels.type = "pixels"
recognition.many = { dataset = "many", shots = [5, 20], splits = 10 }
"""


def plan(study, *overrides):
    planner = Planner(load_study(study, overrides), locate(study.parent / "cache"))
    return make_plan(planner, locate(study.parent / "store.zarr"), overwrite=False)


def test_cost_grows_with_the_dataset_and_not_its_square(tmp_path):
    study, costs = write_study(tmp_path, MANY), []
    for count in (7_000, 70_000):
        images = np.tile(np.eye(8, dtype=np.uint8), (count, 1, 1))
        np.savez(tmp_path / "many.npz", images=images, labels=np.arange(count) % 10)
        costs.append(plan(study).cost())
    small, large = costs
    assert large.cache_bytes <= 10 * small.cache_bytes < 70_000**2 / 10
    assert large.seconds <= 10 * small.seconds
    assert large.memory[0] <= 1.3 * small.memory[0]


def test_a_sweep_shares_the_stages_that_it_can(tmp_path):
    study = write_study(tmp_path)
    units = plan(study, "features.sparse.sweep={atoms=[8, 12], pooling=[0, 1, 2]}").cost().units
    assert len(units["extract patches"]) == len(units["fit projection"]) == 1
    assert len(units["learn dictionaries"]) == 2
    assert len(units["encode images"]) == 6 + 1


def test_a_run_that_cannot_fit_a_worker_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"of memory, but a worker has 450\.0 MB"):
        plan(write_study(tmp_path)).refuse_if_too_large(450_000_000)


def test_a_run_that_cannot_fit_the_disk_is_refused(tmp_path):
    images = 1 + shutil.disk_usage(tmp_path).free // (4 * 4096**2)
    study = write_study(tmp_path, 'datasets.bars.images = "bars.npz"', per_class=images)
    with pytest.raises(InputError, match="on the disk of"):
        plan(study, "datasets.bars.size=4096").refuse_if_too_large(None)
