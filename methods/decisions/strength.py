"""The strength of a stimulus as experiments write it, and the axis that curves are fitted on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from patchyard.methods.arrays import Floats, Integers
from patchyard.methods.behaviour.means import binned

MOST_LEVELS = 100  # more, as a staircase gives, are gathered into quantiles
# A comma is a decimal mark, unless it could be one of thousands.
_NUMBER = r"(?![1-9]\d{0,2},\d{3}\b)(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
_LEVEL = re.compile(rf"(\D*?)([-+]?)({_NUMBER})\s*(\D*)")


def strengths(labels: Iterable[str]) -> Floats:
    """The number in each label, such as 5 in `c05` or `5%`. An empty label gives NaN."""
    texts = [label.strip().lower().replace("−", "-") for label in labels]
    parts: dict[str, tuple[str, ...]] = {}
    for text in filter(None, dict.fromkeys(texts)):
        if not (found := _LEVEL.fullmatch(text)):
            raise ValueError(f'the level "{text}" does not hold exactly one number')
        parts[text] = found.groups()
    # The dash of `level-1` is no minus if every level has it.
    dashed = all(before and sign == "-" for before, sign, _, _ in parts.values())
    values = {
        text: float(("" if dashed else sign) + number.replace(",", "."))
        for text, (_, sign, number, _) in parts.items()
    }
    units = {(each[0], each[3]): text for text, each in parts.items() if values[text]}
    if len(units) > 1:
        first, second, *_ = units.values()
        raise ValueError(f'the levels "{first}" and "{second}" may not be in the same unit')
    return np.array([values.get(text, np.nan) for text in texts])


@dataclass(frozen=True)
class Axis:
    """Logarithmic if every level is above 0, and otherwise linear."""

    logarithmic: bool
    places: Floats
    """Each distinct level on this axis, in order."""

    @classmethod
    def of(cls, level: Floats) -> tuple["Axis", Integers]:
        """The axis of these trials, and each trial's place on it, or -1 for no level."""
        level = np.where(np.isfinite(level), level, np.nan)
        logarithmic = not np.any(level <= 0)
        which, places = binned(np.log(level) if logarithmic else level, MOST_LEVELS)
        return cls(logarithmic, places[~np.isnan(places)]), which

    def level(self, place: Floats) -> Floats:
        return np.exp(place) if self.logarithmic else place
