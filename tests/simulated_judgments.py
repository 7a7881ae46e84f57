"""Simulated people who rate and compare new images in each run, and how often intervals are right.

Images have four hidden traits. Each subject weighs them in their own way, and has their own level,
spread and noise. `signal` features and their `twin` are noisy mixtures of the traits. `noise`
features and the baseline know nothing of them.
"""

from itertools import combinations

import numpy as np

from patchyard.methods import ratings
from patchyard.methods.behaviour.bootstrap import Resampling, stacked
from patchyard.methods.similarity import judgments, readouts, scores
from patchyard.methods.standings import ACCURACY, CORRELATION, standings

TRAITS, WIDTH, RESAMPLES = 4, 20, 200


def world(rng, images, subjects, blur=0.5):
    traits = rng.normal(size=(images, TRAITS))
    mixture = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, TRAITS)))[0].T
    features = {
        "noise": rng.normal(size=(images, WIDTH)),
        "signal": traits @ mixture + blur * rng.normal(size=(images, WIDTH)),
        "twin": traits @ mixture + blur * rng.normal(size=(images, WIDTH)),
        "baseline": rng.normal(size=(images, 3)),
    }
    return traits, features, rng.lognormal(0, 0.4, (subjects, TRAITS))


def on_own_scales(values, subject, rng):
    level, spread, noise = rng.normal(size=(3, subject.max() + 1))[:, subject]
    return (
        4
        + level
        + np.exp(0.3 * spread) * (values + np.exp(0.3 * noise) * rng.normal(size=len(values)))
    )


def rated(rng, images=60, subjects=6, share=1.0, blur=0.5):
    traits, features, tastes = world(rng, images, subjects, blur)
    subject, stimulus = np.nonzero(rng.random((subjects, images)) < share)
    rating = on_own_scales((tastes @ traits.T)[subject, stimulus] / 2, subject, rng)
    own = ratings.Rated(0 * subject, subject, stimulus, rating, np.array([1, subjects, images]))
    groups = np.arange(images)
    folds = ratings.deal(groups, 10, rng)
    design = Resampling(subjects, 0 * groups, RESAMPLES, (int(rng.integers(1 << 30)),), groups)
    means, found = [own.means(folds != fold) for fold in range(10)], {}
    for name, x in features.items():
        centred = np.empty((1, images))
        for fold, training in enumerate(means):
            centred[:, folds == fold] = ratings.held_out(x, training, groups, folds == fold)[1]
        found[name] = stacked([ratings.correlate(own, [0], centred, design)])
    return summary(found, CORRELATION, ratings.noise_ceiling(own, 0, design))


def judged(rng, kind, images, subjects, each, pool=None):
    """The features, and the judgments of subjects who each see some items of a pool."""
    traits, features, tastes = world(rng, images, subjects)
    items = rng.permuted([*combinations(range(images), 2 if kind == "pairs" else 3)], axis=1)
    items = rng.permutation(items)[:pool]
    shown = np.vstack([rng.permutation(items)[:each] for _ in range(subjects)])
    subject = np.arange(subjects).repeat(len(shown) // subjects)

    def alike(a, b):
        return -np.linalg.norm(
            (traits[shown[:, a]] - traits[shown[:, b]]) * tastes[subject], axis=1
        )

    if kind == "pairs":
        return features, subject, shown, on_own_scales(alike(0, 1), subject, rng)
    orders = np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0]])[: 2 if kind == "reference" else 3]
    care = rng.lognormal(0, 0.4, subjects)[subject]
    evidence = [care * alike(*order[:2]) + rng.gumbel(size=len(shown)) for order in orders]
    answered = np.take_along_axis(shown, orders[np.argmax(evidence, axis=0)], axis=1)
    return features, subject, answered, np.ones(len(shown))


def compared(rng, kind="pairs", images=30, subjects=6, each=None, pool=None):
    features, *answers = judged(rng, kind, images, subjects, each, pool)
    own, units = judgments.Judgments.of(kind, *answers), np.arange(images)
    dealt = judgments.deal(units, own.members.shape[1], 5 if kind == "pairs" else 3, rng)
    tested = judgments.testing_folds(own.members, dealt)
    distances = {name: readouts.feature_distances([x], own.pairs) for name, x in features.items()}
    predicted = {name: np.empty((2, *own.options.shape)) for name in features}
    for number in np.unique(tested):
        fold = readouts.Fold(own, (dealt != number).all(axis=0), np.flatnonzero(tested == number))
        embedding = readouts.embed(own, fold.among, rng)
        for name, x in features.items():
            predicted[name][0, fold.tested] = fold.fitted(distances[name], x, embedding, units)
            if name != "baseline":
                predicted[name][1, fold.tested] = fold.raw(distances[name])
    predicted["baseline"] = [predicted["baseline"][0]]
    design = Resampling(subjects, 0 * units, RESAMPLES, (int(rng.integers(1 << 30)),), units)
    scoring = scores.Scoring(own, design)
    if kind == "pairs":
        found = {
            name: stacked([scoring.correlation(x[:, 0], ranks=False) for x in each])
            for name, each in predicted.items()
        }
        return summary(
            found, CORRELATION, scores.correlation_ceiling(scoring.reliability(ranks=False))
        )
    predicted["baseline"].append(np.zeros(own.options.shape))
    found = {name: stacked([*map(scoring.accuracy, each)]) for name, each in predicted.items()}
    ceiling = scoring.choice_ceilings(scoring.agreement().with_ends())[0]
    return summary(found, ACCURACY, ceiling, 1 / own.options.shape[1])


def summary(found, score, ceiling, chance=0.0):
    noise, signal = (
        {
            key: x
            for key, (_, x) in standings(
                "s", score, "model", found[name], found["baseline"]
            ).items()
        }
        for name in ("noise", "signal")
    )
    low, high = (found["signal"][0] - found["twin"][0]).interval()
    return {
        "parts": low > 0 or high < 0,
        "wins": (noise["s_gain_low"] > 0).any(),
        "noise": np.array([noise["s"], noise["s_low"], noise["s_high"]]) - chance,
        "signal": np.array([signal["s"], signal["s_low"], signal["s_high"]]),
        "ceiling": ceiling[:, None],
    }


def rates(simulate, runs, **design):
    """The truth is chance for noise, and otherwise the mean over runs. The worst readout counts."""
    found = [simulate(np.random.default_rng([25, run]), **design) for run in range(runs)]
    shares = {"noise beats the baseline": np.mean([each["wins"] for each in found])}
    shares["equals are told apart"] = np.mean([each["parts"] for each in found])
    for name in ("noise", "signal", "ceiling"):
        value, low, high = np.array([each[name] for each in found]).swapaxes(0, 1)
        truth = 0 if name == "noise" else value.mean(axis=0)
        shares[f"covers {name}"] = ((low <= truth) & (truth <= high)).mean(axis=0).min()
        if name == "signal":
            shares["width over the least"] = np.mean((high - low).mean(0) / (3.92 * value.std(0)))
    return shares
