"""Subjects who differ, and who saw different stimuli."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from patchyard.methods import (
    error_consistency,
    noise_ceiling,
    stimulus_correlation,
    stimulus_means,
)
from patchyard.methods.behaviour.levels import Panel, remove_conditions
from patchyard.methods.behaviour.stimuli import binned_responses

seeds = st.integers(0, 10_000)


def least_squares_effects(values, subject, item):
    design = np.hstack([np.eye(subject.max() + 1)[subject], np.eye(item.max() + 1)[item]])
    effect = np.linalg.lstsq(design, values, rcond=None)[0][subject.max() + 1 :][item]
    return effect - effect.mean()


def unrelated(rng, subjects=27, stimuli=300, each=45):
    """Distances and times that share nothing but the subject's lapse rate."""
    lapse, shape = rng.uniform(0.02, 0.35, (subjects, 1)), (subjects, stimuli)
    unseen = np.where(rng.random(shape).argsort(axis=1) < each, 0, np.nan)
    distance = (0.5 - lapse) * (1 + rng.exponential(0.5, shape))
    return distance + unseen, 0.6 + lapse + rng.exponential(lapse, shape) + unseen


@given(seeds)
def test_levels_and_conditions_are_fitted_by_least_squares(seed):
    rng = np.random.default_rng(seed)
    subject, item = np.nonzero((rng.random((6, 9)) < 0.5) | (np.arange(9) == 0))
    values = rng.normal(size=len(item)) + 3 * subject
    effect = least_squares_effects(values, subject, item)
    means = Panel.of(values, subject, item, (6, 9), scaled=False).means()
    np.testing.assert_allclose(means[item], effect + values.mean(), atol=1e-8)
    np.testing.assert_allclose(remove_conditions(values, subject, item), values - effect, atol=1e-8)


@given(seeds)
def test_if_all_saw_everything_the_mean_is_the_plain_one(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(5, 12)) * rng.uniform(0, 3, (5, 1)) + rng.normal(size=(5, 1))
    np.testing.assert_allclose(stimulus_means(table), table.mean(axis=0), atol=1e-12)


def test_a_subject_who_drew_hard_stimuli_does_not_pass_for_a_slow_one():
    effect = np.linspace(0, 1, 60)
    table = np.array([effect + 2, effect - 1])
    table[0, 35:] = table[1, :25] = np.nan
    means = stimulus_means(table)
    np.testing.assert_allclose(means - means[0], effect, atol=1e-6)


def test_a_subject_who_uses_more_of_the_scale_does_not_make_stimuli_extreme():
    rng = np.random.default_rng(0)
    effect = rng.normal(size=400)
    table = np.array([[0.3], [0.5], [1.0], [3.0]]) * effect + [[4], [1], [2], [0]]
    table[rng.random(table.shape) < 0.5] = np.nan
    seen = ~np.isnan(table).all(axis=0)
    assert stats.pearsonr(stimulus_means(table)[seen], effect[seen]).statistic > 0.99
    levels_alone = Panel.of_table(table, scaled=False).means()
    assert stats.pearsonr(levels_alone[seen], effect[seen]).statistic < 0.92


def test_differences_between_subjects_give_no_correlation_with_stimuli():
    rng, levelled, plain = np.random.default_rng(0), [], []
    for _ in range(200):
        tables = unrelated(rng)
        tables = [each[:, ~np.isnan(each).all(axis=0)] for each in tables]
        levelled.append(stats.spearmanr(*map(stimulus_means, tables)).pvalue < 0.05)
        plain.append(stats.spearmanr(*(np.nanmean(x, axis=0) for x in tables)).pvalue < 0.05)
    assert np.mean(levelled) <= 0.09
    assert np.mean(plain) > 0.9


def test_differences_between_subjects_give_no_ceiling_and_no_slope_across_bins():
    rng = np.random.default_rng(0)
    distance, rt = unrelated(rng, subjects=60, each=150)
    assert noise_ceiling(rt, resamples=100)[1] == 0
    _, low, high = stimulus_correlation(distance, rt, resamples=100)
    assert low < 0 < high
    assert np.ptp(binned_responses(distance, rt[None], 8)[1]) < 0.04


@pytest.mark.parametrize(("each", "effect"), [(2, 0), (4, 0), (2, 0.5), (4, 0.5)])
def test_the_ceiling_is_what_the_true_effects_reach_when_subjects_see_few_stimuli(each, effect):
    rng = np.random.default_rng(0)
    true, subjects = rng.normal(size=400), 4000 // each
    table = effect * true + rng.normal(size=(subjects, 400)) + rng.normal(0, 2, (subjects, 1))
    table[rng.random(table.shape).argsort(axis=1) >= each] = np.nan
    value, low, high = noise_ceiling(table, resamples=100)
    if effect:
        reached = stats.spearmanr(true, stimulus_means(table), nan_policy="omit").statistic
        assert value == pytest.approx(reached, abs=0.06)
        assert low < reached < high
    else:
        assert low == 0
        assert value**2 < 0.15


def test_one_subject_has_no_ceiling():
    assert np.isnan(noise_ceiling(np.random.default_rng(0).random((1, 30)), resamples=100)).all()


def test_error_consistency_within_conditions_is_not_that_of_their_difficulty():
    hard = np.arange(4000) % 2
    first, second = np.random.default_rng(0).random((2, 4000)) < np.where(hard, 0.3, 0.9)
    assert error_consistency(first, second) > 0.3
    expected = [cohen_kappa_score(first[hard == x], second[hard == x]) for x in (0, 1)]
    assert error_consistency(first, second, conditions=hard) == pytest.approx(np.mean(expected))
    assert abs(np.mean(expected)) < 0.03


def test_one_model_for_all_subjects_is_correlated_as_scipy_does():
    rng = np.random.default_rng(0)
    model = rng.normal(size=40)
    ratings = model + rng.normal(size=(8, 40))
    r, low, high = stimulus_correlation(model, ratings, groups=np.arange(40) // 2)
    assert low < r == pytest.approx(stats.spearmanr(model, ratings.mean(axis=0)).statistic)
    assert r < high < 1
    with pytest.raises(ValueError, match=r"model is \(39,\)"):
        stimulus_correlation(model[1:], ratings)


def test_error_consistency_leaves_out_what_either_did_not_see():
    first, second = 1.0 * (np.random.default_rng(0).random((2, 50)) < 0.7)
    expected = cohen_kappa_score(first[5:45], second[5:45])
    first[:5] = second[45:] = np.nan
    assert error_consistency(first, second) == pytest.approx(expected)
    with pytest.raises(ValueError, match="1 for a right answer"):
        error_consistency([2, 7], [2, 2])
