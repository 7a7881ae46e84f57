"""Three datasets of choices, with a seeded half of each class's stimuli set aside.

    python -m benchmarks.set_aside FOLDER COUNTS IMAGES

writes FOLDER/study.toml, and its tables with one more column, `half`. COUNTS and IMAGES are
CIFAR-10H: a row of counts for each `file`, and images in a folder for each class. The study reports
each half as a condition. To try a change of method, keep `half = "development"` alone.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from patchyard.methods.seeding import generator
from patchyard.storage.readers.builtin import fetch_builtin

STUDY = """
[datasets]
mnist.images = "builtin:mnist-test"
silhouettes.images = "builtin:silhouettes"
photos.images = IMAGES

[features]
pixels = { type = "pixels" }
few-shot = { type = "sparse", scenes = "builtin:olshausen", preset = "few-shot" }
both = { type = "combined", of = ["few-shot", "pixels"] }
dino = { type = "network", model = "facebook/dinov2-small" }
dino-112 = { type = "network", model = "facebook/dinov2-small", input_size = 112 }

[choices.digits]
dataset = "mnist"
features = ["few-shot", "pixels", "both"]
control = ["difficulty", "sat"]
by = "half"
candidates = 0
trials = { files = "digits.csv", stimulus = "mnist_index", stimulus_base = 1, rt = "resp_rt" }

[choices.silhouettes]
dataset = "silhouettes"
features = ["pixels", "dino"]
by = "half"
trials = { files = "silhouettes.csv", subject = "subj", response = "object_response" }

[choices.photos]
dataset = "photos"
features = ["pixels", "dino-112"]
by = "half"
counts = { files = "photos.csv", stimulus = "file" }
"""


def halved(name, table, stimuli, classes):
    """The table with each row's half, which depends on its stimulus alone."""
    aside = set()
    for kind, own in stimuli.groupby(classes):
        order = generator(0, "set aside", name, str(kind)).permutation(sorted(set(own)))
        aside |= set(order[: len(order) // 2])
    return table.assign(half=stimuli.isin(aside).map({True: "aside", False: "development"}))


def main(folder, counts, images):
    digits, shapes = (
        pd.concat(map(pd.read_csv, fetch_builtin(name, ".csv")), ignore_index=True)
        for name in ("builtin:rtnet", "builtin:silhouettes")
    )
    shapes["stimulus"], photos = shapes["imagename"].str.split("_").str[-1], pd.read_csv(counts)
    tables = {
        "digits": (digits, digits["mnist_index"], digits["stim"]),
        "silhouettes": (shapes, shapes["stimulus"], shapes["category"]),
        "photos": (photos, photos["file"], photos["file"].str.split("/").str[0]),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        halved(name, *columns).to_csv(Path(folder, f"{name}.csv"), index=False)
    study = STUDY.replace("IMAGES", json.dumps(str(Path(images).resolve())))
    Path(folder, "study.toml").write_text(study)


if __name__ == "__main__":
    main(*sys.argv[1:])
