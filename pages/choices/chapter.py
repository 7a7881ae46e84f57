"""A choices analysis in the report."""

import json
from collections.abc import Iterator, Mapping

import xarray as xr

from patchyard.pages.choices import figures
from patchyard.pages.choices.findings import findings
from patchyard.pages.choices.methods import methods
from patchyard.pages.choices.tables import further_tables, pictured, ranked
from patchyard.pages.content import Chapter, Figure, group, study_of
from patchyard.pages.observers.wording import (
    SIMULATED_WARNING,
    heading,
    marked_figure,
    marked_table,
)
from patchyard.storage.plurals import counted
from patchyard.storage.schema.answers import why_dropped

_FEW = 20  # answers to a stimulus, below which other people are a weak ceiling


def chapter(results: xr.DataTree, path: str) -> Chapter:
    node, name = group(results, path), path.partition("/")[2]
    text, citations = methods(name, node, study_of(results)["choices"][name])
    models = ranked(node)
    best = models[0] if models else None
    return Chapter(
        f"Choices: {heading(node, name)}",
        findings=findings(node, models),
        figures=[marked_figure(node, figure) for figure in _figures(node, best)],
        tables=[marked_table(node, table) for table in further_tables(node, best)],
        exclusions=list(_exclusions(node)),
        methods=text,
        citations=citations,
    )


def _figures(node: xr.Dataset, best: Mapping[str, str] | None) -> Iterator[Figure]:
    yield figures.ladder(node) if best else figures.behaviour(node)
    if node.sizes["truth"]:
        yield figures.confusions(node, best)
    if not best:
        return
    yield from figures.depth_curves(node)
    yield figures.scatter(node, best)
    if models := pictured(node):
        yield figures.mismatches(node, models[0])
        if models[0] != models[1]:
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
    if "explained" not in node or not node.attrs["complete"]:
        return found
    if not node["explained"].count():
        found.append(
            "other people's answers predict no better than the class, so `explained` is undefined. "
            "It takes several people's answers to a stimulus."
        )
    elif (each := float(node["counts"].sum("answer").median())) < _FEW:
        found.append(
            f"with about {each:.0f} answers to a stimulus, other people are a weak ceiling, and "
            "`explained` can pass 100%."
        )
    return found
