import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifierCV
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from patchyard.methods.recognition.classifiers import (
    calibrate,
    fit_classifier,
    held_out_loss,
    inner_products,
    mirror_helps,
)
from patchyard.methods.recognition.splits import draw_splits
from patchyard.methods.ridge import PENALTIES


def clusters(shots, count=4, width=60, seed=0):
    """Training vectors far from the origin, their classes, and test vectors."""
    rng = np.random.default_rng(seed)
    centres, classes = 20 + rng.normal(size=(count, width)), np.tile(np.arange(count), shots + 10)
    x = centres[classes] + 2 * rng.normal(size=(len(classes), width))
    return x[: shots * count], classes[: shots * count], x[shots * count :]


def scores(name, x, classes, test, views=1):
    fitted = fit_classifier(name, x @ x.T, classes, classes.max() + 1, views)
    return calibrate(name, fitted.scores(test @ x.T)), fitted


@given(shots=st.integers(1, 8), width=st.sampled_from([2, 60]), repeated=st.integers(0, 3))
def test_ridge_equals_scikit_learns_even_on_singular_gram_matrices(shots, width, repeated):
    x, classes, test = clusters(shots, width=width)
    x, classes = np.vstack([x, x[:repeated]]), np.r_[classes, classes[:repeated]]
    ridge = Ridge(0.05 * x.var(axis=0).sum()).fit(x, np.eye(4)[classes])
    np.testing.assert_allclose(scores("ridge", x, classes, test)[0], ridge.predict(test), atol=1e-7)


@given(shots=st.integers(1, 8), width=st.sampled_from([3, 60]), repeated=st.integers(0, 3))
def test_softmax_equals_scikit_learns_pca_scaler_and_logistic_regression(shots, width, repeated):
    x, classes, test = clusters(shots, width=width)
    x, classes = np.vstack([x, x[:repeated]]), np.r_[classes, classes[:repeated]]
    peer = make_pipeline(PCA(0.95), StandardScaler(), LogisticRegression(C=np.inf, max_iter=1000))
    ours, fitted = scores("softmax", x, classes, test)
    np.testing.assert_allclose(ours, peer.fit(x, classes).predict_proba(test), atol=5e-3)
    assert fitted.components == peer[0].n_components_


@given(shots=st.integers(2, 12), width=st.sampled_from([3, 60]), count=st.integers(2, 5))
def test_ridge_cv_equals_scikit_learns_on_the_same_grid(shots, width, count):
    x, classes, test = clusters(shots, count, width, seed=shots)
    unit = x.var(axis=0).sum()  # the mean eigenvalue
    peer = RidgeClassifierCV(PENALTIES * unit).fit(x, classes)
    ours, fitted = scores("ridge-cv", x, classes, test)
    assert fitted.penalty * unit == pytest.approx(peer.alpha_)
    expected = peer.decision_function(test).reshape(len(test), -1)  # of targets that are ±1
    np.testing.assert_allclose(2 * ours[:, -expected.shape[1] :] - 1, expected, atol=1e-6)


@pytest.mark.parametrize("size", [1, 3])
def test_ridge_cv_leaves_out_near_copies_together(size):
    """Copies that stayed behind would make the smallest penalty look best."""
    rng = np.random.default_rng(size)
    x, classes, _ = clusters(5, width=30)
    groups = np.arange(len(x)).repeat(2 * size)
    x, classes = x[groups] + rng.normal(0, 0.01, (len(groups), 30)), classes[groups]
    targets, losses = np.eye(4)[classes], np.zeros(len(PENALTIES))
    for index, penalty in enumerate(PENALTIES * x.var(axis=0).sum()):
        for out in (groups == group for group in range(20)):
            predicted = Ridge(penalty).fit(x[~out], targets[~out]).predict(x[out])
            losses[index] += np.square(predicted - targets[out]).sum()
    assert (
        fit_classifier("ridge-cv", x @ x.T, classes, 4).penalty < 0.01 < PENALTIES[losses.argmin()]
    )
    views, given = (2, None) if size == 1 else (1, groups)
    if views == 2:  # a third view, the mirror image, is useless and is dropped
        x = np.concatenate([x.reshape(20, 2, 30), rng.normal(0, 50, (20, 1, 30))], axis=1)
        x, classes, views = x.reshape(60, 30), classes[::2].repeat(3), 3
    fitted = fit_classifier("ridge-cv", x @ x.T, classes, 4, views, given)
    assert fitted.penalty == PENALTIES[losses.argmin()]


