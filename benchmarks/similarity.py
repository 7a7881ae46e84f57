"""Resampling matrices against rsatoolbox, and a whole run on as many triplets as THINGS has."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import rsatoolbox
from scipy.spatial.distance import pdist

from benchmarks.commands import patchyard
from benchmarks.rows import Row, timed
from patchyard.methods.behaviour.bootstrap import Resampling
from patchyard.methods.similarity.judgments import Judgments
from patchyard.methods.similarity.readouts import feature_distances
from patchyard.methods.similarity.scores import Scoring
from patchyard.storage import open_results

STUDY = """
datasets.things.images = "images.npy"
features.given = { type = "precomputed", path = "features.npy" }
similarity.simulated = { dataset = "things", triplets.files = "triplets.csv" }
"""


def resampling():
    """Both give raw's r and a ceiling, with 1,000 resamples of subjects and images."""
    rng, pairs = np.random.default_rng(0), np.transpose(np.triu_indices(92, 1))
    features = rng.normal(size=(92, 20))
    matrices = pdist(features) + rng.normal(size=(16, len(pairs)))
    subject, shown = np.arange(16).repeat(len(pairs)), np.tile(pairs, (16, 1))

    def ours(resamples):
        own = Judgments.of("pairs", subject, shown, -matrices.ravel())
        scoring = Scoring(own, Resampling(16, np.zeros(92, int), resamples, (0,)))
        r = scoring.correlation(-feature_distances([features], own.pairs)[:, 0], ranks=False)
        return r.with_fisher_ends(), scoring.reliability(ranks=False), scoring.ceiling_bounds()

    ours(4)  # compiles
    seconds, ((r, *_), *_) = timed(ours, 1000)
    centred = features - features.mean(axis=0)
    model = rsatoolbox.model.ModelFixed("raw", np.sqrt(pdist(centred, "cosine")))
    given = model, rsatoolbox.rdm.RDMs(matrices)
    theirs, _ = timed(rsatoolbox.inference.eval_bootstrap, *given, method="corr", N=1000)
    reference = rsatoolbox.inference.eval_fixed(*given, method="corr").get_means()[0]
    detail = f"{seconds:.2f} s against {theirs:.0f} s; r differs by {abs(r - reference):.0e}"
    return Row(
        "1,000 resamples of 16 matrices of 92×92", "rsatoolbox", theirs / seconds, 20, detail
    )


def _write(folder, images, triplets):
    """Simulated people, 300 triplets each, who go by 12 traits that 384 features mix with noise."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(images, 12))
    features = traits @ rng.normal(size=(12, 384)) + 8 * rng.normal(size=(images, 384))
    np.save(folder / "features.npy", features.astype(np.float32))
    np.save(folder / "images.npy", rng.integers(0, 256, (images, 16, 16), np.uint8))
    shown = rng.integers(0, images, (triplets, 3))
    orders = np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0]])
    alike = [
        -np.linalg.norm(traits[shown[:, a]] - traits[shown[:, b]], axis=1) for a, b, _ in orders
    ]
    chosen = np.argmax(2 * np.array(alike) + rng.gumbel(size=(3, triplets)), axis=0)
    table = pd.DataFrame(
        np.take_along_axis(shown, orders[chosen], 1), columns=["first", "second", "odd"]
    )
    table.assign(subject=np.arange(triplets) // 300).to_csv(folder / "triplets.csv", index=False)
    (folder / "study.toml").write_text(STUDY)


def whole_run(images, triplets):
    with tempfile.TemporaryDirectory() as name:
        _write(folder := Path(name), images, triplets)
        usage = patchyard("run", "study.toml", "--workers", 2, folder=folder)
        raw, fitted = open_results(folder / "runs/study.zarr")["similarity/simulated/accuracy"][0]
        detail = (
            f"{usage.seconds:.0f} s, or {usage.processor:.0f} s of processor time; driver "
            f"{usage.peaks['driver'] / 1e6:,.0f} MB; accuracy {raw:.3f} raw and {fitted:.3f} fitted"
        )
    work, worker = f"{triplets:,} simulated triplets of {images:,} images", usage.peaks["other"]
    yield Row(f"Time, {work}", "ten minutes", usage.seconds / 600, 1, detail, at_most=True)
    yield Row(f"Memory, {work}", "2 GB", worker / 2e9, 1, f"{worker / 1e6:,.0f} MB", at_most=True)


def rows():
    yield resampling()
    yield from whole_run(185, 150_000)
    yield from whole_run(1854, 1_500_000)
