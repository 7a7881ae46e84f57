"""Drawing episodes and grouped splits, and the errors and rejections that follow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, recall_score, top_k_accuracy_score

from patchyard.methods.recognition.classifiers import fit_classifier
from patchyard.methods.recognition.episodes import classify_episodes, draw_episodes
from patchyard.methods.recognition.errors import Design, decide, score_model
from patchyard.methods.recognition.grouped import TooFewGroupsError, draw_grouped
from patchyard.methods.recognition.model import LinearModel
from patchyard.methods.recognition.rejection import deal_folds, held_out_error, held_out_scores

CLASSES = np.random.default_rng(0).permutation(np.repeat(np.arange(5), [7, 9, 6, 12, 6]))


@given(ways=st.integers(2, 5), shots=st.integers(1, 3), queries=st.integers(1, 3))
def test_an_episode_has_distinct_images_of_its_own_classes(ways, shots, queries):
    train, test = draw_episodes(CLASSES, None, ways, shots, queries, 20, seed=1)
    for examples, tests in zip(train, test, strict=True):
        assert len({*examples, *tests}) == ways * (shots + queries)
        taught, counts = np.unique(CLASSES[examples], return_counts=True)
        assert counts.tolist() == [shots] * ways
        assert sorted(CLASSES[tests]) == taught.repeat(queries).tolist()
    more = draw_episodes(CLASSES, None, ways, 3, queries, 300, seed=1)
    np.testing.assert_array_equal(more[0][:20, : shots * ways], train)
    np.testing.assert_array_equal(more[1][:20], test)


def test_episodes_draw_classes_and_their_images_equally_often():
    for rows in draw_episodes(CLASSES, None, 2, 2, 2, 2000, seed=0):
        expected = 8000 / 5 / np.bincount(CLASSES)[CLASSES]
        assert stats.chisquare(np.bincount(rows.ravel()), expected).pvalue > 0.001


@pytest.mark.parametrize("name", ["ridge", "ridge-cv", "prototype"])
@pytest.mark.parametrize("shots", [1, 2])
@pytest.mark.parametrize("flat", [False, True])
def test_episodes_fitted_together_equal_those_fitted_apart(name, shots, flat):
    x = np.random.default_rng(0).normal(3, 1, (len(CLASSES), 8))
    train, test = draw_episodes(CLASSES, None, 3, shots, 4, 30, seed=0)
    if flat:
        x[train[0]] = 1
    grams, products = x[train] @ x[train].mT, x[test] @ x[train].mT
    found = classify_episodes(name, grams, products, CLASSES[train], CLASSES[test], train)
    for episode, predicted in enumerate(found.predicted):
        present, own = np.unique(CLASSES[train[episode]], return_inverse=True)
        scores = fit_classifier(name, grams[episode], own, 3).scores(products[episode])
        chosen = scores[np.arange(12), np.searchsorted(present, predicted)]
        np.testing.assert_allclose(chosen, scores.max(axis=1), atol=1e-9)


LAYOUTS = {
    "people within classes": lambda classes, rng: 4 * classes + np.arange(len(classes)) % 4,
    "writers across classes": lambda classes, rng: np.arange(len(classes)) % 24,
    "anyhow": lambda classes, rng: rng.integers(15, size=len(classes)),
}


@given(st.sampled_from(list(LAYOUTS)), st.sampled_from([None, 1, 3]), st.integers(0, 99))
def test_no_group_is_on_both_sides_and_every_class_is_on_each(layout, queries, seed):
    classes = np.arange(4).repeat(24)
    groups = LAYOUTS[layout](classes, np.random.default_rng(seed))
    drawn = draw_grouped(classes, groups, [1, 8], 3, seed, queries and 3, queries)
    for shots, (train, test) in drawn.items():
        for examples, tests in zip(train, test, strict=True):
            taught, counts = np.unique(classes[np.unique(examples)], return_counts=True)
            assert counts.tolist() == [shots] * (3 if queries else 4)
            if queries:
                assert not set(groups[examples]) & set(groups[tests])
                assert sorted(classes[np.unique(tests)]) == taught.repeat(queries).tolist()
            else:
                assert set(classes[~np.isin(groups, groups[examples])]) == set(taught)


def test_a_class_in_one_group_cannot_be_split():
    with pytest.raises(TooFewGroupsError, match="1"):
        draw_grouped(np.array([0, 0, 1, 1]), np.array([0, 1, 2, 2]), [1], 1, seed=0)


def test_errors_of_classes_and_of_the_top_five_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth = np.arange(8).repeat([3, 4, 5, 6, 9, 9, 20, 30])
    scores = rng.normal(size=(6, len(truth), 8)) + np.eye(8)[truth]
    predicted, missed = decide(scores, truth)
    np.testing.assert_allclose(
        1 - missed.mean(axis=1), [top_k_accuracy_score(truth, each, k=5) for each in scores]
    )
    predicted[:, 0] = -1
    rows = np.arange(len(truth))
    found = score_model(
        Design(np.zeros((6, 1), int), None, truth, rows, rows), predicted, missed, 8
    )
    balanced = [1 - balanced_accuracy_score(truth[1:], each[1:]) for each in predicted]
    np.testing.assert_allclose(found["balanced_error"], balanced)
    errors = 1 - np.array([recall_score(truth[1:], each[1:], average=None) for each in predicted])
    np.testing.assert_allclose(found["class_error"], errors.mean(axis=0))


@pytest.mark.parametrize("name", ["ridge", "ridge-cv", "prototype", "softmax"])
@pytest.mark.parametrize("copies", [1, 3])
def test_rejection_keeps_its_rate_on_members_and_catches_strangers(name, copies):
    """With near copies of each image in its group, which must not vouch for it."""
    rates, groups = [], np.arange(80).repeat(copies)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        centres, classes = 5 + rng.normal(size=(20, 100)), groups % 10
        x = (
            centres[classes]
            + rng.normal(size=(80, 100))[groups]
            + rng.normal(0, 0.01, (len(groups), 100))
        )
        fitted = fit_classifier(name, x @ x.T, classes, 10, 1, groups)
        held, _ = held_out_scores(name, x @ x.T, classes, *deal_folds(classes, groups, 0), groups)
        weights = np.column_stack([fitted.dual.T @ x, fitted.bias])
        model = LinearModel(name, weights, x.mean(axis=0), held)
        new = centres.repeat(40, axis=0) + rng.normal(size=(800, 100))
        rates.append((model.classify(new, 0.1)[0] < 0).reshape(2, -1).mean(axis=1))
    members, strangers = np.mean(rates, axis=0)
    assert 0.01 < members < 0.13
    assert strangers > 0.6


@pytest.mark.parametrize("wrong", [0, 3, 20])
@pytest.mark.parametrize("copies", [1, 4])
def test_the_held_out_error_has_scipys_exact_interval_over_groups(wrong, copies):
    groups = np.arange(22).repeat(copies)
    predicted = np.where(groups < 20, groups < wrong, -1)
    expected = wrong / 20, *stats.binomtest(wrong, 20).proportion_ci()
    np.testing.assert_allclose(held_out_error(predicted, 0 * groups, groups), expected)
