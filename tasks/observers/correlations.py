"""How well each model accounts for the answers to one pair (section 4.2, and beyond it)."""

import numpy as np

from patchyard.methods.behaviour.agreement import mispredicted, model_consistency
from patchyard.methods.behaviour.bootstrap import Estimate, mean_rate, pairwise, stacked
from patchyard.methods.behaviour.correlation import independent, significance
from patchyard.methods.behaviour.means import cell_means, mean
from patchyard.methods.behaviour.stimuli import binned_responses, correlate
from patchyard.methods.behaviour.summary import agreement
from patchyard.methods.intervals import DIFFERENCE, FRACTION, pairs_among
from patchyard.methods.learners.normals import recovery
from patchyard.storage.cache import Array, Entry
from patchyard.storage.results.groups import Group
from patchyard.storage.results.variables import DONE, UNDEFINED
from patchyard.tasks.observers.pairing import label_counts
from patchyard.tasks.observers.sources import PairSources
from patchyard.tasks.trials.coded import CodedAnswers
from patchyard.tasks.trials.stored import with_interval

BINS = 8  # quantiles of |distance|


def write_correlations(sources: PairSources, group: Group) -> None:
    answers = sources.answers()
    models, responses = sources.predictors(), sources.responses(answers)
    r = correlate(models, responses, sources.resampling(answers))
    distances, means = (np.array([x.means() for x in each]) for each in (models, responses))
    n = independent(~np.isnan(distances[:, None] + means), sources.pair.groups)
    z, p = significance(r.value, n)
    difference, low, high, different = _differences(sources, r, (-2, 2))
    overall = agreement(r, sources.measures)
    lead, *lead_ends, _ = _differences(sources, overall, (-2, 2))
    lowest, highest = overall.interval(DIFFERENCE, len(models))
    found = {
        "agreement_low": lowest,
        "agreement_high": highest,
        **with_interval("agreement_difference", lead, lead_ends),
        "mean_distance": sources.pair.widen(distances),
        **with_interval("spearman", r.value, r.fisher_interval()),
        **_within_classes(sources, answers),
        **with_interval("spearman_difference", difference, (low, high)),
        "spearman_difference_p": different,
        "spearman_n": n,
        "spearman_z": z,
        "spearman_p": p,
        "spearman_status": np.where(np.isnan(r.value), UNDEFINED, DONE),
    }
    if sources.fits:
        found |= _binned(sources, answers) | _errors(sources, answers)
    sources.write(group, **{name: sources.by_model(values) for name, values in found.items()})


def write_recovery(
    sources: PairSources, features: int, space: Entry, generating: Entry, group: Group
) -> None:
    """Store how near each learner comes, from the answers alone, to the simulated hyperplane."""
    gram, scale = space.summary(0, "gram", "scale").values()
    true, learners = generating.summary(0, "normal")["normal"], sources.models[1]
    fits = sources.fits[features * learners : (features + 1) * learners]
    weights = np.array([mean(fitted.read("weight")["weight"][:, 1]) for fitted in fits])
    sources.write(group, recovery=recovery(weights, true, gram, scale))


def _within_classes(sources: PairSources, answers: CodedAnswers) -> dict[str, Array]:
    """A subject who favours one class has another level in each, so levels are fitted again."""
    sides = []
    for own in (sources.pair.classes == 0, sources.pair.classes == 1):
        inside = own[answers.stimulus]
        responses = sources.responses(answers, inside)
        r = correlate(sources.predictors(own), responses, sources.resampling(answers[inside]))
        sides.append([r.value, *r.fisher_interval()])
    value, *ends = np.stack(sides, axis=-1)
    return with_interval("class_spearman", value, ends)


def _differences(sources: PairSources, estimate: Estimate, bounds: tuple[float, float]) -> Array:
    """Each model less each other: (value, low, high or P; model, features, learner, ...)."""
    table = pairwise(estimate, bounds, pairs_among(len(estimate.value)))
    return table.reshape(*table.shape[:2], *sources.models, *table.shape[3:])


def _binned(sources: PairSources, answers: CodedAnswers) -> dict[str, Array]:
    cells = answers.subject, answers.stimulus
    values = answers.controlled(sources.measures, sources.control)
    tables = np.array([cell_means(cells, sources.shape, x) for x in values])
    found = [binned_responses(model, tables, BINS) for model in sources.distances()]
    centres, means, errors = (np.array(each) for each in zip(*found, strict=True))
    means[:, 0] = means[:, 0].clip(*FRACTION)  # the first measure of choices is the error
    return {"bin_distance": centres, "bin_mean": means, "bin_sem": errors}


def _errors(sources: PairSources, answers: CodedAnswers) -> dict[str, Array]:
    labels = answers.truth, answers.response
    taught = np.array([label_counts(answers, each, sources.shape) for each in labels])
    resampling, setting = sources.resampling(answers), answers.setting
    rates, model_right = [], []
    for fitted in sources.fits:
        predicted = fitted.read("prediction")["prediction"].swapaxes(0, 1)
        rates.append(mean_rate(*mispredicted(predicted, taught), resampling))
        said = predicted[:, answers.subject, answers.stimulus]
        model_right += list(np.where(said >= 0, said == answers.truth, np.nan).astype(np.float16))
    rate, right = stacked(rates), 1 - answers.error

    def by_subject(kept: Array) -> dict[str, Array]:
        trials = answers.subject[kept], setting[kept], sources.subjects
        each = (model_consistency(right[kept], own[kept], *trials) for own in model_right)
        return {"error_consistency": np.column_stack(list(each))}

    kappa = sources.over_stimuli(answers, lambda choices: [*map(by_subject, choices)])
    difference, low, high, _ = _differences(sources, rate[:, 1], DIFFERENCE)
    return {
        **with_interval("mean_error", rate.value, rate.interval(FRACTION)),
        **with_interval("error_difference", difference, (low, high)),
        "error_consistency": kappa["error_consistency"].T.reshape(len(rates), len(labels), -1),
        "error_consistency_stimulus_error": kappa["error_consistency_stimulus_error"].reshape(
            len(rates), -1
        ),
    }
