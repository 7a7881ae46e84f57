"""An observers analysis in the report."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from patchyard.pages.content import Chapter, Figure, group, study_of
from patchyard.pages.observers import behaviour_figures, ranking, stimulus_figures
from patchyard.pages.observers.comparisons import difference_rows, further_tables
from patchyard.pages.observers.exclusions import exclusions
from patchyard.pages.observers.methods import methods
from patchyard.pages.observers.wording import (
    MODEL,
    bracketed,
    ends,
    labels,
    leaders,
    marked_figure,
    marked_table,
    named,
    number,
    summarised,
    word,
)

_DRAWN = 3  # pairs, and representations, that get figures of their own


def chapter(results: xr.DataTree, path: str) -> Chapter:
    node, name = summarised(group(results, path)), path.partition("/")[2]
    title = f"{name} (simulated observers)" if node.attrs["simulated"] else name
    text, citations = methods(name, node, study_of(results)["observers"][name])
    return Chapter(
        f"Observers: {title}",
        findings=[f"In {title}, {finding}" for finding in _findings(node)],
        figures=[marked_figure(node, figure) for figure in _figures(node)],
        tables=[marked_table(node, table) for table in further_tables(node)],
        exclusions=exclusions(title, node),
        methods=text,
        citations=citations,
    )


def _titled(figure: Figure, *parts: str) -> Figure:
    title = ", ".join(parts)
    figure.drawing.suptitle(title, fontsize="medium")
    return replace(figure, name="-".join([figure.name, *parts]))


def _figures(node: xr.Dataset) -> Iterator[Figure]:
    pairs, best = (
        labels(node, "pair"),
        leaders(node["overall_agreement"]) if "spearman" in node else [],
    )
    features = labels(node, "features") if "features" in node.coords else []
    if best and len(features) > _DRAWN:
        features = [best[0]["features"]]
    if best and len(pairs) > 1:
        yield ranking.across_pairs(node, best[0]["features"])
    for index, pair in enumerate(pairs if len(pairs) <= _DRAWN else pairs[:1]):
        own = node.isel(pair=index)
        if features:
            yield _titled(stimulus_figures.stimuli(own), pair)
        if "d_prime" in own:
            yield _titled(behaviour_figures.behaviour(own), pair)
        if features and index == 0:
            yield stimulus_figures.plane(node)
        for each in features if "error" in own else ():
            yield _titled(behaviour_figures.performance(own.sel(features=each)), pair, each)
        if best:
            for each in features:
                yield _titled(behaviour_figures.scatter(own.sel(features=each)), pair, each)
            yield _titled(ranking.ranking(own), pair)
        if "decision_image" in own:
            yield _titled(stimulus_figures.decision_images(own), pair)


def _findings(node: xr.Dataset) -> Iterator[str]:
    pairs = labels(node, "pair")
    scope = f"on {pairs[0]}" if len(pairs) == 1 else f"on average over {len(pairs)} pairs"
    if "d_prime" in node:
        subjects = node.sizes["subject"]
        d_prime = float(node["overall_group_d_prime"])
        error = float(node["overall_group_subject_mean"].sel(measure="error"))
        yield (
            f"{node.sizes['trial']:,} trials of {subjects:,} subject{'s' * (subjects != 1)} give, "
            f"{scope}, a mean d′ of {number(d_prime, '.3f')} and an error of "
            f"{number(error, '.2%')}."
        )
    if "truth_error" in node and (best := leaders(-node["overall_truth_error"])):
        error = float(node["overall_truth_error"].sel(best[0]))
        whose = "shared by" if len(best) > 1 else "that of"
        yield f"the lowest error with true labels {scope} is {whose} {named(best)}: {error:.1%}."
    if "spearman" in node and (best := leaders(node["overall_agreement"])):
        yield _best(node, best, scope)


def _best(node: xr.Dataset, best: list[dict[str, str]], scope: str) -> str:
    parts = []
    for measure in labels(node, "measure"):
        own = node.sel(best[0]).sel(measure=measure)
        r, ceiling = float(own["overall_spearman"]), float(own["overall_ceiling"])
        interval = ends(own, "spearman")[1:, 0] if node.sizes["pair"] == 1 else (np.nan, np.nan)
        parts.append(f"{bracketed(r, *interval)} with {word(measure)} (ceiling {number(ceiling)})")
    text = (
        f"distance from the hyperplane of {named(best)} follows the responses "
        f"{'equally well, and ' if len(best) > 1 else ''}best {scope}: r is {'; '.join(parts)}."
    )
    if node.sizes["pair"] == 1 and len(differences := difference_rows(node, best[0])):
        clear = differences.assign(clear=differences["p"] < 0.05).groupby(MODEL)["clear"].any()
        text += (
            f" Of the other models, {clear.sum()} of {len(clear)} differ from it in some measure "
            "(paired, P < 0.05, uncorrected)."
        )
    return text
