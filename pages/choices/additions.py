"""How the race model and psychometric functions join the chapter of their analysis."""

from dataclasses import replace
from types import ModuleType

import xarray as xr

from patchyard.pages.choices import psychometric, race
from patchyard.pages.choices.tables import observers_only
from patchyard.pages.content import Chapter, Table, View, group
from patchyard.pages.observers.wording import marked_figure, marked_table


def _present(node: xr.Dataset) -> list[ModuleType]:
    parts = {"guess_rate": psychometric, "race_status": race}
    return [part for name, part in parts.items() if name in node and node.attrs["complete"]]


def with_additions(view: View) -> View:
    def chapter(results: xr.DataTree, path: str) -> Chapter | None:
        whole, node = view.chapter(results, path), observers_only(group(results, path))
        assert whole is not None
        for more in (each.part(node) for each in _present(node)):
            whole = replace(
                whole,
                findings=[*whole.findings, *more.findings],
                figures=[*whole.figures, *(marked_figure(node, each) for each in more.figures)],
                tables=[*whole.tables, *(marked_table(node, each) for each in more.tables)],
                methods=f"{whole.methods}\n{more.methods}",
            )
        return whole

    def tables(node: xr.Dataset) -> list[Table]:
        node = observers_only(node)
        more = [marked_table(node, each) for part in _present(node) for each in part.tables(node)]
        return [*view.tables(node), *more]

    def warnings(node: xr.Dataset) -> list[str]:
        more = [each for part in _present(node) for each in part.warnings(node)]
        return [*view.warnings(node), *more]

    return replace(view, chapter=chapter, tables=tables, warnings=warnings)
