"""Putting each subject's trials in the order shown, or noticing that they may not be in it."""

import numpy as np
import pandas as pd

from patchyard.storage.readers.tables.cells import BadNumber, parse_numbers
from patchyard.storage.readers.trials import people
from patchyard.storage.readers.trials.reading import Gathered
from patchyard.studies.errors import InputError
from patchyard.studies.learning import LearningTrials
from patchyard.studies.wording import quoted, some

_FEWEST = 12  # trials, below which any order can come by chance
_REMEDY = 'Name the columns that give the order shown under "order" or, if the rows are in it'


def put_in_order(found: Gathered, section: LearningTrials) -> None:
    if section.order:
        keys = _keys(found, section).assign(**{"": pd.factorize(found.answers["subject"])[0]})
        rows = keys.sort_values(["", *section.order], kind="stable").index
        frames = found.answers, found.conditions, found.origins
        found.answers, found.conditions, found.origins = (frame.loc[rows] for frame in frames)


def doubt_order(found: Gathered, section: LearningTrials) -> None:
    """Give the first sign against whatever the study's `order` leaves to the order of the rows."""
    run = found.answers.groupby(["subject", "task"], sort=False).ngroup().sort_values(kind="stable")
    keys, origins = _keys(found, section).loc[run.index], found.origins.loc[run.index]
    later = run == run.shift()
    counts = _numbers(people.counters(origins), later)
    # Nothing is in doubt where the study's columns, or one count, rise from first to last.
    moved = _changed(keys)
    rising = (counts.diff() > 0).assign(order=moved).where(later, True, axis=0)
    unsure = later & ~rising.astype(bool).groupby(run).transform("all").any(axis=1)

    sessions, blocks = people.stages(origins)
    stages = pd.concat([sessions, blocks], axis=1)
    onward = moved | (_numbers(stages, later).diff() > 0).any(axis=1)
    trials = found.answers.loc[run.index]
    signs = {
        "are in several files": _changed(origins[["source"]]) & ~onward,
        f"are out of order by {some(stages.columns)}": _stages_go_back(sessions, blocks, run),
        f"are out of order by {some(counts.columns)}": _counts_go_back(
            counts, _changed(stages.assign(shown=trials["feedback"])) | moved, run
        ),
        **_sorted_by(trials, run),
    }
    for sign, rows in signs.items():
        if (rows := rows & unsure).any():
            text = f"the trials of {some(trials['subject'][rows], 4)} {sign}. {_REMEDY}"
            found.tally.doubt("order", text, found.where(rows.idxmax()))
            return


def _keys(found: Gathered, section: LearningTrials) -> pd.DataFrame:
    keys = {column: _positions(found, column, section.decimal) for column in section.order or ()}
    return pd.DataFrame(keys, found.answers.index)


def _positions(found: Gathered, column: str, decimal: str | None) -> "pd.Series[float]":
    cells = found.conditions[column].fillna("")
    try:
        return cells.map(parse_numbers(cells.unique(), decimal))
    except BadNumber as error:
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        if times.notna().all():
            return times.rank(method="dense")
        bad = times.isna() if 2 * times.count() > len(times) else cells == error.args[0]
        raise InputError(
            f"{found.where(bad.idxmax())}: {quoted(cells[bad.idxmax()])} in the column "
            f"{quoted(column)} is no number, nor a time such as 2026-01-31 14:05, so it gives no "
            'order. Mend it, or name other columns under "order".'
        ) from None


def _changed(frame: pd.DataFrame) -> "pd.Series[bool]":
    return people.changes(frame.astype(object))


def _numbers(frame: pd.DataFrame, later: "pd.Series[bool]") -> pd.DataFrame:
    """The columns of numbers that change within some run of trials."""
    numbers = frame.apply(pd.to_numeric, errors="coerce").astype(float)
    return numbers.loc[:, (numbers.diff().abs()[later] > 0).any()]


def _restarts(numbers: pd.DataFrame, run: "pd.Series[int]") -> pd.DataFrame:
    """Where a count is back at its lowest value, which it had before."""
    lowest = numbers == numbers.groupby(run).transform("min")
    return lowest & (lowest.groupby(run).cumsum() > 1) & (numbers.diff() < 0)


def _stages_go_back(
    sessions: pd.DataFrame, blocks: pd.DataFrame, run: "pd.Series[int]"
) -> "pd.Series[bool]":
    """A numbered session or block is resumed, or a lower number follows without a new start."""
    later = run == run.shift()
    major, minor = _numbers(sessions, later), _numbers(blocks, later)
    if major.empty and minor.empty:
        return pd.Series(False, run.index)
    stages = pd.concat([run, sessions, blocks], axis=1)
    resumed = _changed(stages) & stages.duplicated()
    fallen = (major.diff() < 0) & ~_restarts(major, run)
    return resumed | fallen.any(axis=1) | ((minor.diff() < 0).any(axis=1) & ~_changed(sessions))


def _counts_go_back(
    counts: pd.DataFrame, new_stage: "pd.Series[bool]", run: "pd.Series[int]"
) -> "pd.Series[bool]":
    """The faults of the runs in which no count of trials is free of them."""
    stalled = (counts.diff() <= 0) & ~_restarts(counts, run)
    faults = stalled.where(~new_stage & (run == run.shift()), False, axis=0).astype(bool)
    sound = ~faults.groupby(run).transform("any") & counts.notna().groupby(run).transform("any")
    return faults.any(axis=1) & ~sound.any(axis=1)


def _sorted_by(trials: pd.DataFrame, run: "pd.Series[int]") -> dict[str, "pd.Series[bool]"]:
    """What a table looks like once it has been sorted by some column."""

    def throughout(rows: "pd.Series[bool]") -> "pd.Series[bool]":
        return rows.groupby(run).transform("all")

    def gathered(column: str) -> "pd.Series[bool]":
        """Each value's rows lie together, and most values have several."""
        own = pd.concat([run, trials[column]], axis=1)
        again = own.duplicated()
        mostly = again.groupby(run).transform("mean") >= 0.5
        several = (~again).groupby(run).transform("sum") > 1
        return throughout(~(again & _changed(own))) & mostly & several

    first, long = run != run.shift(), run.groupby(run).transform("size") >= _FEWEST
    image, shown = trials["image"], trials["feedback"]
    # Stimuli that are one subject's own may well be numbered as they were shown.
    shared = image.groupby(image).transform("size").groupby(run).transform("median") > 1
    ascending = throughout(first | (np.diff(image, prepend=0) >= 0)) & shared
    return {
        "are sorted by stimulus": long & (ascending | gathered("image")),
        "are sorted by class": long & gathered("truth"),
        "have no feedback until all the trials without it are over": gathered("feedback")
        & throughout(~first | ~shown),
    }
