"""Which copy of an image a trial showed, from the columns that hold its levels."""

import math
import unicodedata
from collections.abc import Mapping
from contextlib import suppress

import pandas as pd

from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.images.collection import Derivation
from patchyard.studies.errors import InputError
from patchyard.studies.trials import Answers
from patchyard.studies.wording import quoted, some

_ROUNDING = 1e-5  # of a level, as single precision or six digits leave it


def no_levels(collection: Collection | None) -> str:
    assert collection is not None
    assert collection.derivation is not None
    keys = ", ".join(f'{step} = "COLUMN"' for step in collection.derivation.columns)
    return (
        "the dataset has several copies of each image. Say which was shown, with "
        f"levels = {{ {keys} }}."
    )


def check_levels(section: Answers, collection: Collection | None) -> None:
    """`levels` must name every step that tells copies apart, and none that the dataset lacks."""
    if not section.levels:
        return
    if collection is None or collection.derivation is None:
        raise InputError(
            f'{section.files[0]}: "levels" are for a dataset with "of" and "distort". Name one, or '
            'give the column under "by" or "psychometric" instead.'
        )
    _, conditions, columns = collection.derivation
    steps = dict(next(iter(conditions.values())))
    if unknown := [step for step in section.levels if step not in steps]:
        raise InputError(
            f'{section.files[0]}: "levels" names {some(unknown)}, but the steps of the dataset are '
            f"{some(steps)}. Mend it."
        )
    if len(conditions) > 1 and columns.keys() - section.levels.keys():
        raise InputError(f"{section.files[0]}: {no_levels(collection)}")


def shown_copies(
    cells: pd.DataFrame,
    named: "pd.Series[float]",
    levels: Mapping[str, str],
    derivation: Derivation,
) -> tuple["pd.Series[float]", "pd.Series[str]"]:
    """Each trial's condition, and why there is none where it is NaN.

    `cells` has the columns that `levels` names. `named` has the condition of the trials whose
    stimulus is a copy's own name.
    """
    conditions = [dict(steps) for steps in derivation.conditions.values()]
    if not levels:
        only = 0 if len(conditions) == 1 else math.nan
        reason = 'nothing says at which level this image was shown. Name the column under "levels".'
        return named.fillna(only), pd.Series(reason, cells.index)

    def match(row: tuple[str, ...]) -> tuple[float, str]:
        places = list(range(len(conditions)))
        for (step, column), cell in zip(levels.items(), row, strict=True):
            level = _number(cell)
            places = [
                i for i in places if math.isclose(conditions[i][step], level, rel_tol=_ROUNDING)
            ]
            if not places:
                return math.nan, (
                    f"the column {quoted(column)} holds {quoted(cell)}, but the levels of {step} "
                    f"are {some(f'{each[step]:g}' for each in conditions)}. Write it as one of "
                    'those, add it to "distort", or leave such trials out with "keep".'
                )
        return places[0], ""

    rows = list(cells[list(levels.values())].fillna("").itertuples(index=False, name=None))
    matches = {row: match(row) for row in set(rows)}
    found = pd.DataFrame([matches[row] for row in rows], cells.index, ["condition", "reason"])
    return named.fillna(found["condition"]), found["reason"]


def _number(cell: str) -> float:
    """A level has no thousands, so a comma is a decimal mark."""
    cell = unicodedata.normalize("NFKC", cell)
    with suppress(ValueError):
        return float(cell.removesuffix("%").replace(",", ".")) / (100 if "%" in cell else 1)
    return math.nan
