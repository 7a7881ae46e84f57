"""The tables of docs/learning.md on the dot patterns.

Run it with `python -m benchmarks.learning_dots FOLDER`, which keeps the store and the cache.
"""

import json
import sys
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import patchyard
from patchyard.pages.wording import bracketed, ends
from patchyard.storage import open_results
from patchyard.storage.files.listing import natural
from patchyard.storage.readers.builtin import fetch_builtin

COORDINATES = '[features.coordinates]\ntype = "precomputed"\npath = "coordinates.npy"\n'
SECTION = """
[learning.{}]
dataset = "dots"
rules = ["prototype", "exemplar", "delta", "svm"]
{}
[learning.{}.trials]
files = "builtin:dots"
stimulus_base = 0
truth = "category"
keep.subject = {}
"""


def write_study(folder):
    """The features of `people-dots`, on parts of its subjects."""
    files = fetch_builtin("dots")
    places = [pd.DataFrame(np.loadtxt(file)[:, 10:]).drop_duplicates() for file in files]
    np.save(folder / "coordinates.npy", np.concatenate(places))
    names = sorted(file.stem.removeprefix("dot_") for file in files)
    # The method was developed on the first half.
    untouched = [names[n] for n in np.random.default_rng(0).permutation(len(names))[152:]]
    by_number = pd.Series(sorted(names, key=natural))
    lowest = by_number.groupby(by_number.str[:5]).head
    cheap = 'features = ["blur", "coordinates"]'
    sections = {
        "table": (cheap, lowest(30)),
        "feedback-alone": (f"{cheap}\nbias = false\nown_answers = false", lowest(30)),
        "untouched": ('features = "blur-4"', untouched),
        "costly": ('features = ["blur-4", "gabor", "sparse"]', lowest(8)),
    }
    text = (resources.files("patchyard.studies") / "builtin/people-dots.toml").read_text()
    text = text.partition("[learning.dots]")[0] + COORDINATES
    for name, (keys, subjects) in sections.items():
        text += SECTION.format(name, keys, name, json.dumps(list(subjects)))
    (folder / "study.toml").write_text(text)
    return sections


def main(folder):
    folder.mkdir(exist_ok=True)
    sections = write_study(folder)
    patchyard("run", "study.toml", folder=folder)
    for name in sections:
        node = open_results(folder / "runs/study.zarr")[f"learning/{name}"].to_dataset().load()
        print(f"\n{name}, {node.sizes['subject']} subjects")
        for variable in "log_loss", "baseline_log_loss", "rote_log_loss":
            print(node[variable].to_pandas().round(3).to_string())
        best = node.isel(node["log_loss"].argmin(...))
        for baseline in "curve", "habit":
            gain = bracketed(*ends(best.sel(baseline=baseline), "gain"), form="+.3f")
            print(f"The best gains {gain} over {baseline}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
