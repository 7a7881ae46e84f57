"""Coverage in simulated experiments. The true value is the mean over many fresh experiments."""

import numpy as np
import pytest
from scipy import stats

from patchyard.methods.behaviour.bootstrap import Resampling, jackknife_error, mean_rate, pairwise
from patchyard.methods.behaviour.levels import Panel
from patchyard.methods.behaviour.stimuli import ceiling, correlate, split_half
from patchyard.methods.behaviour.summary import subject_mean_interval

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


def measured(tables):
    return lambda subjects: panels(tables, subjects[:, None])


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
    for _ in range(40):
        _, responses, difficulty = experiment(rng)
        value, low, high = ceiling(split_half(measured(responses), drawing(rng)))
        ceilings.append(value[0])
        intervals.append([low[0], high[0]])
        reached.append(stats.spearmanr(difficulty, panels(responses)[0].means()).statistic)
    assert np.mean(ceilings) == pytest.approx(np.mean(reached), abs=0.03)
    assert coverage(intervals, np.mean(reached)) >= 0.93


def test_resampled_halves_of_pure_noise_do_not_agree():
    rng = np.random.default_rng(0)
    noise = measured(rng.normal(size=(1, SUBJECTS, 600)))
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


def test_drawn_groups_are_whole_and_stay_in_their_class():
    groups = np.array([7, 3, 7, 5, 3, 5, 9, 9])
    *_, (_, times) = Resampling(2, 1 * (groups > 6), 1000, (0,), groups)
    assert (times[:, [0, 1, 3, 6]] == times[:, [2, 4, 5, 7]]).all()
    assert (times[:, groups > 6].sum(axis=1) == 4).all()
    assert len(np.unique(times, axis=0)) == 9


@pytest.mark.parametrize("varying", ["subjects", "groups", "classes of groups"])
def test_if_only_three_subjects_or_four_groups_differ_the_interval_is_students(varying):
    values, groups = np.array([0.1, 0.25, 0.3, 0.6]), np.arange(STIMULI) // 15
    if varying == "subjects":
        values, table = values[:3], values[:3, None] + np.zeros(STIMULI)
    else:
        table = values[groups] + np.zeros((3, 1))
    classes, freedom, error = np.arange(STIMULI) % 3, len(values) - 1, stats.sem(values)
    if varying == "classes of groups":
        classes, freedom = groups // 2, 2
        error = np.hypot(stats.sem(values[:2]), stats.sem(values[2:])) / 2
    resampling = Resampling(3, classes, 20_000, (0,), groups)
    found = mean_rate(table[None], np.ones((1, *table.shape)), resampling)[0]
    for comparisons in (1, 66):  # a tail of 0.0004 is beyond the percentiles of 1,000 resamples
        half = stats.t.ppf(1 - 0.025 / comparisons, freedom) * error
        assert found.interval(comparisons=comparisons)[1] - found.value == pytest.approx(half, 0.03)


def test_only_those_who_took_part_count_towards_the_degrees_of_freedom():
    subject, stimulus = np.divmod(np.arange(3 * 40), 40)
    resampling = Resampling(50, CLASSES, 100, (0,), np.arange(STIMULI) // 10)
    assert [each.freedom for each in resampling.among(subject, stimulus).samples] == [2, 3]


@pytest.mark.parametrize(("subjects", "groups"), [(3, 60), (16, 4), (3, 4)])
def test_intervals_cover_with_three_subjects_and_with_four_groups(subjects, groups):
    rng, group = np.random.default_rng(0), np.arange(STIMULI) * groups // STIMULI
    resampled, jackknifed = [], []
    for _ in range(EXPERIMENTS):
        table = rng.normal(size=(subjects, 1)) + rng.normal(size=groups)[group]
        table += rng.normal(size=table.shape)
        resampling = drawing(rng, subjects=subjects, groups=group)
        resampled.append(
            mean_rate(table[None], np.ones((1, *table.shape)), resampling)[0].interval()
        )
        sets, freedom = resampling.left_out()
        error = jackknife_error(table.mean(1), np.array([table[:, ~x].mean(1) for x in sets]))
        jackknifed.append(subject_mean_interval(table.mean(1), error, freedom)[1:])
    need = 2 * 1.96 * np.sqrt(1 / subjects + 1 / groups)
    for intervals in (resampled, jackknifed):
        assert coverage(intervals, 0) >= 0.9
        assert np.median(np.diff(intervals)) < 1.9 * need  # Student's own is 1.8 with 3 subjects


def test_some_pair_of_twelve_equal_models_seldom_seems_to_differ():
    rng, alarms = np.random.default_rng(0), []
    for _ in range(100):
        table = rng.normal(size=(12, 1, STIMULI)) + np.zeros((SUBJECTS, 1))
        rates = mean_rate(table, np.ones(table.shape), drawing(rng))
        alarms.append([(pairwise(rates, (-9, 9), count)[1] > 0).any() for count in (66, 1)])
    corrected, plain = np.mean(alarms, axis=0)
    assert corrected <= 0.09 < 0.5 < plain
