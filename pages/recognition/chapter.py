"""A recognition analysis in the report."""

import xarray as xr

from patchyard.pages.citations import SHAN_COTTRELL
from patchyard.pages.content import Chapter, group
from patchyard.pages.recognition.figures import confusions, error_curves
from patchyard.pages.recognition.findings import finding, ranking
from patchyard.pages.recognition.tables import difference_tables, mean_errors, summarised

_CLASSIFIERS = {
    "softmax": "softmax regression without a penalty, on the principal components that hold 95% of "
    "the training variance, each scaled to unit variance (Shan & Cottrell, 2008)",
    "ridge": "ridge regression to one-hot targets, with a penalty of 5% of the mean eigenvalue",
}


def chapter(results: xr.DataTree, path: str) -> Chapter:
    node, name = summarised(group(results, path)), path.partition("/")[2]
    best = ranking(node).iloc[0]
    model = {"features": best["features"], "classifier": best["classifier"]}
    return Chapter(
        f"Recognition: {name}",
        findings=[finding(name, node)],
        figures=[error_curves(node, mean_errors(node)), *confusions(node, model)],
        tables=difference_tables(node),
        methods=_methods(name, node),
        citations=[SHAN_COTTRELL],
    )


def _methods(name: str, node: xr.Dataset) -> str:
    kind = "published" if node.attrs["published_splits"] else "random"
    test = node.attrs["test"]
    tested = f"the {node.sizes['test_image']:,} images of {test}" if test else "all other images"
    classifiers = "; and ".join(_CLASSIFIERS[str(each)] for each in node["classifier"].values)
    return (
        f"For {name}, each of {node.sizes['split']} {kind} splits trained on "
        f"{', '.join(map(str, node['shots'].values))} images of each of the "
        f"{node.sizes['class']} classes of {node.attrs['dataset']}, and tested on {tested}.\n"
        f"Classifiers saw training images only: {classifiers}. Intervals are t intervals over "
        "splits, cut to the range of an error. Splits share images, so they describe this "
        "dataset and not a new one."
    )
