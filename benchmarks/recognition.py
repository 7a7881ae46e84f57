"""The 350 published ORL splits, from 80,000 features for each image to predictions."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.development import read
from benchmarks.rows import Row, timed
from patchyard.methods import UniversalFeatures
from patchyard.methods.images import resize
from patchyard.methods.recognition.classifiers import fit_classifier, inner_products
from patchyard.storage.readers.builtin import published_splits

ORL = "builtin:orl-64"
SAMPLE = slice(25, None, 50)  # the splits that the peer runs: one for each number of shots


def _ours(features, classes, splits):
    gram, predicted = inner_products(features, features), []
    for train in splits:
        products = gram[train]
        fitted = fit_classifier("softmax", products[:, train], classes[train], classes.max() + 1)
        predicted.append(np.delete(fitted.scores(products.T).argmax(axis=1), train))
    return predicted


def _theirs(features, classes, splits):
    peer = make_pipeline(PCA(0.95), StandardScaler(), LogisticRegression(C=np.inf, max_iter=1000))
    return [
        peer.fit(features[train], classes[train]).predict(np.delete(features, train, axis=0))
        for train in splits
    ]


def compare(features, classes):
    splits = [train for shots in range(2, 9) for train in published_splits(ORL, shots)]
    seconds, ours = timed(_ours, features, classes, splits)
    sampled, theirs = timed(_theirs, features, classes, splits[SAMPLE])
    slow = sampled * len(splits) / len(theirs)
    equal = np.mean(np.concatenate(ours[SAMPLE]) == np.concatenate(theirs))
    if equal < 0.99:
        raise AssertionError(f"Only {equal:.1%} of predictions equal scikit-learn's")
    detail = (
        f"{seconds:.1f} s against {slow:,.0f} s, scaled from {len(theirs)} splits; "
        f"{equal:.1%} of predictions equal"
    )
    against = "scikit-learn's PCA, scaler and logistic regression"
    return Row("The 350 ORL splits", against, slow / seconds, 150, detail)


def rows():
    images, classes = read(ORL)
    sparse = UniversalFeatures().fit(read("builtin:olshausen")[0])
    yield compare(sparse.transform([resize(image, (32, 32)) for image in images]), classes)
