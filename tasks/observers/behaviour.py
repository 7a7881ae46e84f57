"""What the answers to one pair show without any model (sections 2 and 4.1)."""

from dataclasses import replace
from functools import partial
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
from patchyard.storage.cache import Array, slices
from patchyard.storage.results.groups import Group
from patchyard.storage.results.variables import DONE, EXCLUDED, UNDEFINED
from patchyard.storage.schema.observers import AVERAGED, OVERALL
from patchyard.tasks.observers.pairing import label_counts
from patchyard.tasks.observers.sources import PairSources
from patchyard.tasks.trials.coded import CodedAnswers
from patchyard.tasks.trials.stored import with_interval

LEVELS = 10  # of confidence; more distinct values are put into quantiles
_FITS = 2048  # of meta-d′, made at once: a few take as long as many


def write_behaviour(sources: PairSources, group: Group) -> None:
    answers = sources.answers()
    responses, resampling = sources.responses(answers), sources.resampling(answers)
    halves = split_half(partial(_measured, sources, answers), resampling)
    highest, *ends = ceiling(halves)
    trials = np.bincount(answers.subject, minlength=sources.subjects)
    steps, count = rating_steps(answers.confidence, answers.subject)
    level, confidence = binned(answers.confidence, LEVELS)

    def by_subject(choices: list[Array]) -> list[dict[str, Array]]:
        found = _metacognition(sources, answers, steps, count, choices)
        for figures, kept in zip(found, choices, strict=True):
            figures["subject_mean"] = _subject_means(sources, answers[kept])
            if "error" in sources.measures:
                figures |= _choices(sources, answers[kept], level[kept])
        return found

    if "error" in sources.measures:
        among = correlate(responses, responses, resampling)
        comparable = sources.identified and not sources.voted(answers).all()
        sources.write(
            group,
            level_confidence=confidence,
            consistency_status=np.array(DONE if comparable else UNDEFINED),
            **with_interval("measure_spearman", among.value, among.fisher_interval()),
        )
    sources.write(
        group,
        n_trials=trials,
        **sources.over_stimuli(answers, by_subject),
        stimulus_mean=sources.pair.widen(np.array([each.means() for each in responses])),
        reliability=reliability(halves.value),
        **with_interval("ceiling", highest, ends),
        subject_status=np.where(trials > 0, DONE, EXCLUDED),
    )


def _measured(sources: PairSources, answers: CodedAnswers, subjects: Array) -> list[Panel]:
    """The responses of these subjects, as if nobody else had taken part."""
    own = answers[subjects[answers.subject]]
    if "error" in sources.measures and (voted := sources.voted(own)).any():
        own = replace(own, truth=np.where(voted, own.others_majority(), own.truth))
    return sources.responses(own)


def write_condition(
    sources: PairSources, condition: int, column: int, value: int, group: Group
) -> None:
    """Store behaviour, and its correlation with the same fits, within one condition."""
    answers = sources.answers()
    steps, count = rating_steps(answers.confidence, answers.subject)
    inside = answers.conditions[:, column] == value
    own = answers[inside]

    def by_subject(choices: list[Array]) -> list[dict[str, Array]]:
        found = _metacognition(sources, own, steps[inside], count, choices)
        for figures, kept in zip(found, choices, strict=True):
            detection = vars(_detection(own[kept], sources.subjects))
            figures |= {name: detection[name] for name in ("d_prime", "bias", "criterion")}
            figures["mean"] = _subject_means(sources, own[kept])
        return [{f"condition_{name}": x for name, x in figures.items()} for figures in found]

    found = sources.over_stimuli(own, by_subject)
    found["condition_stimulus_freedom"] = found.pop("stimulus_freedom")
    found["condition_n_trials"] = np.bincount(own.subject, minlength=sources.subjects)
    sources.write(group, condition, **found)
    if sources.fits and len(own):
        shown = tally((own.subject, own.stimulus), sources.shape) > 0
        responses = sources.responses(answers, inside)
        r = correlate(sources.predictors(shown), responses, sources.resampling(own))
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
    sources: PairSources, answers: CodedAnswers, steps: Array, count: int, choices: list[Array]
) -> list[dict[str, Array]]:
    """For each choice of the trials. `steps` are on the pair's whole scale, of `count` ratings."""
    found: list[dict[str, Array]] = [{} for _ in choices]
    if "confidence" not in sources.measures:
        return found
    cells, subjects = (answers.subject, answers.truth, answers.response, steps), sources.subjects
    for part in slices(len(choices), max(1, _FITS // subjects)):
        tables = [tally(cells, (subjects, 2, 2, count), kept) for kept in choices[part]]
        for name, values in vars(fit_meta_d(np.concatenate(tables))).items():
            for figures, own in zip(found[part], np.split(values, len(tables)), strict=True):
                figures[name] = own
    for figures, kept in zip(found, choices, strict=True):
        trials = answers[kept]
        figures["type2_roc_area"] = roc_areas(
            trials.error, trials.confidence, trials.subject, subjects
        )
    return found


def _choices(sources: PairSources, answers: CodedAnswers, level: Array) -> dict[str, Array]:
    """`level` is each trial's level of confidence."""
    subjects, error = sources.subjects, answers.error
    outcome = np.nan_to_num(error, nan=-1).astype(int)
    # Two subjects are each part of the other's majority, and would err together by that alone.
    right = np.where(sources.voted(answers) | (not sources.identified), np.nan, 1 - error)
    trials = answers.subject, answers.stimulus, answers.setting
    return vars(_detection(answers, subjects)) | {
        "n_ties": np.bincount(answers.subject[answers.truth < 0], minlength=subjects),
        "disagreement": disagreement(label_counts(answers, answers.response, sources.shape)),
        "subject_consistency": mutual_error_consistency(right, *trials, subjects),
        "rt_by_outcome": cell_means((answers.subject, outcome), (subjects, 2), answers.rt),
        "error_by_confidence": cell_means((answers.subject, level), (subjects, LEVELS), error),
        "rt_by_confidence": cell_means((answers.subject, level), (subjects, LEVELS), answers.rt),
    }
