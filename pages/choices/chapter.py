"""A choices analysis in the report."""

import json
from collections.abc import Iterator

import xarray as xr

from patchyard.methods.choices.ceiling import DEFINED, UNFITTED
from patchyard.pages.choices import figures
from patchyard.pages.choices.findings import findings
from patchyard.pages.choices.methods import methods
from patchyard.pages.choices.tables import (
    further_tables,
    observers_only,
    pictured,
    rankings,
    rivals,
)
from patchyard.pages.content import Chapter, Figure, group, study_of
from patchyard.pages.observers.wording import (
    SIMULATED_WARNING,
    heading,
    marked_figure,
    marked_table,
)
from patchyard.storage.schema.answers import why_dropped
from patchyard.studies.wording import counted


def chapter(results: xr.DataTree, path: str) -> Chapter:
    node, name = observers_only(group(results, path)), path.partition("/")[2]
    text, citations = methods(name, node, study_of(results)["choices"][name])
    return Chapter(
        f"Choices: {heading(node, name)}",
        findings=findings(node),
        figures=[marked_figure(node, figure) for figure in _figures(node)],
        tables=[marked_table(node, table) for table in further_tables(node)],
        exclusions=list(_exclusions(node)),
        methods=text,
        citations=citations,
    )


def _figures(node: xr.Dataset) -> Iterator[Figure]:
    fitted, observer = rankings(node), next(iter(rivals(node)), None)
    yield figures.ladder(node) if fitted else figures.behaviour(node)
    if node.sizes["truth"]:
        yield figures.confusions(node, observer)
    if not fitted:
        return
    yield from figures.depth_curves(node)
    yield figures.scatter(node, observer or fitted[0][0])
    if models := pictured(node):
        yield figures.mismatches(node, models[0])
    if len(models) == 2:
        yield figures.disputes(node, models)
    yield figures.behaviour(node)


def _exclusions(node: xr.Dataset) -> Iterator[str]:
    if "n_dropped" in node:
        for reason, count in node["n_dropped"].to_series().items():
            yield f"{counted(count, 'rows left out')}: {why_dropped(str(reason))}."
    if missed := int(node["n_missed"].sum()):
        yield f"{counted(missed, 'trials')} with no answer: wrong in κ, and in no other figure."


def warnings(node: xr.Dataset) -> list[str]:
    found: list[str] = json.loads(node.attrs["warnings"])
    if node.attrs["simulated"]:
        found.append(SIMULATED_WARNING)
    if not node.attrs["identified"]:
        found.append(
            "the stimuli are named only by their classes, so κ and the baselines are undefined. "
            'Set "stimulus" to a column that names each picture.'
        )
    elif node.attrs["majority"] and node.attrs["complete"] and node["kappa_people"].isnull():
        found.append(
            "with no true class, κ between people is undefined: each is part of the majority that "
            'judges the other. Give the dataset "labels", or the trials a "truth".'
        )
    if "explained_status" in node and node.attrs["complete"]:
        for reason in sorted(set(node["explained_status"].values.flat) - {DEFINED, UNFITTED}):
            found.append(f"`explained` is undefined where {reason}. Read the gain in nats.")
    return found
