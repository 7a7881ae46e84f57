"""Coverage in simulated experiments. The true value is the mean over many fresh experiments."""

import numpy as np
import pytest
from scipy import stats

from patchyard.methods.behaviour.bootstrap import Resampling, mean_rate
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.stimuli import ceiling, correlate, split_half

SUBJECTS, STIMULI, EXPERIMENTS = 16, 60, 200
CLASSES = np.arange(STIMULI) % 2


def experiment(rng, noise=3.0):
    """Two equally good models, and noisy responses of subjects who differ in level and in scale.

    Each sees about 80% of the stimuli: some more of the hard ones, some more of the easy.
    """
    difficulty = rng.normal(size=STIMULI)
    models = difficulty + rng.normal(size=(2, 1, STIMULI)) + rng.normal(size=(2, SUBJECTS, STIMULI))
    responses = difficulty + rng.normal(0, noise, (1, SUBJECTS, STIMULI))
    level, scale, taste = rng.normal(size=(3, SUBJECTS, 1))
    unseen = np.where(rng.random(responses.shape[1:]) < 0.2 + 0.1 * taste * difficulty, np.nan, 0)
    models, responses = (5 * level + np.exp(0.3 * scale) * x + unseen for x in (models, responses))
    return models, responses, difficulty


def panels(tables, inside=True):
    return [Panel.of_table(np.where(inside, table, np.nan)) for table in tables]


def drawing(rng, classes=CLASSES, subjects=SUBJECTS, groups=None):
    return Resampling(subjects, classes, 100, (int(rng.integers(1 << 30)),), groups)


def coverage(intervals, truth):
    low, high = np.array(intervals).T
    return np.mean((low <= truth) & (truth <= high))


def test_intervals_of_correlations_and_their_differences_cover():
    rng, values, pooled, one_class, differences = np.random.default_rng(0), [], [], [], []
    for _ in range(EXPERIMENTS):
        models, responses, _ = experiment(rng)
        whole = correlate(panels(models), panels(responses), drawing(rng))
        part = correlate(panels(models[:1], CLASSES), panels(responses, CLASSES), drawing(rng))
        values.append([whole.value[0, 0], part.value[0, 0]])
        pooled.append(whole[0, 0].fisher_interval())
        one_class.append(part[0, 0].fisher_interval())
        differences.append((whole[0, 0] - whole[1, 0]).interval())
    truth = np.mean(values, axis=0)
    for intervals, expected in ((pooled, truth[0]), (one_class, truth[1]), (differences, 0)):
        assert coverage(intervals, expected) >= 0.93
    # An interval could cover by being wide. These are within half again of the true spread.
    assert np.mean(np.diff(pooled)) < 1.5 * 2 * 1.96 * np.std(values, axis=0)[0]


def test_the_estimate_is_spearman_between_means_over_subjects():
    rng = np.random.default_rng(1)
    models, responses = rng.normal(size=(2, 2, SUBJECTS, STIMULI))
    responses[..., 0] = np.nan
    estimate = correlate(panels(models), panels(responses), drawing(rng))
    x, y = models[1, :, 1:].mean(axis=0), responses[0, :, 1:].mean(axis=0)
    assert estimate.value[1, 0] == pytest.approx(stats.spearmanr(x, y).statistic)


def test_the_ceiling_is_what_the_true_model_reaches_and_its_interval_covers():
    rng, ceilings, intervals, reached = np.random.default_rng(0), [], [], []
    for _ in range(100):
        _, responses, difficulty = experiment(rng)
        value, low, high = ceiling(split_half(panels(responses), drawing(rng)))
        ceilings.append(value[0])
        intervals.append([low[0], high[0]])
        reached.append(stats.spearmanr(difficulty, panels(responses)[0].means()).statistic)
    assert np.mean(ceilings) == pytest.approx(np.mean(reached), abs=0.03)
    assert coverage(intervals, np.mean(reached)) >= 0.93


def test_resampled_halves_of_pure_noise_do_not_agree():
    rng = np.random.default_rng(0)
    noise = panels(rng.normal(size=(1, SUBJECTS, 600)))
    halves = split_half(noise, drawing(rng, np.arange(600) % 2))
    assert abs(halves.resampled[0].mean()) < 0.05


def test_the_interval_of_a_mean_error_covers():
    rng, intervals = np.random.default_rng(0), []
    for _ in range(EXPERIMENTS):
        chance = rng.uniform(0, 0.3, (SUBJECTS, 1)) + rng.uniform(0, 0.3, STIMULI)
        wrong = rng.binomial(2, chance)[None]
        estimate = mean_rate(wrong, np.full(wrong.shape, 2.0), drawing(rng))
        intervals.append([end[0] for end in estimate.interval()])
    assert 0.92 <= coverage(intervals, 0.3) < 1


def test_intervals_cover_when_the_stimuli_of_a_group_are_alike():
    rng, groups = np.random.default_rng(0), np.arange(120) // 4
    together, apart = [], []
    for _ in range(100):
        models, responses = rng.normal(size=(2, 1, 1, 30))[..., groups].repeat(3, axis=2)
        for intervals, given in ((together, groups), (apart, None)):
            r = correlate(panels(models), panels(responses), drawing(rng, groups % 2, 3, given))
            intervals.append(r[0, 0].fisher_interval())
    assert coverage(together, 0) >= 0.9
    assert coverage(apart, 0) < 0.8


def test_drawn_groups_are_whole():
    groups = np.array([7, 3, 7, 5, 3, 5, 9, 9])
    for _, drawn in Resampling(2, np.zeros(8, int), 50, (0,), groups):
        assert (groups[drawn[:, ::2]] == groups[drawn[:, 1::2]]).all()
        assert (drawn[:, ::2] != drawn[:, 1::2]).all()
        assert len(np.unique(drawn, axis=0)) > 30
