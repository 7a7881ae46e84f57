"""What the answers to one pair show without any model (sections 2 and 4.1)."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from patchyard.methods.behaviour.agreement import disagreement, mutual_error_consistency
from patchyard.methods.behaviour.detection import Detection, detect
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.means import binned, cell_means, tally
from patchyard.methods.behaviour.metacognition import fit_meta_d, rating_steps, roc_areas
from patchyard.methods.behaviour.stimuli import ceiling, correlate, reliability, split_half
from patchyard.methods.behaviour.summary import summarise
from patchyard.storage.cache import Array
from patchyard.storage.results.groups import Group
from patchyard.storage.schema.observers import AVERAGED, OVERALL
from patchyard.storage.schema.variables import DONE, EXCLUDED, UNDEFINED
from patchyard.tasks.answers.coded import CodedAnswers
from patchyard.tasks.answers.stored import with_interval
from patchyard.tasks.observers.pairing import label_counts, scores
from patchyard.tasks.observers.sources import PairSources

LEVELS = 10  # of confidence; more distinct values are put into quantiles


def write_behaviour(sources: PairSources, group: Group) -> None:
    answers = sources.answers()
    responses = sources.responses(answers)
    halves = split_half(responses, sources.resampling)
    highest, *ends = ceiling(halves)
    trials = np.bincount(answers.subject, minlength=sources.subjects)
    if "error" in sources.measures:
        _write_choices(sources, answers, responses, group)
        sources.write(group, **_metacognition(sources, answers, slice(None)))
    sources.write(
        group,
        n_trials=trials,
        subject_mean=_subject_means(sources, answers),
        stimulus_mean=sources.pair.widen(np.array([each.means() for each in responses])),
        reliability=reliability(halves.value),
        **with_interval("ceiling", highest, ends),
        subject_status=np.where(trials > 0, DONE, EXCLUDED),
    )


def write_condition(
    sources: PairSources, condition: int, column: int, value: int, group: Group
) -> None:
    """Store behaviour, and its correlation with the same fits, within one condition."""
    answers = sources.answers()
    inside = answers.conditions[:, column] == value
    own = answers[inside]
    detection = _detection(own, sources.subjects)
    sources.write(
        group,
        condition,
        condition_n_trials=np.bincount(own.subject, minlength=sources.subjects),
        condition_d_prime=detection.d_prime,
        condition_bias=detection.bias,
        condition_criterion=detection.criterion,
        condition_mean=_subject_means(sources, own),
        **{f"condition_{k}": v for k, v in _metacognition(sources, answers, inside).items()},
    )
    if sources.fits and len(own):
        shown = tally((own.subject, own.stimulus), sources.shape) > 0
        subjects, stimuli = np.unique(own.subject), np.unique(own.stimulus)
        r = correlate(
            [each.among(subjects, stimuli) for each in sources.predictors(shown)],
            [each.among(subjects, stimuli) for each in sources.responses(answers, inside)],
            replace(sources.resampling.among(stimuli), subjects=len(subjects)),
        )
        found = with_interval("condition_spearman", r.value, r.fisher_interval())
        sources.write(group, condition, **{k: sources.by_model(v) for k, v in found.items()})


def write_summary(group: Group) -> None:
    """Store the means over subjects and over pairs of what the other writers stored."""
    source: Any = group.store.zarr(read_only=True)
    found = xr.open_dataset(
        source, engine="zarr", group=group.path, consolidated=False, decode_timedelta=False
    )
    for name, values in summarise(found, AVERAGED, OVERALL).items():
        group.write(str(name), values.transpose(*found[name].dims).values)


def _subject_means(sources: PairSources, answers: CodedAnswers) -> Array:
    cells, shape = (answers.subject,), (sources.subjects,)
    return np.stack([cell_means(cells, shape, getattr(answers, m)) for m in sources.measures], -1)


def _detection(answers: CodedAnswers, subjects: int) -> Detection:
    cells, shape = (answers.subject, answers.truth), (subjects, 2)
    return detect(tally(cells, shape, answers.response == answers.truth), tally(cells, shape))


def _metacognition(
    sources: PairSources, answers: CodedAnswers, inside: Array | slice
) -> dict[str, Array]:
    """Of the trials `inside`, on the scale of confidence that all the pair's trials have."""
    if "confidence" not in sources.measures:
        return {}
    own, (steps, count) = answers[inside], rating_steps(answers.confidence, answers.subject)
    cells = own.subject, own.truth, own.response, steps[inside]
    fits = fit_meta_d(tally(cells, (sources.subjects, 2, 2, count)))
    areas = roc_areas(own.error, own.confidence, own.subject, sources.subjects)
    return vars(fits) | {"type2_roc_area": areas}


def _write_choices(
    sources: PairSources, answers: CodedAnswers, responses: list[Panel], group: Group
) -> None:
    subjects, error = sources.subjects, answers.error
    level, confidence = binned(answers.confidence, LEVELS)
    outcome = np.nan_to_num(error, nan=-1).astype(int)
    among = correlate(responses, responses, sources.resampling)
    kappa = np.full(subjects, np.nan)
    if sources.identified:
        kappa = mutual_error_consistency(*scores(answers, sources.shape))
    sources.write(
        group,
        **vars(_detection(answers, subjects)),
        n_ties=np.bincount(answers.subject[answers.truth < 0], minlength=subjects),
        disagreement=disagreement(label_counts(answers, answers.response, sources.shape)),
        subject_consistency=kappa,
        consistency_status=np.array(DONE if sources.identified else UNDEFINED),
        rt_by_outcome=cell_means((answers.subject, outcome), (subjects, 2), answers.rt),
        level_confidence=confidence,
        error_by_confidence=cell_means((answers.subject, level), (subjects, LEVELS), error),
        rt_by_confidence=cell_means((answers.subject, level), (subjects, LEVELS), answers.rt),
        **with_interval("measure_spearman", among.value, among.fisher_interval()),
    )
