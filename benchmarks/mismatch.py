"""Whether the mismatch score tracks the loss in accuracy on damaged images, and blurring helps.

python -m benchmarks.mismatch
"""

import io
from functools import partial

import numpy as np
from PIL import Image
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.development import Task, read
from patchyard.methods.coding.dictionary import learn_dictionary, prepare_scene
from patchyard.methods.coding.encoder import SparseEncoder
from patchyard.methods.coding.mismatch import mismatch_score
from patchyard.methods.images import blur, resize
from patchyard.methods.recognition.classifiers import inner_products
from patchyard.methods.representations.sparse import Sparse
from patchyard.methods.seeding import generator

BLUR = 0.7
DATASETS = {  # the images that are read, their side once resized, and the shots
    "yale-64": (165, 32, 3),
    "orl-64": (200, 32, 2),
    "mnist-train": (400, 18, 10),
}


def _nearest(image, side):
    return np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.NEAREST))


def _clean(image, side, rng):
    return resize(image, (side, side))


def _aliased(image, side, rng):
    return _nearest(image, side)


def _blocks(image, side, rng):
    return _nearest(resize(image, (side // 2, side // 2)), side)


def _noise(deviation, image, side, rng):
    return (resize(image, (side, side)) + rng.normal(0, deviation, (side, side))).clip(0, 255)


def _jpeg(quality, image, side, rng):
    file = io.BytesIO()
    Image.fromarray(resize(image, (side, side)).astype("u1")).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


DAMAGE = {
    "none": _clean,
    "shrunk without antialiasing": _aliased,
    "2×2 blocks": _blocks,
    "noise of 8 grey levels": partial(_noise, 8),
    "noise of 24 grey levels": partial(_noise, 24),
    "JPEG quality 50": partial(_jpeg, 50),
    "JPEG quality 10": partial(_jpeg, 10),
}


def measure(dataset, dictionary):
    """For each damage: the score and softmax's error, then both after blurring."""
    count, side, shots = DATASETS[dataset]
    images, classes = read(f"builtin:{dataset}", count)
    encoder = SparseEncoder(Sparse(), dictionary)
    for name, damage in DAMAGE.items():
        rng, row = generator(0, dataset, name), []
        damaged = [damage(image, side, rng).astype(np.float32) for image in images]
        for deviation in 0, BLUR:
            seen = np.stack([blur(image, deviation) for image in damaged])
            features = encoder.encode(seen)[0][:, 0]
            error = Task(seen, classes, shots).error(inner_products(features, features), "softmax")
            row += [mismatch_score(seen[::2], encoder.settings, dictionary), 100 * error]
        yield row


def report(dictionary):
    table = np.array([list(measure(dataset, dictionary)) for dataset in DATASETS])
    print("Damage", *(f"{name}: score | error | blurred" for name in DATASETS), sep=" | ")
    for name, rows in zip(DAMAGE, table.swapaxes(0, 1), strict=True):
        print(name, *("{0:.2f} | {1:.1f} | {3:.1f}".format(*row) for row in rows), sep=" | ")
    for name, rows in zip(DATASETS, table, strict=True):
        print(f"{name}: Spearman's r of score and error {stats.spearmanr(rows[:, :2])[0]:.2f}")
    print(f"Highest score after blurring: {table[..., 2].max():.2f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        scenes = [prepare_scene(scene) for scene in read("builtin:olshausen")[0]]
        report(learn_dictionary(scenes, Sparse(), seed=0))
