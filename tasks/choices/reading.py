"""Trials and counts, as arrays of numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from patchyard.methods.behaviour.agreement import majority_of_the_rest, sole
from patchyard.methods.behaviour.means import tally
from patchyard.storage.files.limits import TABLE_ROWS, check_count
from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.trials import TrialTable, read_counts, read_trials
from patchyard.studies.choices import Choices
from patchyard.studies.errors import InputError
from patchyard.studies.wording import some
from patchyard.tasks.choices.sources import ChoiceTrials
from patchyard.tasks.trials.reading import Observations, code_table, coded, with_majority

MAX_COUNTED = 5 * TABLE_ROWS  # answers in a table of counts
MAX_ANSWERS = 1000


def read_choices(
    place: str, section: Choices, images: Collection | None, seed: int
) -> tuple[Observations, TrialTable]:
    """The answers as `ChoiceTrials`, and the table that they came from."""
    if section.counts:
        table = read_counts(section.counts, images, section.columns, seed=seed)
        total = int(table.frame["count"].sum())
        check_count(place, total, MAX_COUNTED, "answers", "Check the columns, or use fewer rows.")
    else:
        assert section.trials is not None
        table = read_trials(section.trials, images, section.columns, seed=seed, fixed_truth=False)
        table = with_missed(table)
    observed, frame = code_table(table, images), table.frame
    remedy = 'Check that "response" names the column of classes.'
    check_count(place, len(observed.classes), MAX_ANSWERS, "different answers", remedy)
    if len(observed.classes) < 2:
        raise InputError(f"{place}: every answer and class is {some(observed.classes)}. {remedy}")
    assert observed.answers is not None
    order = np.argsort(coded(frame["subject"], observed.subjects)[1], kind="stable")
    given = coded(frame["truth"], observed.classes)[1][order]
    correct = np.asarray(frame.get("correct", np.full(len(frame), np.nan)), float)[order]
    answers = replace(observed.answers, truth=given)
    if section.counts:
        rows = np.repeat(np.arange(len(order)), frame["count"].to_numpy(int)[order])
        answers, given, correct = answers[rows], given[rows], correct[rows]

    shape = len(observed.stimuli), len(observed.classes)
    true_class = sole(tally((answers.stimulus, given), shape) > 0)
    observed = replace(observed, answers=answers, true_class=true_class)
    truth = given
    if (unknown := (given < 0) & np.isnan(correct) & (answers.response >= 0)).any():
        if section.counts:
            majority = majority_of_the_rest(answers.stimulus, answers.response)
        else:
            voted = with_majority(place, observed)[0].answers
            assert voted is not None
            majority = voted.truth
        truth = np.where(
            (given < 0) & np.isin(answers.stimulus, answers.stimulus[unknown]), majority, given
        )
    right = np.where(truth < 0, np.nan, answers.response == truth)
    right = np.where(np.isnan(correct), right, correct)
    if "correct" in frame:
        right[answers.response < 0] = 0
    trials = ChoiceTrials(**vars(answers) | {"truth": truth}, given=given, right=right)
    return replace(observed, answers=trials), table


def with_missed(table: TrialTable) -> TrialTable:
    if not len(table.missed):
        return table
    frame = pd.concat([table.frame, table.missed], ignore_index=True)
    conditions = pd.concat([table.conditions, table.missed_conditions], ignore_index=True)
    dropped = {why: count for why, count in table.dropped.items() if why != "no response"}
    return replace(table, frame=frame, conditions=conditions, dropped=dropped)
