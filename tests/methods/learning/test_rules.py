"""The rules and their predictions, against plain loops over features and over the grid."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import ttest_1samp, zscore
from simulated_learning import Experiment

from patchyard import methods
from patchyard.methods.learning import lessons, prediction
from patchyard.methods.learning.lessons import Lesson
from patchyard.methods.learning.rules import RULES
from patchyard.methods.learning.scores import TrialMeans, subjects_needed


def examples(seed=0, trials=40):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=trials)
    features = 50 + 7 * (rng.normal(size=(3, 5))[truth] + rng.normal(size=(trials, 5)))
    return features, np.eye(3)[truth] * (rng.random((trials, 1)) < 0.8), truth


def so_far(features, t):
    """The stimuli up to t, as they are seen then."""
    centred = features[: t + 1] - features[: t + 1].mean(axis=0)
    return centred / np.sqrt(np.mean(np.sum(centred**2, axis=1))) if t else centred


@pytest.mark.parametrize("forgetting", [0, 0.1])
def test_prototypes_and_exemplars_follow_their_definitions(forgetting):
    features, taught, _ = examples()
    taught[5] = 0.3, 0.7, 0
    gram = features @ features.T
    prototypes = methods.prototype_rule(gram, taught, forgetting)
    exemplars = methods.exemplar_rule(gram, taught, 3, forgetting)
    for t, k in product(range(40), range(3)):
        seen, weights = so_far(features, t), taught[:t, k] * (1 - forgetting) ** np.arange(t)[::-1]
        expected = -2, -3 * np.sqrt(2)
        if weights.any():
            mean = np.average(seen[:t], axis=0, weights=weights)
            distances = np.linalg.norm(seen[:t] - seen[t], axis=1)
            expected = -np.sum((seen[t] - mean) ** 2), logsumexp(-3 * distances, b=weights)
        assert (prototypes[t, k], exemplars[t, k]) == pytest.approx(expected, abs=1e-8)


def test_the_delta_rule_moves_by_the_error_of_its_softmax():
    features, taught, _ = examples()
    found, errors = methods.delta_rule(features @ features.T, taught, 0.4), np.zeros((40, 3))
    for t in range(40):
        seen = np.column_stack([so_far(features, t), np.full(t + 1, np.sqrt(0.15))])
        scores = 0.4 * errors[:t].T @ seen[:t] @ seen[t]
        errors[t] = taught[t] - taught[t].sum() * softmax(scores)
        np.testing.assert_allclose(found[t], scores, atol=1e-9)


@pytest.mark.parametrize("cost", [0.05, 5])
def test_each_step_of_the_svm_solves_the_soft_margin_problem(cost):
    features, _, truth = examples(trials=15)
    truth %= 2
    found, steps = methods.svm_rule(features @ features.T, np.eye(2)[truth], cost), np.zeros(15)
    for t, sign in enumerate(2 * truth - 1):
        seen = np.column_stack([so_far(features, t), np.full(t + 1, np.sqrt(0.15))])
        lead = 2 * steps[:t] @ seen[:t] @ seen[t]
        assert found[t, 1] - found[t, 0] == pytest.approx(lead, abs=1e-4)
        # The changes to both hyperplanes, and then the slack.
        x = sign * np.concatenate([-seen[t], seen[t], [sign]])
        solved = minimize(
            lambda v: v[:-1] @ v[:-1] / 2 + cost * v[-1],
            np.zeros(13),
            bounds=[(None, None)] * 12 + [(0, None)],
            constraints={"type": "ineq", "fun": lambda v, x=x, m=sign * lead: m + x @ v - 1},
            tol=1e-12,
        )
        steps[t] = solved.x[11] / seen[t, -1]


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_knows_neither_the_future_nor_the_order_of_the_classes(rule):
    (features, taught, _), (others, later, _) = examples(), examples(1)
    scores = RULES[rule].scores(features @ features.T, taught)
    swapped = RULES[rule].scores(features @ features.T, taught[:, ::-1])
    np.testing.assert_allclose(swapped[:, ::-1], scores, atol=1e-9)
    features[21:], taught[20:] = 100 * others[21:], later[20:]
    changed = RULES[rule].scores(features @ features.T, taught)
    np.testing.assert_array_equal(changed[:21], scores[:21])
    assert not np.allclose(changed[21:], scores[21:])
    assert np.isfinite(RULES[rule].scores(np.ones((40, 40)), taught)).all()
    with pytest.raises(ValueError, match=r"not \(5, 5\) and \(40, 3\)"):
        RULES[rule].scores(np.eye(5), taught)


def lesson_of(truth, answer, task=0):
    rows = np.arange(len(truth))
    return Lesson(task + 0 * rows, rows, truth, rows >= 0, answer, truth.max() + 1)


def test_predictions_are_the_posterior_mean_and_multiply_to_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    scores, answer = rng.normal(size=(70, 3, 2)).astype(np.float32), rng.integers(-1, 3, 70)
    grid = {"lapse": (0.01, 0.3), "bias": (0, 0.15), "own": (0, 1), "temperature": (0.5, 2)}
    prior, each = rng.dirichlet(np.ones(16)), np.empty((16, 70, 3))
    for point, (lapse, bias, setting, temperature) in enumerate(product(*grid.values())):
        habit = np.ones(3)
        for t, said in enumerate(answer):
            p = softmax(scores[t, :, setting] / temperature + np.log(habit))
            each[point, t] = (1 - lapse) * p + lapse / 3
            habit *= 1 + bias * (np.eye(3)[said] - p) * (said >= 0)
    found = prediction.follow(lesson_of(np.arange(70) % 3, answer), scores, grid, prior)
    weights = prior
    for t, said in enumerate(answer):
        np.testing.assert_allclose(found.predicted[t], weights @ each[:, t] / weights.sum(), 1e-4)
        weights = weights * (each[:, t, said] if said >= 0 else 1)
    assert logsumexp(found.log_likelihood, b=prior) == pytest.approx(np.log(weights.sum()))
    marginals = prediction.marginals(found.posterior, grid)
    assert marginals[-1] == pytest.approx(weights[1::2].sum() / weights.sum(), rel=1e-4)


def test_a_point_that_falls_far_behind_can_still_win():
    answer = np.repeat([0, 1], [400, 1200])
    scores = np.broadcast_to(10 * np.eye(2, dtype=np.float32), (1600, 2, 2))
    grid = {"lapse": (0.01,), "bias": (0,), "temperature": (1,)}
    found = prediction.follow(lesson_of(answer, answer), scores, grid)
    assert (found.predicted[700, 0], found.predicted[900, 1]) == pytest.approx((0.995,) * 2, 1e-3)


def test_a_prior_finds_the_population_and_knows_nothing_of_its_own_fold():
    rng = np.random.default_rng(0)
    means, folds = rng.choice(3, 3000, p=[0.7, 0.3, 0]), np.arange(3000) % 10
    likelihood = -2 * (rng.normal(means, 0.5)[:, None] - np.arange(3)) ** 2
    priors = prediction.priors_from_others(likelihood, folds)
    np.testing.assert_allclose(priors[0], [0.7, 0.3, 0], atol=0.03)
    likelihood[folds == 0] = 0, 0, 50
    changed = prediction.priors_from_others(likelihood, folds)
    np.testing.assert_array_equal(changed[0], priors[0])
    assert changed[1, 2] > 0.1


def test_each_task_starts_afresh_with_its_own_classes():
    features, _, truth = examples()
    task = np.arange(40) % 2
    truth = truth % 2 + 2 * task
    both = lesson_of(truth, truth, task)
    alone = lesson_of(truth[1::2] - 2, truth[1::2] - 2)
    grid, gram = lessons.rule_grid("delta", bias=True, own_answers=True), features @ features.T
    scores = lessons.rule_scores(both, gram, "delta", grid)
    expected = lessons.rule_scores(alone, gram[1::2, 1::2], "delta", grid)
    np.testing.assert_array_equal(scores[1::2, 2:], expected)
    curves = [lessons.curve_scores(each, lessons.CURVES["habit"]) for each in (both, alone)]
    np.testing.assert_array_equal(curves[0][1::2, 2:], curves[1])
    predicted = prediction.follow(both, scores, grid).predicted
    np.testing.assert_allclose(predicted[:2], [[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]], atol=1e-6)


def test_the_curve_rises_with_feedback_and_the_habit_repeats_answers():
    lesson = lesson_of(np.array([0, 1, 1, 0]), np.array([1, 1, 0, 0]))
    lesson = replace(lesson, image=np.array([7, 8, 9, 7]), feedback=np.array([1, 0, 1, 1], bool))
    grid = {"repeat": (0, 0.5), "asymptote": (0.8,), "rate": (np.log(2),)}
    odds = np.exp(lessons.curve_scores(lesson, grid))
    np.testing.assert_allclose(odds[range(4), lesson.truth, 0], [0.5, 0.7, 0.7, 0.8], 1e-6)
    np.testing.assert_allclose(odds[3, :, 1], [0.8, 0.7], 1e-6)


def test_a_pool_is_nearly_as_good_as_its_better_part_and_better_than_two_that_err_apart():
    rng = np.random.default_rng(0)
    logits, errors = rng.normal(size=(4000, 3)), rng.normal(size=(4000, 3))
    answer = np.argmax(logits + rng.gumbel(size=(4000, 3)), axis=1)
    best = -np.log(softmax(logits, axis=1)[range(4000), answer]).sum()
    for pair in (logits, 0 * logits), (logits + errors, logits - errors):
        loss = prediction.pooled_loss(*(softmax(each, axis=1) for each in pair), answer).sum()
        assert best - 2 < loss < best + np.log(11) + 1e-6


@pytest.mark.parametrize("shared", [True, False])
def test_intervals_hold_for_other_subjects_and_stimuli(shared):
    rng, subject, covered = np.random.default_rng(0), np.arange(12).repeat(20), []
    stimulus, stimuli = np.arange(240) % (20 if shared else 240), np.arange(240)
    for run in range(150):
        values = 0.3 * rng.normal(size=12)[subject] + rng.normal(size=240)[stimulus]
        means = TrialMeans.of(subject, stimulus, 0 * stimuli, stimuli, 100, run)
        _, low, high = means.overall(values[None]).with_ends()[:, 0]
        covered.append(low < 0 < high)
    assert 0.9 <= np.mean(covered) <= 0.99


def test_the_subjects_needed_have_the_stated_power_in_a_t_test():
    rng, each = np.random.default_rng(0), np.arange(400)
    leads = np.outer([1, 1], zscore(rng.normal(size=400))) + np.array([[0.5], [0.02]])
    means = TrialMeans.of(each, each, 0 * each, each, 4000, 0).overall(leads)
    needed, unsure = subjects_needed(means, 400, comparisons=3)
    tests = ttest_1samp(rng.normal(0.5, 1, (int(needed), 4000)), 0)
    assert np.mean(tests.pvalue < 0.05 / 3) == pytest.approx(0.8, abs=0.04)
    assert np.isnan(unsure)


@pytest.mark.parametrize("rule", ["prototype", "exemplar", "delta"])
def test_the_rule_and_features_of_simulated_learners_win(rule):
    assert Experiment(30, 200, 40).recovery(rule, (4, 1), seed=0)[0]


def test_features_of_noise_seldom_beat_a_baseline():
    runs = [Experiment(8, 48, 12).with_noise(seed) for seed in range(10)]
    assert (np.sum(runs, axis=0) <= 1).all()
