"""What a lab's server gives a browser for a store: its report, and every table of it as CSV."""

import json
import re
import threading
from functools import lru_cache
from html import escape
from urllib.parse import quote

from patchyard.pages import views
from patchyard.pages.content import Table, group
from patchyard.pages.exports import as_csv
from patchyard.pages.style import drawing_style
from patchyard.storage.files.locations import Location
from patchyard.storage.results.reading import open_results, report_of, root_attributes
from patchyard.studies.errors import InputError

_STYLE = """
body { margin: 0 auto; max-width: 52rem; padding: 1rem; font: 1rem/1.5 system-ui, sans-serif; }
a { color: #005a8f; } dt { margin-top: .8rem; } dd { margin: 0; color: #444; font-size: .85rem; }
"""
_drawing = threading.Lock()  # Matplotlib's settings are global


def report_page(store: Location) -> str:
    """The report as the run wrote it, below a line of links."""
    links = '<a href="tables.html">Tables as CSV</a> <a href="report.html" download>Save report</a>'
    page = report_of(store).read().decode()
    return page.replace("<body>", f"<body><nav>{links}</nav>", 1)


def tables_page(store: Location) -> str:
    entries = "".join(
        f'<dt><a href="tables.csv?table={quote(name)}" download>{escape(name)}</a></dt>'
        f"<dd>{escape(table.caption)}</dd>"
        for name, (_, table) in _tables(store).items()
    )
    title = f"Tables of {escape(store.name)}"
    return (
        f'<!doctype html><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
        f'<a href="report.html">Report</a><h1>{title}</h1><p>Each is saved as CSV, unrounded. '
        f'<a href="tables.csv" download>All in one file</a></p><dl>{entries}</dl>'
    )


def tables_csv(store: Location, name: str | None) -> str:
    """One table, named as its group's path and its own name, or all of them."""
    tables = _tables(store)
    if name and name not in tables:
        raise InputError(f'{store.name} has no table "{name}". tables.html lists them.')
    return as_csv([tables[name]] if name else list(tables.values()))


def file_name(store: Location, table: str | None, suffix: str) -> str:
    stem = f"{store.name.removesuffix('.zarr')} {table or ''}".strip()
    return re.sub(r"[^\w.-]+", "-", stem) + suffix


def _tables(store: Location) -> dict[str, tuple[str, Table]]:
    attributes = root_attributes(store) or {}
    if not attributes.get("complete"):
        raise InputError(f"{store.name} is unfinished. Wait for its run, or run the study again.")
    with _drawing:
        return _read_tables(store, json.dumps(attributes))


@lru_cache(maxsize=4)
def _read_tables(store: Location, _state: str) -> dict[str, tuple[str, Table]]:
    results, found = open_results(store.url), {}
    with drawing_style():
        for path, view in views.groups(results):
            chapter = view.chapter(results, path)
            for table in [*view.tables(group(results, path)), *(chapter.tables if chapter else ())]:
                found[f"{path}/{table.name}"] = path, table
    return found
