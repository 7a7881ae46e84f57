"""One group's chapter as plain text, with its figures rendered: what a worker hands the report."""

import base64
from dataclasses import replace
from typing import TypedDict

import xarray as xr

from patchyard.pages.content import Chapter, Figure, Table, group
from patchyard.pages.style import drawing_style, saved
from patchyard.pages.views import VIEWS


class PrintedFigure(TypedDict):
    caption: str
    source: str
    """A data URL."""


class PrintedTable(TypedDict):
    caption: str
    columns: list[str]
    rows: list[list[str]]
    numeric: list[bool]


class Printed(TypedDict):
    """A `Chapter` that JSON can hold."""

    title: str
    findings: list[str]
    figures: list[PrintedFigure]
    tables: list[PrintedTable]
    exclusions: list[str]
    methods: str
    citations: list[str]


def printed_chapter(results: xr.DataTree, path: str) -> Printed | None:
    """The chapter of a group, if it has one.

    `results` needs only the store's inputs and the groups of this group's analysis.
    """
    with drawing_style():
        chapter = drawn_chapter(results, path)
        return chapter and print_chapter(chapter)


def drawn_chapter(results: xr.DataTree, path: str) -> Chapter | None:
    """Call this, and `print_chapter`, under `drawing_style`."""
    view, node = VIEWS.get(path.partition("/")[0]), group(results, path)
    if view is None:
        return None
    if not node.attrs["complete"]:
        return Chapter(f"{path} (unfinished)", tables=view.tables(node))
    chapter = view.chapter(results, path)
    return chapter and replace(chapter, tables=[*view.tables(node), *chapter.tables])


def print_chapter(chapter: Chapter) -> Printed:
    return Printed(
        title=chapter.title,
        findings=list(chapter.findings),
        figures=[_figure(figure) for figure in chapter.figures],
        tables=[_table(table) for table in chapter.tables],
        exclusions=list(chapter.exclusions),
        methods=chapter.methods,
        citations=list(chapter.citations),
    )


def _figure(figure: Figure) -> PrintedFigure:
    picture = base64.b64encode(saved(figure.drawing, "png")).decode()
    return PrintedFigure(caption=figure.caption, source=f"data:image/png;base64,{picture}")


def _table(table: Table) -> PrintedTable:
    return PrintedTable(
        caption=table.caption,
        columns=[str(column) for column in table.shown.columns],
        rows=[[str(cell) for cell in row] for row in table.shown.to_numpy()],
        numeric=table.numeric,
    )
