import numpy as np
import pytest
from fastrvm import RVC
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from patchyard.methods import (
    KMeansClassifier,
    LogisticClassifier,
    PrototypeClassifier,
    RelevanceVectorClassifier,
    SupportVectorClassifier,
)
from patchyard.methods.learners import LEARNERS, load_learner
from patchyard.methods.learners.space import normalise, spectrum

ESTIMATORS = [
    SupportVectorClassifier(),
    RelevanceVectorClassifier(),
    PrototypeClassifier(),
    KMeansClassifier(),
    LogisticClassifier(),
]
seeds = st.integers(0, 10_000)


def clouds(seed, n=60, width=20, gap=2.0):
    """Two overlapping classes, centred and of unit length, and how often each example occurs."""
    rng = np.random.default_rng(seed)
    signs = np.resize([-1, 1], n)
    x = rng.normal(size=(n, width))
    x[:, 0] += gap * signs / 2
    counts = np.r_[1, 1, rng.integers(0, 4, n - 2)]
    return normalize(x - x.mean(axis=0)), signs, counts


def fit(name, x, signs, counts, values=()):
    return load_learner(name).fit(x @ x.T, signs, counts[None], values)


@parametrize_with_checks(ESTIMATORS)
def test_estimators_pass_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@given(seeds, st.integers(8, 70), st.sampled_from([2, 10, 100]))
def test_svm_matches_libsvm_along_the_whole_grid(seed, n, width):
    x, signs, counts = clouds(seed, n, width)
    x[2] = x[3]  # one stimulus with both labels
    grid = load_learner("svm").grid
    fits = fit("svm", x, signs, counts, grid)
    for g, c in enumerate(grid):
        peer = SVC(kernel="linear", C=c, tol=1e-6).fit(x.repeat(counts, 0), signs.repeat(counts))
        np.testing.assert_allclose(fits.decision[0, g], peer.decision_function(x), 0.02, 0.02)
        np.testing.assert_allclose(fits.length[0, g], np.linalg.norm(peer.coef_), 0.01, 0.01)


@given(seeds, st.integers(8, 70), st.sampled_from([2, 10, 100]))
def test_logistic_regression_matches_scikit_learn(seed, n, width):
    x, signs, counts = clouds(seed, n, width)
    fits = fit("logistic", x, signs, counts, [0.01, 1, 100])
    for g, c in enumerate([0.01, 1, 100]):
        peer = LogisticRegression(C=c, tol=1e-10, solver="newton-cholesky").fit(x, signs, counts)
        np.testing.assert_allclose(fits.decision[0, g], peer.decision_function(x), atol=5e-3)


def test_logistic_regression_converges_on_unscaled_features():
    x, signs, _ = clouds(0, 80, 5)
    x = x * [1, 10, 100, 1000, 3] + 500
    peer = LogisticRegression(tol=1e-10, solver="newton-cholesky").fit(x, signs)
    ours = LogisticClassifier().fit(x, signs)
    np.testing.assert_allclose(ours.decision_function(x), peer.decision_function(x), atol=0.01)


def test_rvm_finds_the_directions_and_predictions_of_fastrvm():
    cosines, equal = [], []
    for seed in range(12):
        x, signs, _ = clouds(seed, 300, 30, gap=3)
        ours = RelevanceVectorClassifier().fit(x[:100], signs[:100])
        peer = RVC(kernel="linear", fit_intercept=True).fit(x[:100], signs[:100])
        normal = peer.dual_coef_ @ peer.relevance_vectors_
        cosines.append((normalize(normal) @ normalize(ours.coef_).T).item())
        equal.append(np.mean(ours.predict(x[100:]) == peer.predict(x[100:])))
        assert 0 < len(ours.support_) < 20
    assert np.median(cosines) > 0.98
    assert np.mean(equal) > 0.95


def test_rvm_with_only_its_offset_has_no_distance_and_predicts_the_commoner_class():
    x, labels = np.tile(np.eye(4), (3, 1)), np.repeat(["a", "b", "b"], 4)
    model = RelevanceVectorClassifier().fit(x, labels)
    assert len(model.support_) == 0
    assert np.isnan(model.distance(x)).all()
    np.testing.assert_allclose(model.decision_function(x), np.log(2), atol=1e-3)


@given(seeds)
def test_prototype_bisects_the_class_means_and_is_kmeans_with_one_centre(seed):
    x, signs, counts = clouds(seed)
    minus, plus = NearestCentroid().fit(x.repeat(counts, 0), signs.repeat(counts)).centroids_
    expected = (x - (plus + minus) / 2) @ (plus - minus) / np.linalg.norm(plus - minus)
    for fits in (fit("prototype", x, signs, counts), fit("kmeans", x, signs, counts, [1])):
        np.testing.assert_allclose(fits.distance[0, 0], expected, atol=1e-10)
        np.testing.assert_allclose(fits.weights[0, 0] @ x, plus - minus, atol=1e-10)
    model = PrototypeClassifier().fit(x.repeat(counts, 0), signs.repeat(counts))
    np.testing.assert_allclose(model.distance(x), expected, atol=1e-10)


