"""From each trial's predictions to scores, learning curves and transfer, with their intervals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.special import softmax

from patchyard.analyses.learning.design import Cells, Course
from patchyard.methods.behaviour.bootstrap import Estimate
from patchyard.methods.behaviour.means import cell_means
from patchyard.methods.intervals import FRACTION, pairs_among
from patchyard.methods.labelled import (
    Variables,
    along,
    compared,
    estimates,
    resampled,
    resamples_of,
)
from patchyard.methods.learning.prediction import chance_of
from patchyard.methods.learning.scores import TrialMeans, subjects_needed
from patchyard.storage.cache import Array
from patchyard.tasks.trials.table import Trials


@dataclass(frozen=True)
class Scoring:
    course: Course
    cells: Cells
    trials: Trials
    resamples: int
    seed: int


@dataclass(frozen=True)
class _Scored:
    """The answered trials of one condition. Every model gets the same resamples of them."""

    scoring: Scoring
    condition: str

    @cached_property
    def rows(self) -> Array:
        inside = self.scoring.trials.inside(self.condition)
        return np.flatnonzero(inside & (self.scoring.course.answer >= 0))

    @cached_property
    def means(self) -> TrialMeans:
        scoring, trials = self.scoring, self.scoring.trials[self.rows]
        stimuli = trials.labels.true_class, scoring.cells.groups
        identity = scoring.seed, "bootstrap"
        return TrialMeans.of(
            trials.subject, trials.stimulus, *stimuli, scoring.resamples, *identity
        )

    def loss(self, found: xr.Dataset) -> Array:
        return _loss(self.scoring.course, found)[:, self.rows]

    @property
    def right(self) -> Array:
        course = self.scoring.course
        return np.where(course.answer == course.truth, 1.0, 0.0)[self.rows]

    def by_part(self, values: Array) -> list[tuple[str, str, Estimate]]:
        """The means of (row, trial) in the blocks of learning, and in the kinds of transfer."""
        cells, blocks = self.scoring.cells, len(self.scoring.cells.blocks)
        cell = np.where(cells.kind >= 0, blocks + cells.kind, cells.block)
        cell = np.where(self.scoring.course.truth >= 0, cell, -1)[self.rows]
        found = self.means.within(values, cell, blocks + len(cells.kinds))
        parts = [("learning", "block", found[:, :blocks])]
        if len(cells.kinds):
            parts.append(("transfer", "kind", found[:, blocks:]))
        return parts


def _loss(course: Course, found: xr.Dataset) -> Array:
    """(model, trial), and NaN where there is no answer."""
    loss: Array = -np.log(chance_of(found["predicted"].values, course.answer).astype(float))
    return loss


def _subject_means(course: Course, values: Array) -> Array:
    subjects, shape = (course.subject,), (len(course.subjects),)
    return np.array([cell_means(subjects, shape, each) for each in values])


def score_baselines(
    scoring: Scoring, baselines: xr.Dataset, rote: xr.Dataset, condition: str
) -> xr.Dataset:
    """And people's own accuracy. `rote` has the rules' predictions without features."""
    scored = _Scored(scoring, condition)
    loss = scored.means.overall(scored.loss(baselines))
    found = estimates("baseline", baseline_log_loss=loss.with_ends())
    found |= estimates("rule", rote_log_loss=scored.means.overall(scored.loss(rote)).with_ends())
    known = np.where(scoring.course.truth[scored.rows] >= 0, 0, -1)
    accuracy = scored.means.within(scored.right[None], known, 1)[0, 0]
    found |= estimates("", accuracy=accuracy.with_ends(FRACTION))
    for name, dim, each in scored.by_part(scored.right[None]):
        found |= estimates(dim, **{f"{name}_accuracy": each[0].with_ends(FRACTION)})
    return xr.Dataset(found, {"baseline": baselines["baseline"], "rule": rote["rule"]})


def score_rules(
    scoring: Scoring,
    rules: xr.Dataset,
    baselines: xr.Dataset,
    rote: xr.Dataset,
    models: int,
    condition: str,
) -> xr.Dataset:
    """Those of one representation. `models` is the number of rules × representations."""
    scored, cells = _Scored(scoring, condition), scoring.cells
    loss, floors = scored.loss(rules), scored.loss(baselines)
    pooled = rules["pooled"].values[..., scored.rows]

    def paired(gains: Array) -> Array:
        means = scored.means.overall(gains.reshape(-1, gains.shape[-1]))
        return means.with_ends(comparisons=models).reshape(3, *gains.shape[:-1])

    found = resampled("rule", log_loss=scored.means.overall(loss))
    found |= estimates("rule", rote_gain=paired(scored.loss(rote) - loss))
    found |= estimates("rule baseline", gain=paired(floors - loss[:, None]))
    found |= estimates("rule baseline", added=paired(floors - pooled))

    expected = chance_of(rules["predicted"].values, scoring.course.truth)[:, scored.rows]
    parts = (len(cells.blocks) + len(cells.kinds)) * (1 + len(scoring.trials.labels.conditions))
    for name, dim, each in scored.by_part(np.concatenate([expected, scored.right - expected])):
        misfit = each[len(loss) :].with_ends(comparisons=parts)
        found |= along(f"rule {dim}", **{f"{name}_predicted": each.value[: len(loss)]})
        found |= estimates(f"rule {dim}", **{f"{name}_misfit": misfit})
    return xr.Dataset(found, {name: rules[name] for name in ("rule", "baseline")})


def _models(found: xr.Dataset, name: str) -> Estimate:
    """With features and rules along one first axis."""
    return resamples_of(found, name).map(lambda x: x.reshape(-1, *x.shape[2:]))


def compare_rules(scored: xr.Dataset) -> xr.Dataset:
    shape, found = scored["log_loss"].shape[:2], Variables()
    dims = ["features", "rule", "other_features", "other_rule"]
    for name, (own, values) in compared("model", log_loss=_models(scored, "log_loss")).items():
        found[name] = dims[: 2 * len(own)], values.reshape(shape * len(own))
    return xr.Dataset(found, {dim: scored[dim.removeprefix("other_")].values for dim in dims})


def score_lengths(scoring: Scoring, rules: xr.Dataset, condition: str, length: int) -> xr.Dataset:
    """The log loss that an experiment would give if it ended after this many trials."""
    scored = _Scored(scoring, condition)
    early = np.where(scoring.cells.position[scored.rows] < length, 0, -1)
    loss = scored.means.within(scored.loss(rules), early, 1)[:, 0]
    return xr.Dataset(resampled("rule", early=loss), {"rule": rules["rule"]})


def plan_sizes(scored: xr.Dataset, subjects: int) -> xr.Dataset:
    """For each model, the learners that would put it behind the one that is best in the end."""
    dims = "features", "rule", "length"
    loss = _models(scored.transpose(*dims, ...), "early")
    lead = loss - loss[loss.value[:, -1].argmin()]
    needed = subjects_needed(lead, subjects, pairs_among(len(lead.value)))
    shape = [scored.sizes[dim] for dim in dims]
    found = {"subjects_needed": (dims, needed.reshape(shape))}
    return xr.Dataset(found, {dim: scored[dim] for dim in dims})


def rule_details(course: Course, rules: xr.Dataset) -> xr.Dataset:
    """What is stored of one representation for each trial and subject."""
    loss = _loss(course, rules)
    means = _subject_means(course, loss)
    answers = np.bincount(course.subject, course.answer >= 0)
    found = along("rule trial", p_response=np.exp(-loss).astype(np.float32))
    found |= along("rule subject", subject_log_loss=means)
    found |= along("rule subject", rule_posterior=softmax(-means * answers, axis=0))
    found["parameter_posterior"] = rules["posterior"]
    return rules[["predicted"]].assign(found)


def baseline_details(course: Course, baselines: xr.Dataset) -> xr.Dataset:
    loss, judged = _loss(course, baselines), (course.answer >= 0) & (course.truth >= 0)
    right = np.where(judged, course.answer == course.truth, np.nan)
    found = along("baseline trial", baseline_p_response=np.exp(-loss).astype(np.float32))
    found |= along("baseline subject", baseline_subject_log_loss=_subject_means(course, loss))
    found |= along("subject", subject_accuracy=_subject_means(course, right[None])[0])
    return baselines.drop_vars(["batch", "predicted"]).assign(found)


def with_answers(trials: Trials, course: Course) -> Trials:
    """Simulated trials, once they have been answered."""
    answered = replace(trials, response=course.options[trials.subject, course.answer])
    return answered.judged(trials.given)
