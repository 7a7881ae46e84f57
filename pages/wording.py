"""Names and numbers as they are shown."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from patchyard.methods.arrays import Array
from patchyard.methods.labelled import ENDS

AXES = {"error": "error (%)", "rt": "reaction time (s)"}
SCALE = {"error": 100}
_WORDS = {"rt": "reaction time", "truth": "true labels", "subject": "subject's labels"}
_NAMED = 3  # in one sentence


def word(measure: Any) -> str:
    return _WORDS.get(str(measure), str(measure))


def labels(node: xr.Dataset, dimension: str) -> list[str]:
    return [str(label) for label in node[dimension].values]


def ends(node: xr.Dataset, name: str) -> Array:
    """(value, low or high; ...): a stored estimate and its interval."""
    return np.array([node[name + end].values for end in ENDS])


def listed(names: Sequence[str], rest: str = "others") -> str:
    """Such as "a, b and c". The end of a long list is counted."""
    if len(names) > _NAMED:
        names = [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} {rest}"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def number(value: float, form: str = ".2f") -> str:
    """What rounds to 0 has no minus sign."""
    return "-" if np.isnan(value) else format(value, form.replace(".", "z."))


def bracketed(value: float, low: float, high: float, *, form: str = "+.2f") -> str:
    interval = "" if np.isnan(low) else f" [{number(low, form)}, {number(high, form)}]"
    return number(value, form) + interval


def within(value: float, low: float, high: float, *, form: str = ".2f", unit: str = "") -> str:
    """An estimate in a sentence."""
    interval = f" (95% interval {number(low, form)} to {number(high, form)})"
    return number(value, form) + unit + ("" if np.isnan(low) else interval)


def kappa_scope(node: xr.Dataset) -> str:
    """The conditions that κ is the mean within, to follow it in a sentence."""
    columns = " and ".join(node.attrs.get("kappa_within", "").rsplit(", ", 1))
    return f", as the mean within the conditions of {columns}" if columns else ""


def corrected(node: xr.Dataset, number_of: str) -> str:
    """A sentence on comparisons. Releases that stored no `kappa_within` corrected none."""
    done = "corrected" if "kappa_within" in node.attrs else "not corrected"
    return f" Intervals of comparisons are {done} for the number of {number_of}."
