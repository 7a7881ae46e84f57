"""Which columns of a table hold what: by their names, where their cells bear that out."""

import difflib
import re
from collections.abc import Iterator

import pandas as pd

from patchyard.cli.survey.draft import Proposal
from patchyard.cli.survey.stimuli import Stimuli, refine_stimuli, set_stimuli
from patchyard.cli.survey.tables import Sample, numbers_in
from patchyard.storage.readers.tables.cells import choose
from patchyard.storage.readers.tables.headers import likely_columns
from patchyard.storage.readers.trials.choices import PLAUSIBLE_SECONDS
from patchyard.storage.readers.trials.people import is_hint
from patchyard.storage.readers.trials.sheet import PART
from patchyard.studies.wording import some

MOST_ANSWERS = 1000
_NO_CONDITION = "(?i)time|index|correct|acc|resp"


def guess_counts(draft: Proposal, frame: pd.DataFrame, stimuli: Stimuli) -> bool:
    """Whether the table has a row for each stimulus and a column for each class."""
    rest = [name for name in frame if name != stimuli.column]
    counts = [name for name in rest if frame[name].str.fullmatch("[0-9]*").all()]
    if stimuli.truth is not None:
        counts = [name for name in counts if choose(name, set(stimuli.truth.dropna()))]
    elif counts != rest or likely_columns("response", rest):
        return False
    if len(counts) < 2 or not frame[stimuli.column].is_unique:
        return False
    set_stimuli(draft, frame, stimuli)
    if ignored := [name for name in rest if name not in counts]:
        draft.set("ignore", ignored, "these count no class")
    return True


def guess_trials(draft: Proposal, table: Sample, stimuli: Stimuli) -> list[str] | None:
    """Set the keys of trials, and give the columns that may be conditions. None: no answers."""
    frame = table.frame.reset_index(drop=True)
    columns = [name for name in frame if name != stimuli.column and frame[name].any()]
    times = [name for name in likely_columns("rt", columns) if numbers_in(frame[name])]
    ratings = [name for name in likely_columns("confidence", columns) if name not in times]
    others = [name for name in columns if name not in times + ratings]
    if not (answers := list(_answers(frame, others, frame[stimuli.column] != ""))):
        return None
    response = frame[answers].replace("", None).bfill(axis=1).iloc[:, 0]
    trials = frame[response.notna()]
    others = [name for name in others if name not in answers]

    people = likely_columns("subject", others)
    people.sort(key=lambda name: frame[name].nunique() < 2)
    subject = frame[people[0]] if people else pd.Series(table.frame.index)
    if people:
        draft.set("subject", people[0], f"it holds {some(filter(None, subject), 3)}")
    elif subject.nunique() > len(table.names):
        draft.set("subject", PART, "each of the files or lists that were joined is one subject")
    else:
        draft.note("GUESS: each file is one subject.")
    others = [name for name in others if name not in people]
    truth = None if stimuli.truth is None else stimuli.truth.reset_index(drop=True)
    column = None if truth is not None else _truth(frame, [*others, stimuli.column], response)
    if column:
        truth = frame[column].replace("", None)
    if not stimuli.matched:
        refine_stimuli(stimuli, frame, subject, truth, others)
    set_stimuli(draft, frame, stimuli)
    if column:
        draft.set("truth", column, f"it holds {some(filter(None, frame[column]), 4)}")
    draft.set("response", _one(answers), f"it holds {some(response.dropna(), 4)}")
    if truth is not None:
        _map_answers(draft, response, truth)
    clocks = [f"{answer.rpartition('.')[0]}.time" for answer in answers]
    _set_times(draft, trials, answers, times or [name for name in clocks if name in frame])
    if ratings := [name for name in ratings if numbers_in(frame[name])]:
        levels = sorted(set(frame[ratings[0]]) - {""})
        draft.set("confidence", ratings[0], f"it holds {some(levels, 4)}")
    few = [name for name in others if name != column and 1 < trials[name].nunique() <= 12]
    for name in few:
        kept = [cell for cell in trials[name].unique() if not re.search("(?i)pract|warm", cell)]
        if 0 < len(kept) < trials[name].nunique() and all(kept):
            draft.set("keep", {name: kept}, "the other rows are practice")
            break
    few = [name for name in few if 8 * trials[name].nunique() <= len(trials) and trials[name].all()]
    return [name for name in few if not is_hint(name) and not re.search(_NO_CONDITION, name)]


