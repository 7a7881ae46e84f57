"""Which view shows each kind of group, and what they give for a whole store."""

import json
from collections.abc import Iterator

import xarray as xr

from patchyard.pages import (
    choices,
    datasets,
    dictionaries,
    faces,
    networks,
    normals,
    observers,
    predictions,
    recognition,
)
from patchyard.pages.content import Table, View, group
from patchyard.storage.results.definitions import missed_corrections
from patchyard.storage.results.reading import damage_warnings

# By the first part of a group's path, in the order of the report.
VIEWS: dict[str, View] = {
    "recognition": recognition.VIEW,
    "choices": choices.VIEW,
    "observers": observers.VIEW,
    "normals": normals.VIEW,
    "predictions": predictions.PREDICTIONS,
    "encoded": predictions.ENCODED,
    "features": dictionaries.VIEW,
    "networks": networks.VIEW,
    "datasets": datasets.VIEW,
    "faces": faces.VIEW,
}


def groups(results: xr.DataTree) -> Iterator[tuple[str, View]]:
    """The path and view of each group that the store holds so far."""
    for kind, view in VIEWS.items():
        for path in results.attrs["groups"]:
            if path.partition("/")[0] == kind and f"/{path}" in results.groups:
                yield path, view


def result_tables(results: xr.DataTree) -> list[tuple[str, Table]]:
    return [
        (path, table)
        for path, view in groups(results)
        for table in view.tables(group(results, path))
    ]


def warnings(results: xr.DataTree) -> list[str]:
    found = damage_warnings(results.attrs)
    places: dict[str, list[str]] = {}
    for path, view in groups(results):
        for warning in view.warnings(group(results, path)):
            places.setdefault(warning, []).append(path)
    found += [f"In {', '.join(paths)}, {warning}" for warning, paths in places.items()]
    return [*found, *outdated(results)]


def outdated(results: xr.DataTree) -> Iterator[str]:
    """A line for each group whose figures a later correction changes."""
    for path, _ in groups(results):
        attrs = results[path].attrs
        if missed := missed_corrections(path, json.loads(attrs["definition"])):
            yield (
                f"{path} holds the figures of patchyard {attrs['release']}, in which "
                f"{'; '.join(missed)}. `patchyard run --overwrite` computes the corrected ones."
            )
