"""What the variables of a group mean. Their dimensions and types come with their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

FORMAT_VERSION = 1
PENDING, DONE, UNDEFINED, EXCLUDED = "pending", "done", "undefined", "excluded"
UNCONVERGED = "unconverged"
CHANNELS = "red", "green", "blue"

Meanings = Mapping[str, str | tuple[str, str]]
"""By variable: its meaning, or its meaning and its unit."""

_FORMS = {
    "{}_low": "lower end of the 95% interval of `{}`",
    "{}_high": "upper end of the 95% interval of `{}`",
    "condition_{}": "`{}` within one condition",
    "{}_difference": "`{}` less the other's; intervals hold for all pairs at once",
    "other_{}": "the `{}` that is compared with",
}


@dataclass(frozen=True)
class Schema:
    """One kind of group."""

    path: str
    meaning: str
    variables: Meanings
    forms: Mapping[str, str] = field(default_factory=dict)
    """Further names that follow from any variable's, each with its meaning: `{}` stands for it."""
    order: Sequence[str] = ()
    """Dimensions that come first in every variable that has them."""

    def describe(self, name: str) -> tuple[str, str] | None:
        """A variable's meaning and unit, or None if it follows from no declaration."""
        if declared := self.variables.get(name):
            return (declared, "") if isinstance(declared, str) else declared
        for form, meaning in {**_FORMS, **self.forms}.items():
            before, after = form.split("{}")
            base = name.removeprefix(before).removesuffix(after)
            if form.format(base) == name and (found := self.describe(base)):
                return meaning.format(base), found[1]
        return None

    def ordered(self, dims: Sequence[Any]) -> list[Any]:
        first = [dim for dim in self.order if dim in dims]
        return first + [dim for dim in dims if dim not in first]


def missing_value(name: str, dtype: np.dtype[Any]) -> Any:
    """What stands where nothing was written: never a number that could be a result."""
    if dtype.kind in "OUT":
        return PENDING if name.endswith("status") else ""
    if dtype.kind == "u":
        raise TypeError(f"{name} is unsigned, and has no value to stand for a missing one")
    return {"f": np.nan, "i": -1, "b": False}[dtype.kind]
