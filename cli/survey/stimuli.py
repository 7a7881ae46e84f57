"""Which column of a table names the stimuli, and what it takes to read it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd

from patchyard.cli.survey.draft import Proposal, spread
from patchyard.cli.survey.tables import numbers_in
from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.tables.headers import likely_columns
from patchyard.storage.readers.trials.events import is_picture
from patchyard.storage.readers.trials.stimuli import StimulusIndex
from patchyard.studies.trials import Answers
from patchyard.studies.wording import quoted

TRIED = 30  # distinct cells of each column, against the images
_FIELDS = "^(?:[^_]*_){%d}(.+)$"


@dataclass
class Stimuli:
    column: str
    keys: dict[str, str | int]
    """What else it takes to read that column."""
    truth: "pd.Series[str] | None" = None
    """The class of each row, if the images have labels."""
    matched: bool = False


def match_stimuli(frame: pd.DataFrame, images: Collection) -> Stimuli | None:
    """The column whose cells name most of these images, as they are or without a prefix."""
    named = likely_columns("stimulus", list(frame))
    if images.numbered:
        columns, bases, patterns = named + _numbering(frame), [0, 1], [""]
    else:  # trials' numbers would fit files that are named by numbers
        columns = [name for name in frame if name in named or not numbers_in(frame[name])]
        bases, patterns = [0], ["", *(_FIELDS % fields for fields in range(1, 10))]
    best, found = (0.0, 0), None
    facts = frame.columns.difference(likely_columns("response", list(frame)))
    fits: dict[tuple[str, int], tuple[bool, int]] = {}
    for base in bases:
        keys: dict[str, str | int] = {"stimulus_base": base} if images.numbered else {}
        index = StimulusIndex(Answers.model_validate({"files": "-"} | keys), images, 0)
        for pattern, column in product(patterns, columns):
            if (rows := _rows(frame[column], index, pattern)) is None:
                continue
            truth = rows.map(images.labels.__getitem__, "ignore") if images.labels else None
            # Numbers count an array's images if another column has those images' classes.
            told = 0.0 if truth is None else max((frame[name] == truth).mean() for name in frame)
            score = told * images.numbered, rows.nunique()
            given = truth is not None and any((frame[name] == truth).all() for name in facts)
            fits[column, base] = given, rows.nunique()
            if score > best:
                own = keys | ({"stimulus_pattern": pattern} if pattern else {})
                best, found = score, Stimuli(column, own, truth, matched=True)
    if found and images.numbered and fits.get((found.column, 0)) == fits.get((found.column, 1)):
        del found.keys["stimulus_base"]  # nothing in the table tells one from the other
    return found


def _rows(cells: "pd.Series[str]", index: StimulusIndex, pattern: str) -> "pd.Series[Any] | None":
    """The image of each cell, unless few of a first sample have one."""

    def row(cell: str) -> int | None:
        kept = re.match(pattern or "(?s)(.+)", cell)
        hit = index.look_up(kept[1]) if kept else None
        return hit[1] if hit else None

    distinct = [cell for cell in cells.unique() if cell]
    few = spread(distinct, TRIED)
    if 3 * len(set(map(row, few)) - {None}) < max(len(few), 4):
        return None
    rows = {cell: row(cell) for cell in distinct}
    return pd.Series([rows.get(cell) for cell in cells.tolist()], cells.index, dtype=object)


def _numbering(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if re.search(r"(?i)(index|idx|\bid|_id|number)$", name)]


def find_stimuli(frame: pd.DataFrame) -> Stimuli | None:
    """Without images: the column with most names of pictures, or else one that is so called."""
    pictures = {name: sum(map(is_picture, frame[name].unique()[:200])) for name in frame}
    named = [name for name in likely_columns("stimulus", list(frame)) if frame[name].nunique() > 1]
    if max(pictures.values()) > 1:
        named = sorted([*named, *frame], key=lambda name: -pictures[name])
    return Stimuli(named[0], {}) if named else None


def refine_stimuli(
    stimuli: Stimuli,
    frame: pd.DataFrame,
    subject: "pd.Series[str]",
    truth: "pd.Series[str] | None",
    others: list[str],
) -> None:
    """A stimulus has one class, and the same name for everybody."""
    if truth is not None:
        for name in [stimuli.column, *likely_columns("stimulus", others), *_numbering(others)]:
            classes = truth.groupby(frame[name].replace("", None)).nunique()
            if (classes <= 1).all() and len(classes) > truth.nunique():
                stimuli.column = name
                break
    seen = pd.DataFrame({"subject": subject, "name": frame[stimuli.column]}).drop_duplicates()
    fewest = seen["name"].nunique()
    for fields in range(1, 10) if subject.nunique() > 1 and fewest == len(seen) else ():
        rest = seen.assign(name=seen["name"].str.extract(_FIELDS % fields)[0])
        if rest["name"].isna().any() or rest.duplicated().any():
            break
        if rest["name"].nunique() < fewest:
            fewest, stimuli.keys = rest["name"].nunique(), {"stimulus_pattern": _FIELDS % fields}


def set_stimuli(draft: Proposal, frame: pd.DataFrame, stimuli: Stimuli) -> None:
    cells = [cell for cell in frame[stimuli.column].unique() if cell]
    example = next(filter(is_picture, cells), cells[0])
    draft.set("stimulus", stimuli.column, f"it holds {quoted(example)}")
    for key, value in stimuli.keys.items():
        counted = "numbers count the images from this"
        draft.set(key, value, counted if key == "stimulus_base" else "names have a prefix")
