"""Who answered what: tables of trials or ratings, with every name replaced by a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from patchyard.methods.behaviour.agreement import majorities
from patchyard.methods.seeding import generator
from patchyard.storage.cache import Array, fingerprint
from patchyard.storage.files.limits import check_count
from patchyard.storage.files.listing import natural
from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.trials import TrialTable, read_ratings, read_trials
from patchyard.studies.trials import Ratings, Trials
from patchyard.tasks.trials.coded import CodedAnswers

MAX_VOTES = 1 << 26  # stimuli × classes, or trials × classes for a majority


@dataclass(frozen=True)
class Observations:
    classes: Sequence[str]
    """Every true class and every answer."""
    stimuli: Array
    """Their names."""
    rows: Array
    """Their rows in the dataset, rising; -1 without one."""
    true_class: Array
    """Each stimulus's given class, or -1. It never comes from the answers."""
    subjects: Sequence[str] = ()
    measures: Sequence[str] = ()
    """Which of error, rt, confidence and rating there are."""
    answers: CodedAnswers | None = None
    conditions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of each column of conditions."""
    rows_read: int = 0
    dropped: Mapping[str, int] = field(default_factory=dict)
    preview: Sequence[str] = ()
    """The first answers as they were understood."""

    def hash_answers(self) -> str:
        assert self.answers is not None
        answers = vars(self.answers) | {"conditions": None}
        return fingerprint(self.subjects, list(self.stimuli), self.classes, answers)

    def hash_conditions(self) -> dict[str, str]:
        assert self.answers is not None
        columns = zip(self.conditions.items(), self.answers.conditions.T, strict=True)
        return {column: fingerprint(values, codes) for (column, values), codes in columns}


def coded(values: "pd.Series[str]", names: Sequence[str] = ()) -> tuple[list[str], Array]:
    """The names, by default the distinct values in natural order, and each value's place or -1."""
    names = list(names) or sorted(values.dropna().unique(), key=natural)
    return names, pd.Index(names).get_indexer(pd.Index(values)).astype(np.int32)


def read_observations(
    section: Trials | Ratings, images: Collection | None, columns: Sequence[str], seed: int
) -> Observations:
    """`columns` are the conditions to keep."""
    if isinstance(section, Trials):
        return code_table(read_trials(section, images, columns, seed=seed), images)
    assert images is not None
    ratings = read_ratings(section, images, seed=seed)
    labels = np.array(images.labels, object)[ratings.frame["image"]]
    frame = ratings.frame.assign(response=None, truth=labels)
    return code_table(replace(ratings, frame=frame), images)


def code_table(table: TrialTable, images: Collection | None) -> Observations:
    frame = table.frame
    subjects, subject = coded(frame["subject"])
    if images:
        rows, stimulus = np.unique(frame["image"], return_inverse=True)
        stimuli = [images.names[row] for row in rows]
    else:
        stimuli, stimulus = coded(frame["stimulus"])
        rows = np.full(len(stimuli), -1)
    named = {name for column in ("truth", "response") for name in frame[column].dropna().unique()}
    classes = sorted(named, key=natural)
    response, given = coded(frame["response"], classes)[1], coded(frame["truth"], classes)[1]
    true_class = np.full(len(rows), -1, np.int32)
    true_class[stimulus[given >= 0]] = given[given >= 0]

    values, codes = {}, np.empty((len(frame), table.conditions.shape[1]), np.int32)
    for index, column in enumerate(table.conditions.columns):
        values[column], codes[:, index] = coded(table.conditions[column])
    absent = np.broadcast_to(np.nan, len(frame))
    numbers = {key: np.asarray(frame.get(key, absent)) for key in ("rt", "confidence", "rating")}
    measures = [] if "rating" in frame else ["error"]
    measures += [key for key, each in numbers.items() if not np.isnan(each).all()]
    stimulus, truth = stimulus.astype(np.int32), true_class[stimulus]
    answers = CodedAnswers(subject, stimulus, response, truth, conditions=codes, **numbers)
    return Observations(
        classes,
        np.array(stimuli, object),
        rows,
        true_class,
        subjects,
        measures,
        answers[np.argsort(subject, kind="stable")],
        values,
        table.rows_read,
        {reason: count for reason, count in table.dropped.items() if count},
        table.preview,
    )


def simulated_observations(
    images: Collection, per_class: int | None, subjects: int, seed: int
) -> Observations:
    """All of a labelled dataset, or a draw from each class, for observers yet to be simulated."""
    classes, labels = coded(pd.Series(images.labels))
    rows = np.arange(len(labels))
    if per_class:
        drawn = [
            generator(seed, "stimuli", name).permutation(rows[labels == code])[:per_class]
            for code, name in enumerate(classes)
        ]
        rows = np.sort(np.concatenate(drawn))
    names = [f"simulated-{number + 1}" for number in range(subjects)]
    measures = ["error", "rt", "confidence"] if subjects else []
    stimuli = np.array(images.names, object)[rows]
    return Observations(classes, stimuli, rows, labels[rows], names, measures)


def with_majority(place: str, observed: Observations) -> tuple[Observations, Array]:
    """The trials, with the other subjects' majority as the truth of stimuli that have none.

    Also gives (stimulus, class): its true class, or the answers that tie for the majority.
    """
    answers, unknown, classes = observed.answers, observed.true_class < 0, len(observed.classes)
    assert answers is not None
    voters = len(answers) if unknown.any() else len(unknown)
    remedy = 'Check that "response" names the column of classes.'
    check_count(place, voters * classes, MAX_VOTES, "answers × classes", remedy)
    leaders = observed.true_class[:, None] == np.arange(classes)
    if not unknown.any():
        return observed, leaders
    leading, others = majorities(answers.subject, answers.stimulus, answers.response)
    leaders[unknown] = leading[unknown, :classes]
    truth = np.where(answers.truth < 0, others, answers.truth).astype(np.int32)
    return replace(observed, answers=replace(answers, truth=truth)), leaders