def _answers(frame: pd.DataFrame, columns: list[str], shown: "pd.Series[bool]") -> Iterator[str]:
    """The likeliest column of answers, and those that hold the same answers in other rows."""
    named = [n for n in likely_columns("response", columns) if frame[n].nunique() <= MOST_ANSWERS]
    filled = frame[named] != ""
    varied = {name: frame[name][filled[name]].nunique() > 1 for name in named}
    # A correct answer is in every row, so only rows that no column has yet answered count as more.
    named.sort(key=lambda name: (not varied[name], not (filled[name] & shown).any()))
    taken = pd.Series(False, frame.index)
    for name in named:
        same = set(frame[name]) <= {"", *frame[named[0]]}
        if name == named[0] or (same and 10 * (filled[name] & taken).sum() < filled[name].sum()):
            taken |= filled[name]
            yield name


def _truth(frame: pd.DataFrame, columns: list[str], response: "pd.Series[str]") -> str | None:
    """A column that the answers agree with more than by chance, or else one that is so called."""
    share = response.value_counts(normalize=True)
    gains = {}
    for name in columns:
        chance = (frame[name].value_counts(normalize=True) * share).sum()
        covered = response.dropna().isin(frame[name].unique()).mean() > 0.9
        gains[name] = ((frame[name] == response).mean() - chance) * covered
    named = [name for name in likely_columns("truth", columns) if frame[name].nunique() > 1]
    named = [name for name in named if frame[name].nunique() <= 2 * len(share) + 2]
    agreeing = [name for name in columns if gains[name] > 0.1 and (frame[name] != response).any()]
    return next(iter(sorted(named, key=lambda name: name not in agreeing) + agreeing), None)


def _map_answers(draft: Proposal, response: "pd.Series[str]", truth: "pd.Series[str]") -> None:
    """A key stands for the class that it is the initial of, or else is most often pressed for."""
    classes = [name for name in truth.dropna().unique() if name]
    table = pd.crosstab(response, truth.ffill())  # an answer may follow its stimulus's row
    keys = [key for key in table.index if not choose(key, classes)]
    if 2 * response.isin(keys).sum() < response.notna().sum() or not keys:
        return
    initials = {name[0].lower(): name for name in classes}
    if len(initials) == len(classes) and all(key.lower() in initials for key in keys):
        draft.set("responses", {key: initials[key.lower()] for key in keys}, "by their initials")
        return
    shares = (table / table.sum()).loc[keys]
    meanings = dict(zip(keys, shares.idxmax(axis=1), strict=True))
    if len(set(meanings.values())) < min(len(keys), len(classes)):
        draft.offer("responses", dict.fromkeys(keys[:20], ""), "give each answer its class")
    else:
        draft.set("responses", meanings, "only if people were right more often than wrong")


def _set_times(draft: Proposal, trials: pd.DataFrame, answers: list[str], times: list[str]) -> None:
    def nearest(answer: str) -> list[str]:
        own = trials[trials[answer] != ""]
        timed = [name for name in times if (own[name] != "").mean() > 0.5]
        if len(answers) == 1 and "rt" in timed:
            return ["rt"]
        return difflib.get_close_matches(answer, timed, 1, cutoff=0)

    if chosen := list(dict.fromkeys(name for answer in answers for name in nearest(answer))):
        median = pd.Series(numbers_in(trials[chosen[0]])).median()
        draft.set("rt", _one(chosen), "by its name")
        unit = "ms" if median > PLAUSIBLE_SECONDS[1] else "s"
        draft.set("rt_unit", unit, f"a usual time is {median:.4g}")


def _one(columns: list[str]) -> str | list[str]:
    return columns[0] if len(columns) == 1 else columns
