"""Pixels, the paper's features, `few-shot` and two pretrained networks, on four datasets.

python -m benchmarks.representations CIFAR FOLDER

CIFAR is a zip of CIFAR-10's test images, named class/0000.jpg and so on. FOLDER takes the study,
its store and its cache. It runs on one core, and resumes.
"""

import argparse
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.development import read
from benchmarks.rows import timed
from patchyard.methods import UniversalFeatures
from patchyard.methods.representations.network import Network
from patchyard.methods.representations.pixels import Pixels
from tests.serial import run_serially

IMAGES, TIMED = 300, 16
NETWORKS = {"resnet-50": "microsoft/resnet-50", "dinov2": "facebook/dinov2-small"}
STUDY = f"""
[datasets]
yale.images = "builtin:yale-64"
orl.images = "builtin:orl-64"
mnist.images = "mnist.npz"
cifar.images = "cifar.npz"

[features]
pixels = {{ type = "pixels", colour = true }}
paper = {{ type = "sparse", resolution = 32 }}
paper-18 = {{ type = "sparse", resolution = 18 }}
few-shot = {{ type = "sparse", preset = "few-shot", augment = false }}
pixels-augmented = {{ type = "pixels", colour = true, augment = true }}
few-shot-augmented = {{ type = "sparse", preset = "few-shot" }}
resnet-50 = {{ type = "network", model = "{NETWORKS["resnet-50"]}" }}
dinov2 = {{ type = "network", model = "{NETWORKS["dinov2"]}" }}
"""
ANALYSIS = """
[recognition.{0}]
dataset = "{0}"
features = [
    "pixels", "{1}", "few-shot", "resnet-50", "dinov2", "pixels-augmented", "few-shot-augmented"
]
classifiers = ["ridge-cv"]
shots = [2, 5]
splits = {2}
"""
DESIGNS = [
    ("yale", "paper", '"published"'),
    ("orl", "paper", '"published"'),
    ("mnist", "paper-18", 30),
    ("cifar", "paper", 30),
]


def write_study(cifar, folder):
    folder.mkdir(parents=True, exist_ok=True)
    digits, labels = read("builtin:mnist-test", IMAGES)
    np.savez(folder / "mnist.npz", images=digits, labels=labels)
    with zipfile.ZipFile(cifar) as archive:
        files = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
        files = sorted(files, key=lambda file: file.name)[:IMAGES]
        photos = np.array([Image.open(archive.open(str(file))) for file in files])
    np.savez(folder / "cifar.npz", images=photos, labels=[file.parent.name for file in files])
    study = folder / "representations.toml"
    study.write_text(STUDY + "".join(ANALYSIS.format(*design) for design in DESIGNS))
    return study


def costs(results, photos):
    """Each representation's width, and its processor time for one view of one photograph."""
    encoders = {"pixels": (Pixels(colour=True).encode, photos)}
    for name in ("paper", "few-shot"):
        sparse = UniversalFeatures.from_node(results[f"features/{name}"])
        encoders[name] = sparse.transform, photos.mean(axis=3)
    encoders |= {name: (Network(model=model).encode, photos) for name, model in NETWORKS.items()}
    for name, (encode, images) in encoders.items():
        encode(images[:1])
        seconds, features = timed(encode, images)
        yield name, features.shape[1], seconds / len(images)


def main(cifar, folder):
    results = run_serially(write_study(cifar, folder), folder / "representations.zarr")
    for name, *_ in DESIGNS:
        node = results[f"recognition/{name}"].to_dataset().sel(metric="error").squeeze(drop=True)
        figures = node[["mean_error", "mean_error_low", "mean_error_high"]].to_dataframe()
        print(name, (100 * figures.filter(like="error")).round(1), sep="\n")
    for name, width, seconds in costs(results, np.load(folder / "cifar.npz")["images"][:TIMED]):
        print(f"{name}: {width:,} features, {1000 * seconds:.3g} ms an image")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cifar", type=Path)
    parser.add_argument("folder", type=Path)
    with threadpool_limits(1):
        main(**vars(parser.parse_args()))
