"""Names and numbers as they are shown, and the mark on all that comes from simulated observers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from patchyard.methods.behaviour.summary import summarise
from patchyard.pages.content import Figure, Table
from patchyard.storage.schema.observers import AVERAGED, OVERALL

MODEL = ["features", "learner"]
AXES = {"error": "error (%)", "rt": "reaction time (s)"}
SCALE = {"error": 100}
SIMULATED_WARNING = "the observers are simulated, so these results say nothing about people."
_WORDS = {"rt": "reaction time", "truth": "true labels", "subject": "subject's labels"}
_NAMED = 3  # models in one sentence
_SIMULATED = "Simulated observers"


def word(measure: Any) -> str:
    return _WORDS.get(str(measure), str(measure))


def labels(node: xr.Dataset, dimension: str) -> list[str]:
    return [str(label) for label in node[dimension].values]


def estimate(node: xr.Dataset, name: str, column: str) -> dict[str, xr.DataArray]:
    """A stored estimate and its interval, as columns."""
    return {column: node[name], "low": node[f"{name}_low"], "high": node[f"{name}_high"]}


def summarised(node: xr.Dataset) -> xr.Dataset:
    """The group with its means. They are derived if it is of 1.0.0, unfinished or narrowed."""
    if node.attrs["complete"] and node.attrs.get("subjects") == node.sizes.get("subject", 0):
        return node
    return node.assign(summarise(node, AVERAGED, OVERALL))


def kappa_scope(node: xr.Dataset) -> str:
    """The conditions that κ is the mean within, to follow it in a sentence."""
    columns = " and ".join(node.attrs.get("kappa_within", "").rsplit(", ", 1))
    return f", as the mean within the conditions of {columns}" if columns else ""


def corrected(node: xr.Dataset, number_of: str) -> str:
    """A sentence on comparisons. Releases that stored no `kappa_within` corrected none."""
    done = "corrected" if "kappa_within" in node.attrs else "not corrected"
    return f" Intervals of comparisons are {done} for the number of {number_of}."


def ends(node: xr.Dataset, name: str) -> NDArray[Any]:
    """(value, low or high; ...): a stored estimate and its interval."""
    return np.array([node[name + end].values for end in ("", "_low", "_high")])


def leaders(scores: xr.DataArray) -> list[dict[str, str]]:
    """The models that tie for the highest score, of those that have one."""
    known = scores.transpose(*MODEL).to_series().dropna()
    best = known[np.isclose(known, known.max(), rtol=0, atol=1e-9)]
    return [dict(zip(MODEL, model, strict=True)) for model in best.index]


def listed(names: Sequence[str], rest: str = "others") -> str:
    """Such as "a, b and c". The end of a long list is counted."""
    if len(names) > _NAMED:
        names = [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} {rest}"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def named(models: Sequence[dict[str, str]]) -> str:
    return listed([f"{each['learner']} on {each['features']}" for each in models], "other models")


def heading(node: xr.Dataset, name: str) -> str:
    """An analysis's name as a title."""
    marked = node.attrs["simulated"] and "simulated" not in name.lower()
    return f"{name} (simulated observers)" if marked else name


def rows(columns: dict[str, xr.DataArray], *order: str) -> pd.DataFrame:
    """A row for each combination of these dimensions' labels."""
    bare = {name: column.reset_coords(drop=True) for name, column in columns.items()}
    return xr.Dataset(bare).to_dataframe(order).reset_index()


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


def pivoted(tidy: pd.DataFrame, keys: list[str], across: str, cells: Any) -> pd.DataFrame:
    """A column of cells for each value of `across`, which varies fastest in `tidy`."""
    names = [word(name) for name in tidy[across].unique()]
    body = pd.DataFrame(np.reshape(list(cells), (-1, len(names))), columns=names)
    return pd.concat([tidy[keys].iloc[:: len(names)].reset_index(drop=True), body], axis=1)


def marked_table(node: xr.Dataset, table: Table) -> Table:
    if not node.attrs["simulated"]:
        return table
    tidy = table.tidy.assign(simulated=True)
    return replace(table, caption=f"{_SIMULATED}. {table.caption}", tidy=tidy)


def marked_figure(node: xr.Dataset, figure: Figure) -> Figure:
    """The mark is also drawn in the figure, which is exported without its caption."""
    if not node.attrs["simulated"]:
        return figure
    title = ": ".join(filter(None, [_SIMULATED, figure.drawing.get_suptitle()]))
    figure.drawing.suptitle(title, fontsize="medium")
    return replace(figure, caption=f"{_SIMULATED}. {figure.caption}")