@pytest.mark.parametrize("views", [1, 3])
def test_at_one_shot_ridge_cv_is_ridge(views):
    x, _, test = clusters(views)
    both = [
        scores(name, x, np.arange(4).repeat(views), test, views)[0]
        for name in ("ridge", "ridge-cv")
    ]
    np.testing.assert_array_equal(*both)


@given(shots=st.integers(1, 8), width=st.sampled_from([3, 60]))
def test_prototype_scores_are_cosines_with_means_of_centred_unit_vectors(shots, width):
    x, classes, test = clusters(shots, width=width)
    units, centred = normalize(x - x.mean(axis=0)), test - x.mean(axis=0)
    expected = cosine_similarity(
        centred, [units[classes == each].mean(axis=0) for each in range(4)]
    )
    raw = fit_classifier("prototype", x @ x.T, classes, 4).scores(test @ x.T)
    found = calibrate("prototype", raw, np.linalg.norm(centred, axis=1))
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("name", ["softmax", "ridge", "ridge-cv"])
@pytest.mark.parametrize("views", [1, 2])
@pytest.mark.parametrize("level", [0, 0.3])
def test_identical_vectors_score_every_class_the_same(name, views, level):
    x, classes = np.full((12, 50), level), np.arange(3).repeat(4)
    assert np.ptp(scores(name, x, classes, np.eye(50), views)[0]) == 0


@pytest.mark.parametrize("views", [1, 2])
def test_the_held_out_loss_equals_refitting_without_each_image(views):
    x, classes, _ = clusters(6)
    targets, expected = np.eye(4)[classes], 0
    for image in range(len(x) // views):
        kept, own = np.arange(len(x)) // views != image, [image * views]
        ridge = Ridge(7).fit(x[kept], targets[kept])
        expected += np.square(ridge.predict(x[own]) - targets[own]).sum()
    assert held_out_loss(x @ x.T, targets, 7, views) == pytest.approx(expected)


def with_last_view(shots, honest):
    """Each vector, then another of its own class, or of the next."""
    x, classes, test = clusters(2 * shots)
    first, last = np.split(x, 2)
    views = np.stack([first, last if honest else np.roll(last, 1, axis=0)], axis=1)
    return views.reshape(len(x), -1), classes[: len(first)].repeat(2), test


@pytest.mark.parametrize(("shots", "honest", "used"), [(4, 1, True), (4, 0, False), (1, 1, False)])
def test_the_last_view_is_used_only_where_it_is_seen_to_help(shots, honest, used):
    x, classes, test = with_last_view(shots, honest)
    kept = slice(None, None, 1 if used else 2)
    assert mirror_helps(x @ x.T, classes, 2) == used
    expected = scores("ridge", x[kept], classes[kept], test)[0]
    np.testing.assert_allclose(scores("ridge", x, classes, test, 2)[0], expected, atol=1e-8)


def test_inner_products_of_float32_have_double_precision():
    x = np.random.default_rng(0).normal(100, 1, (5, 5000)).astype(np.float32)
    exact = x.astype(float) @ x.astype(float).T
    np.testing.assert_allclose(inner_products(x, x), exact, rtol=1e-13)
    np.testing.assert_allclose(inner_products(x[:2], x), exact[:2], rtol=1e-13)


CLASSES = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [5, 9, 6]))


@given(shots=st.integers(1, 5), seed=st.integers(0, 99))
def test_splits_are_balanced_and_are_the_start_of_larger_ones(shots, seed):
    drawn = draw_splits(CLASSES, shots, 4, seed)
    assert all(np.bincount(CLASSES[np.unique(rows)]).tolist() == [shots] * 3 for rows in drawn)
    np.testing.assert_array_equal(drawn, draw_splits(CLASSES, 5, 7, seed)[:4, : 3 * shots])


def test_every_image_of_a_class_is_drawn_equally_often():
    counts = np.bincount(draw_splits(CLASSES, 2, 900, seed=0).ravel())
    assert stats.chisquare(counts, 1800 / np.bincount(CLASSES)[CLASSES]).pvalue > 0.01
