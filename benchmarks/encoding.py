"""Whole encoding, from cached images to features in Zarr, against inference alone."""

import tempfile

import numpy as np
from scipy.special import ndtri

from benchmarks.rows import Row, timed
from benchmarks.units import finish, planned
from patchyard.methods import infer_codes
from patchyard.methods.coding.activation import LIMIT, magnitude_cdf
from patchyard.methods.coding.patches import extract_patches
from patchyard.methods.images import whiten
from patchyard.tasks.features.dictionaries import load_dictionary
from patchyard.tasks.features.encoding import keep_features
from patchyard.tasks.features.plan import plan_encoding

DATASETS = {
    "ORL": ({"images": "builtin:orl-64", "size": 32}, 400),
    "MNIST": ({"images": "builtin:mnist-test", "size": 18}, 2000),
}


def _row(name, dataset, count, folder):
    def plan(planner):
        encoding = plan_encoding(planner, "images", "sparse")
        return encoding.stage.needs[1:], keep_features(planner, encoding, np.arange(count))

    study = {"datasets": {"images": dataset}, "features": {"sparse": {"type": "sparse"}}}
    (images, learned), features = planned(study, folder, plan)
    finish([images, learned])
    dictionary = load_dictionary(learned.entry)
    patches = [extract_patches(whiten(each), 8) for each in images.arrays[0].read(slice(count))]
    x = np.concatenate(patches) @ dictionary.projection

    alone, whole = [], []
    for _ in range(3):
        seconds, codes = timed(infer_codes, x, dictionary.basis)
        alone.append(seconds)
        features.stage.entry.location.delete()
        whole.append(sum(finish([features.stage])[features.stage]))

    stored = features.array.read(slice(8)).reshape(-1, codes.shape[1])
    cdf = magnitude_cdf(np.abs(codes[: len(stored)]), dictionary.theta, dictionary.tau)
    if (gap := np.abs(stored - ndtri(cdf).clip(-LIMIT, LIMIT)).mean()) > 0.01:
        raise AssertionError(f"the stored features are {gap} from the activation of the codes")
    detail = f"{len(x) / min(whole):,.0f} against {len(x) / min(alone):,.0f} patches/s"
    return Row(f"Whole encoding, {name}", "inference alone", min(alone) / min(whole), 0.65, detail)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for name, (dataset, count) in DATASETS.items():
            yield _row(name, dataset, count, folder)
