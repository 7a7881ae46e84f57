"""What the answers to one pair show without any model (sections 2 and 4.1)."""

import numpy as np

from patchyard.methods.behaviour.agreement import disagreement, mutual_error_consistency
from patchyard.methods.behaviour.bootstrap import correlate, reliability, split_half
from patchyard.methods.behaviour.detection import Detection, detect
from patchyard.methods.behaviour.means import cell_means, levels, mean, tally
from patchyard.storage.cache import Array
from patchyard.storage.results.groups import Group
from patchyard.storage.schema.variables import DONE, EXCLUDED
from patchyard.tasks.answers.coded import CodedAnswers
from patchyard.tasks.answers.stored import with_interval
from patchyard.tasks.observers.pairing import controlled, label_counts, scores, tables
from patchyard.tasks.observers.sources import Sources
from patchyard.tasks.observers.spaces import padded

LEVELS = 10  # of confidence; more distinct values are put into quantiles


def write_behaviour(sources: Sources, group: Group) -> None:
    answers = sources.answers()
    responses = tables(
        answers, controlled(answers, sources.measures, sources.control), sources.shape
    )
    halves = split_half(responses, *sources.drawing())
    low, high = (np.sqrt(reliability(end)) for end in halves.fisher_interval())
    trials = np.bincount(answers.subject, minlength=sources.subjects)
    if "error" in sources.measures:
        _write_choices(sources, answers, responses, group)
    sources.write(
        group,
        n_trials=trials,
        subject_mean=_subject_means(sources, answers),
        stimulus_mean=sources.pair.widen(mean(responses, axis=1)),
        reliability=reliability(halves.value),
        **with_interval("ceiling", np.sqrt(reliability(halves.value)), (low, high)),
        subject_status=np.where(trials > 0, DONE, EXCLUDED),
    )


def write_condition(
    sources: Sources, condition: int, column: int, value: int, group: Group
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
        condition_mean=_subject_means(sources, own),
    )
    if sources.fits and len(own):
        values = controlled(answers, sources.measures, sources.control)[:, inside]
        shown = label_counts(own, own.response, sources.shape).sum(axis=-1) > 0
        subjects, stimuli = shown.any(axis=1), shown.any(axis=0)
        both = np.where(shown, sources.distances(), np.nan), tables(own, values, sources.shape)
        distances, responses = (each[:, subjects][..., stimuli] for each in both)
        r = correlate(distances, responses, *sources.drawing(stimuli), per_class=False)[0][:, :, 0]
        found = with_interval("condition_spearman", r.value, r.fisher_interval())
        sources.write(group, condition, **{k: sources.by_model(v) for k, v in found.items()})


def _subject_means(sources: Sources, answers: CodedAnswers) -> Array:
    cells, shape = (answers.subject,), (sources.subjects,)
    return np.stack([cell_means(cells, shape, getattr(answers, m)) for m in sources.measures], -1)


def _detection(answers: CodedAnswers, subjects: int) -> Detection:
    cells, shape = (answers.subject, answers.truth), (subjects, 2)
    return detect(tally(cells, shape, answers.response == answers.truth), tally(cells, shape))


def _write_choices(sources: Sources, answers: CodedAnswers, responses: Array, group: Group) -> None:
    subjects, error = sources.subjects, answers.error
    level, confidence = levels(answers.confidence, LEVELS)
    outcome = np.nan_to_num(error, nan=-1).astype(int)
    among = correlate(responses, responses, *sources.drawing(), per_class=False)[0][:, :, 0]
    sources.write(
        group,
        **vars(_detection(answers, subjects)),
        n_ties=np.bincount(answers.subject[answers.truth < 0], minlength=subjects),
        disagreement=disagreement(label_counts(answers, answers.response, sources.shape)),
        subject_consistency=mutual_error_consistency(*scores(answers, sources.shape)),
        rt_by_outcome=cell_means((answers.subject, outcome), (subjects, 2), answers.rt),
        level_confidence=padded(confidence, LEVELS),
        error_by_confidence=cell_means((answers.subject, level), (subjects, LEVELS), error),
        rt_by_confidence=cell_means((answers.subject, level), (subjects, LEVELS), answers.rt),
        **with_interval("measure_spearman", among.value, among.fisher_interval()),
    )
