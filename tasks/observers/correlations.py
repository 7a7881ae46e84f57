"""How well each model accounts for the answers to one pair (section 4.2, and beyond it)."""

import numpy as np

from patchyard.methods.behaviour.agreement import error_consistency
from patchyard.methods.behaviour.bootstrap import Estimate, correlate, mean_rate
from patchyard.methods.behaviour.correlation import significance
from patchyard.methods.behaviour.means import cell_means, levels, mean, ratio, standard_error
from patchyard.storage.cache import Array, Entry
from patchyard.storage.results.groups import Group
from patchyard.storage.schema.variables import DONE, UNDEFINED
from patchyard.tasks.answers.coded import CodedAnswers
from patchyard.tasks.answers.stored import with_interval
from patchyard.tasks.observers.pairing import controlled, label_counts, scores, tables
from patchyard.tasks.observers.sources import Sources
from patchyard.tasks.observers.spaces import padded

BINS = 8  # quantiles of |distance|


def write_correlations(sources: Sources, group: Group) -> None:
    answers, distances = sources.answers(), sources.distances()
    responses = tables(
        answers, controlled(answers, sources.measures, sources.control), sources.shape
    )
    estimate, n = correlate(distances, responses, *sources.drawing())
    r, within = estimate[:, :, 0], estimate[:, :, 1:]
    z, p = significance(r.value, n[..., 0])
    difference, low, high, different = _differences(sources, r)
    found = {
        "mean_distance": sources.pair.widen(mean(distances, axis=1)),
        **with_interval("spearman", r.value, r.fisher_interval()),
        **with_interval("class_spearman", within.value, within.fisher_interval()),
        **with_interval("spearman_difference", difference, (low, high)),
        "spearman_difference_p": different,
        "spearman_n": n[..., 0],
        "spearman_z": z,
        "spearman_p": p,
    }
    if sources.fits:
        found |= _binned(distances, responses) | _errors(sources, answers)
    found["spearman_status"] = np.where(np.isnan(r.value), UNDEFINED, DONE)
    sources.write(group, **{name: sources.by_model(values) for name, values in found.items()})


def write_recovery(
    sources: Sources, features: int, space: Entry, generating: Entry, group: Group
) -> None:
    """Store how near each learner comes, from the answers alone, to the simulated hyperplane."""
    gram, scale = space.summary(0, "gram", "scale").values()
    true, learners = generating.summary(0, "normal")["normal"], sources.models[1]
    fits = sources.fits[features * learners : (features + 1) * learners]
    weights = np.array([mean(fitted.read("weight")["weight"][:, 1]) for fitted in fits])
    normals = weights / np.where(scale > 0, scale, np.inf)
    lengths = np.sqrt(np.abs(np.sum(normals @ gram * normals, axis=-1)))
    sources.write(group, recovery=ratio(normals @ gram @ true, lengths))


def _differences(sources: Sources, estimate: Estimate) -> Array:
    """Each model less each other: (value, low, high or P; model, features, learner, ...)."""
    rows = (estimate[model] - estimate for model in range(len(estimate.value)))
    table = np.stack([[row.value, *row.interval(), row.p] for row in rows], axis=1)
    return table.reshape(*table.shape[:2], *sources.models, *table.shape[3:])


def _binned(distances: Array, responses: Array) -> dict[str, Array]:
    subjects = np.indices(distances.shape[1:])[0].ravel()
    shape, centres, means = (distances.shape[1], BINS), [], []
    for model in distances:
        level, centre = levels(model.ravel(), BINS)
        centres.append(padded(centre, BINS))
        means.append([cell_means((subjects, level), shape, each.ravel()) for each in responses])
    return {
        "bin_distance": np.array(centres),
        "bin_mean": mean(np.array(means), axis=2),
        "bin_sem": standard_error(np.array(means), axis=2),
    }


def _errors(sources: Sources, answers: CodedAnswers) -> dict[str, Array]:
    taught = np.array(
        [label_counts(answers, x, sources.shape) for x in (answers.truth, answers.response)]
    )
    right, shown = scores(answers, sources.shape)
    true_class = np.where(shown > 0, taught[0].argmax(axis=-1), -1)
    rates, kappa = [], []
    for fitted in sources.fits:
        predicted = fitted.read("prediction")["prediction"].swapaxes(0, 1)
        known: Array = predicted >= 0
        wrong = known * np.where(predicted == 1, taught[..., 0], taught[..., 1])
        rates.append(mean_rate(wrong, known * taught.sum(axis=-1), *sources.drawing()))
        kappa.append(
            error_consistency(right, shown, np.where(known, predicted == true_class, np.nan))
        )
    rate = Estimate(np.array([r.value for r in rates]), np.array([r.resampled for r in rates]))
    difference, low, high, _ = _differences(sources, rate[:, 1])
    return {
        **with_interval("mean_error", rate.value, [end.clip(0, 1) for end in rate.interval()]),
        **with_interval("error_difference", difference, (low, high)),
        "error_consistency": np.array(kappa),
    }
