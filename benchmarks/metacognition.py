"""Meta-d′ against metadpy, which is GPL and so only a peer: `pip install metadpy arviz`.

`python -m benchmarks.metacognition FILE` takes trials with the Confidence Database's columns.
"""

import sys

import numpy as np
import pandas as pd
from metadpy.mle import metad
from metadpy.utils import trials2counts

from benchmarks.rows import timed
from patchyard.methods import meta_d_prime

TOLERANCE = 0.02


def _ours(subjects, scale):
    columns = ["Stimulus", "Response", "Confidence"]
    return np.array([meta_d_prime(*own[columns].to_numpy().T, scale=scale) for own in subjects])


def _theirs(subjects, scale):
    """From counts: given a table of trials, metadpy 0.1.2 pads them twice."""
    found = []
    for own in subjects:
        coded = own.assign(
            Stimuli=1 * (own["Stimulus"] == own["Stimulus"].max()),
            Accuracy=1 * (own["Stimulus"] == own["Response"]),
        )
        first, second = trials2counts(data=coded, nRatings=len(scale))
        fit = metad(nR_S1=first, nR_S2=second, nRatings=len(scale), verbose=0)
        found.append([fit["meta_d"].item(), fit["m_ratio"].item()])
    return np.array(found)


def main(file):
    trials = pd.read_csv(file).dropna(subset=["Response", "Confidence"])
    subjects = [own for _, own in trials.groupby("Subj_idx")]
    scale = np.unique(trials["Confidence"])
    _theirs(subjects[:1], scale)  # compiles
    (fast, ours), (slow, theirs) = timed(_ours, subjects, scale), timed(_theirs, subjects, scale)
    gap, (meta_d, ratio) = np.abs(ours - theirs)[:, 0].max(), ours.mean(axis=0)
    print(f"{len(subjects)} subjects: mean meta-d′ {meta_d:.3f}, mean M-ratio {ratio:.3f}")
    print(f"largest difference from metadpy {gap:.4f}; {slow / fast:.0f} times as fast")
    return int(not gap <= TOLERANCE)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
