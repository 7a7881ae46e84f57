import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from small_study import bars, scenes, write_study

from patchyard.methods import UniversalFeatures
from patchyard.methods.representations.sparse import Sparse

IMAGES, LABELS = bars()
STUDY = """
seed = 3
datasets.bars.images = "bars.npz"
encode.bars.dataset = "bars"
[features]
paper = { type = "sparse", scenes = "scenes.npz", atoms = 12, patch = 4 }
best = { type = "sparse", scenes = "scenes.npz", atoms = 12, patch = 4, preset = "few-shot", lighting = 0 }
"""  # noqa: E501


@pytest.fixture(scope="module")
def fitted():
    return UniversalFeatures(atoms=12, patch=4, seed=3).fit(scenes())


@pytest.fixture(scope="module")
def results(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("universal")
    return run(str(write_study(folder, STUDY)), str(folder / "small.zarr"))


@pytest.mark.parametrize("name", ["paper", "best"])
def test_from_a_node_it_gives_exactly_the_flows_features(results, name):
    features = UniversalFeatures.from_node(results[f"features/{name}"]).transform(IMAGES)
    np.testing.assert_array_equal(features, results[f"encoded/bars/{name}"]["encoding"])


def test_fitted_on_the_same_scenes_and_seed_it_gives_exactly_the_flows_features(results, fitted):
    expected = results["encoded/bars/paper"]["encoding"]
    np.testing.assert_array_equal(fitted.transform(IMAGES), expected)


def test_a_node_without_a_dictionary_is_refused(results):
    with pytest.raises(ValueError, match="features/<name>"):
        UniversalFeatures.from_node(results["datasets/bars"])


def test_every_key_of_a_study_that_changes_the_features_is_a_parameter():
    keys = set(Sparse.model_fields) - {"type", "sweep", "augment"}
    assert set(UniversalFeatures().get_params()) == keys | {"seed", "whitened"}


def test_clones_and_pickles_keep_what_was_learned(fitted):
    for copy in clone(fitted), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(copy.transform(IMAGES), fitted.transform(IMAGES))


def test_cross_validating_a_pipeline_equals_encoding_first(fitted):
    expected = cross_val_score(RidgeClassifier(), fitted.transform(IMAGES), LABELS)
    scores = cross_val_score(make_pipeline(fitted, RidgeClassifier()), IMAGES, LABELS)
    np.testing.assert_array_equal(scores, expected)


def test_a_search_may_vary_how_it_encodes_but_not_how_it_learned(fitted):
    pipeline = make_pipeline(fitted, RidgeClassifier())
    search = GridSearchCV(pipeline, {"universalfeatures__pooling": [100]}, cv=2)
    assert search.fit(IMAGES, LABELS).best_estimator_[-1].n_features_in_ == 12
    assert fitted.pooling is None
    with pytest.raises(ValueError, match="atoms is 24, but the dictionary was learned with 12"):
        clone(fitted).set_params(atoms=24).transform(IMAGES)


def test_it_never_learns_from_the_images_that_it_encodes(fitted):
    with pytest.raises(NotFittedError, match=r"fit\(scenes\)"):
        make_pipeline(UniversalFeatures(), RidgeClassifier()).fit(IMAGES, LABELS)
    with pytest.raises(NotFittedError):
        UniversalFeatures().fit(IMAGES, LABELS)
    with pytest.raises(ValueError, match="has a dictionary already"):
        clone(fitted).fit(IMAGES)
    again = clone(fitted).fit(IMAGES, LABELS)
    np.testing.assert_array_equal(again.dictionary_.basis, fitted.dictionary_.basis)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (IMAGES.reshape(30, -1), r"\(n, height, width\), not \(30, 144\)"),
        (IMAGES[:, :3], r"at least 4×4, not \(3, 12\)"),
        (IMAGES * np.nan, "NaN"),
    ],
)
def test_bad_images_are_named(fitted, images, message):
    with pytest.raises(ValueError, match=message):
        fitted.transform(images)


@pytest.mark.parametrize(
    ("images", "message"),
    [(IMAGES, "at least 20×20"), ([], "too few"), (np.ones((2, 40, 40)), "do not vary")],
)
def test_bad_scenes_are_named(images, message):
    with pytest.raises(ValueError, match=message):
        UniversalFeatures().fit(images)
