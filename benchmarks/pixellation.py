"""Does pixellation explain Shan & Cottrell's Table 5? `python -m benchmarks.pixellation FOLDER`."""

import sys
from pathlib import Path

import numpy as np

from patchyard.flows import run_study
from patchyard.storage import open_results
from patchyard.storage.readers.images import open_collection
from patchyard.studies import Study
from patchyard.studies.datasets import Dataset


def main(folder):
    yale = open_collection(Dataset(images="builtin:yale-64"))
    images = np.stack(list(yale.batch(0, len(yale)).read()))
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "dropped.npz", images=images[:, ::2, ::2], labels=yale.labels)
    datasets = {
        "resized": {"images": "builtin:yale-64", "size": 32},
        "every-second-pixel": {"images": str(folder / "dropped.npz")},
        "small-file": {"images": "builtin:yale-32"},
        "small-file-blurred": {"images": "builtin:yale-32", "blur": 0.7},
    }
    recognition = {
        name: {"dataset": name, "classifiers": ["softmax"], "shots": [2, 5, 8]} for name in datasets
    }
    study = Study(
        datasets=datasets, features={"sparse": {"type": "sparse"}}, recognition=recognition
    )
    results = open_results(run_study(study, folder / "pixellation.zarr"))
    for name in datasets:
        errors = 100 * results[f"recognition/{name}"]["error"].mean("split").values.ravel()
        print(f"| {name} | {' | '.join(f'{error:.1f}' for error in errors)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
