"""An opened store, as a notebook shows it."""

from html import escape

import xarray as xr

from patchyard.pages.content import study_of
from patchyard.pages.views import result_tables, warnings


def as_html(results: xr.DataTree) -> str:
    """Its warnings and main tables, and then, folded away, xarray's view of every variable."""
    study = study_of(results)
    parts = [f"<h3>{escape(study.get('title') or study['name'])}</h3>"]
    notes = [] if results.attrs["complete"] else ["This store is unfinished."]
    parts += [f"<p><b>Warning:</b> {escape(note)}</p>" for note in (*notes, *warnings(results))]
    for path, table in result_tables(results):
        parts.append(f"<p><b>{escape(path)}</b>: {escape(table.caption)}</p>")
        parts.append(table.shown.to_html(index=False, escape=True))
    variables = xr.DataTree._repr_html_(results)
    parts.append(f"<details><summary>Every variable</summary>{variables}</details>")
    return "\n".join(parts)
