"""How predicted labels and kept features are shown."""

import numpy as np
import pandas as pd
import xarray as xr

from patchyard.pages.content import Chapter, Table, View, group
from patchyard.storage.schema.recognition import NO_CLASS
from patchyard.storage.schema.variables import DONE


def _tables(node: xr.Dataset) -> list[Table]:
    labels = pd.Series(node["label"].values.astype(object))
    done = node["status"].values == DONE
    answers = node["class"].values.tolist() + ([NO_CLASS] if node.attrs.get("reject") else [])
    counts = labels[done].value_counts().reindex(answers, fill_value=0)
    shown = pd.DataFrame({"label": counts.index, "images": [f"{count:,}" for count in counts]})
    best = np.max(node["score"].values, axis=1)
    tidy = pd.DataFrame({"image": node["image"].values.tolist(), "label": labels, "score": best})
    tidy = tidy[labels.isin(counts.index) | ~done]  # the classes may have been narrowed
    caption = f"Images given each label, of {len(labels):,}. CSV and JSON list every image."
    return [Table("labels", caption, shown, tidy)]


def _chapter(results: xr.DataTree, path: str) -> Chapter:
    node = group(results, path)
    told = (
        f"The {node.sizes['image']:,} images of {node.attrs['dataset']} were labelled by "
        f"{node.attrs['classifier']} on {node.attrs['features']}, fitted to all of "
        f"{node.attrs['train']}."
    )
    methods = told
    if rate := node.attrs.get("reject"):
        methods += (
            f' An image got "{NO_CLASS}" if its highest score was below a threshold, which was set '
            f"on held-out training images to reject at most {100 * rate:g}% of images like them."
        )
    return Chapter(f"Predictions: {path.partition('/')[2]}", findings=[told], methods=methods)


def _encoded(results: xr.DataTree, path: str) -> Chapter:
    node = group(results, path)
    told = (
        f"The store keeps {node.sizes['feature']:,} features for each of the "
        f"{node.sizes['image']:,} images of {node.attrs['dataset']}, in {path}."
    )
    return Chapter("", findings=[told])


PREDICTIONS = View(_chapter, _tables)
ENCODED = View(_encoded)