@given(seeds, st.integers(2, 6), st.sampled_from([2, 40]))
def test_kmeans_distance_is_from_the_bisector_of_centres_that_lloyd_keeps(seed, k, width):
    x, signs, _ = clouds(seed, 60, width)
    model, nearest = KMeansClassifier(k).fit(x, signs), []
    for sign in (-1, 1):
        centres = model.centers_[model.center_classes_ == sign]
        peer = KMeans(k, init=centres, n_init=1).fit(x[signs == sign])
        np.testing.assert_allclose(peer.cluster_centers_, centres, atol=1e-10)
        nearest.append(centres[peer.predict(x)])
    expected = np.sum((x - np.mean(nearest, axis=0)) * normalize(nearest[1] - nearest[0]), axis=1)
    np.testing.assert_allclose(model.distance(x), expected, atol=1e-8)
    solved = fit("kmeans", x, signs, np.ones(60), [1, k])
    np.testing.assert_allclose(solved.distance[0, 1], expected, atol=1e-8)


def test_kmeans_clusters_as_tightly_as_ten_restarts_of_scikit_learn():
    ratios = []
    for seed, width in enumerate([2, 5, 20, 100] * 2):
        x, signs, _ = clouds(seed, 120, width)
        centres, own = KMeansClassifier(5).fit(x, signs).centers_[:5], x[signs < 0]
        squares = ((own[:, None] - centres) ** 2).sum(axis=-1).min(axis=1).sum()
        ratios.append(squares / KMeans(5, n_init=10, random_state=0).fit(own).inertia_)
    assert np.mean(ratios) < 1.02


@pytest.mark.parametrize("name", LEARNERS)
def test_a_count_is_the_same_as_repeating_an_example(name):
    x, signs, counts = clouds(3)
    values = {"svm": [1], "logistic": [1], "kmeans": [1]}.get(name, [])
    counted = fit(name, x, signs, counts, values).distance[0, 0].repeat(counts)
    rows = np.arange(len(x)).repeat(counts)
    repeated = fit(name, x[rows], signs[rows], np.ones(len(rows)), values).distance[0, 0]
    np.testing.assert_allclose(counted, repeated, atol=2e-3)


@pytest.mark.parametrize("name", LEARNERS)
def test_identical_stimuli_or_one_class_give_no_hyperplane(name):
    learner, signs = load_learner(name), np.array([-1, 1, 1, -1, 1])
    for gram in (np.zeros((5, 5)), np.full((5, 5), 0.3)):
        fits = learner.fit(gram, signs, np.ones((1, 5)), learner.grid)
        assert np.isnan(fits.distance).all()
        assert np.isfinite(fits.decision).all()
    fits = learner.fit(np.eye(5), signs, np.array([signs > 0, signs < 0]), learner.grid)
    assert np.isnan(fits.distance).all()
    assert (fits.decision[0] > 0).all()
    assert (fits.decision[1] < 0).all()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_a_step_of_the_distance_against_its_gradient_lands_on_the_boundary(estimator):
    x, signs, _ = clouds(1, width=3, gap=3)
    model, point = estimator.fit(x, signs), x[:1]
    gradient = (model.distance(point + 1e-6 * np.eye(3)) - model.distance(point)) / 1e-6
    assert np.linalg.norm(gradient) == pytest.approx(1, abs=1e-6)
    if not isinstance(model, KMeansClassifier):
        landed = point - model.distance(point) * gradient
        assert model.decision_function(landed) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [SupportVectorClassifier(0), LogisticClassifier(np.nan), KMeansClassifier(0)],
    ids=str,
)
def test_a_bad_hyperparameter_is_named(estimator):
    with pytest.raises(ValueError, match=r"^(C|n_clusters) "):
        estimator.fit(*clouds(0)[:2])


def test_the_space_is_every_principal_component_at_unit_length():
    x = np.random.default_rng(0).normal(3, 1, (12, 40))
    pca = PCA().fit(x)
    scores = normalize(pca.transform(x))
    gram, scale = normalise(x @ x.T)
    np.testing.assert_allclose(gram, scores @ scores.T, atol=1e-10)
    np.testing.assert_allclose(1 / scale, np.linalg.norm(x - x.mean(axis=0), axis=1))
    np.testing.assert_allclose(spectrum(x @ x.T), pca.explained_variance_[:-1])


def test_the_relevance_vector_machine_does_not_mind_a_large_mean():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    x = rng.normal(size=(200, 10)) + 1.2 * y[:, None]
    near, far = (RelevanceVectorClassifier().fit(x[:100] + by, y[:100]) for by in (0, 1000))
    assert far.score(x[100:] + 1000, y[100:]) > 0.9
    np.testing.assert_allclose(far.distance(x + 1000), near.distance(x), atol=1e-4)
