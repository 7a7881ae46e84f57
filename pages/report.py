"""The report: one HTML file that reads as a short paper, made from the store alone."""

import json
import os
import re
from collections.abc import Mapping
from importlib.resources import files

import jinja2
import xarray as xr

from patchyard.pages import views
from patchyard.pages.content import study_of
from patchyard.pages.printing import Printed, drawn_chapter, print_chapter, printed_chapter
from patchyard.pages.style import drawing_style, saved
from patchyard.storage.locations import Location, locate
from patchyard.storage.results.reading import open_results, report_of
from patchyard.studies.errors import InputError

Url = str | os.PathLike[str]


def write_report(
    store: Url,
    output: Url | None = None,
    figures: Url | None = None,
    *,
    printed: Mapping[str, Printed | None] | None = None,
) -> str:
    """Write a store's report, by default beside it, and return where it is.

    With `figures`, also write each figure into that folder as PDF and SVG. `printed` holds, by
    group, chapters that are already drawn.
    """
    results, target = open_results(store), locate(output) if output else report_of(locate(store))
    if target.is_folder():
        raise InputError(f"{target} is a folder. Give the name of an HTML file.")
    given = _exported(results, locate(figures)) if figures else printed or {}
    target.write(report_page(results, given).encode())
    return target.url


def report_page(results: xr.DataTree, printed: Mapping[str, Printed | None]) -> str:
    """The page. It draws the chapters that `printed` lacks, and needs Matplotlib for no more."""
    found = (
        printed[path] if path in printed else printed_chapter(results, path)
        for path, _ in views.groups(results)
    )
    chapters, study = [chapter for chapter in found if chapter], study_of(results)
    paragraphs = [line for chapter in chapters for line in chapter["methods"].splitlines()]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
    return template.render(
        title=study["title"] or study["name"],
        chapters=chapters,
        citations=sorted({citation for chapter in chapters for citation in chapter["citations"]}),
        methods=list(dict.fromkeys(paragraphs[::-1]))[::-1],
        complete=results.attrs["complete"],
        warnings=views.warnings(results),
        seed=study["seed"],
        study=json.dumps(study, indent=2, ensure_ascii=False),
        versions=json.loads(results.attrs["versions"]),
    )


def _exported(results: xr.DataTree, folder: Location) -> dict[str, Printed | None]:
    """Every chapter, with its figures also written into the folder."""
    printed: dict[str, Printed | None] = {}
    taken: set[str] = set()
    with drawing_style():
        for path, _ in views.groups(results):
            chapter = drawn_chapter(results, path)
            for figure in chapter.figures if chapter else ():
                stem = re.sub(r"[^\w.-]+", "-", f"{path}-{figure.name}")[:120]
                while stem in taken:
                    stem += "_"
                taken.add(stem)
                for kind in ("pdf", "svg"):
                    (folder / f"{stem}.{kind}").write(saved(figure.drawing, kind))
            printed[path] = chapter and print_chapter(chapter)
    return printed
