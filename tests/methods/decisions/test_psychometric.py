import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from patchyard.methods import fit_psychometric
from patchyard.methods.decisions.strength import strengths

LEVELS = np.array([1, 3, 5, 10, 15, 30, 50, 100.0])
# Four people naming 16 classes at these contrasts, 640 trials each (Geirhos et al. 2018).
CORRECT = np.array([40, 96, 226, 381, 470, 509, 529, 548])


def curve(x, threshold, width, lapse, guess):
    deviation = width / np.diff(stats.norm.ppf([0.05, 0.95]))[0]
    return guess + (1 - guess - lapse) * stats.norm.cdf(x, threshold, deviation)


def test_contrast_gives_what_psignifit_4_3_gave():
    fit = fit_psychometric(LEVELS, CORRECT, 16, trials=640)
    assert (fit.threshold, fit.width, fit.lapse) == pytest.approx((6.754, 2.433, 0.1646), rel=0.01)
    assert fit.predict(fit.threshold) == pytest.approx((1 / 16 + 1 - fit.lapse) / 2)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(1.5, 3), st.floats(1.5, 3), st.floats(0, 0.1), st.integers(2, 16))
def test_scipy_finds_no_better_curve(threshold, width, lapse, answers):
    x, truth = np.log(LEVELS), (threshold, width, lapse)
    correct = np.random.default_rng(0).binomial(80, curve(x, *truth, 1 / answers))

    def loss(parameters):
        p = curve(x, *parameters, 1 / answers).clip(0, 1 - 1e-12)
        return -stats.binom.logpmf(correct, 80, p).sum()

    limits = [(0, 5), (np.log(1.5), 9), (0, 0.4)]
    best = optimize.minimize(loss, truth, method="Nelder-Mead", bounds=limits)
    fit = fit_psychometric(LEVELS, correct, answers, trials=80, resamples=0)
    assert loss((np.log(fit.threshold), fit.width, fit.lapse)) < best.fun + 1e-3


def test_intervals_cover_and_the_check_passes_true_curves():
    rng, covered, rejected = np.random.default_rng(1), [], []
    for seed in range(150):
        truth = rng.uniform([4, 1.8, 0], [12, 3, 0.1])
        correct = rng.binomial(60, curve(np.log(LEVELS), np.log(truth[0]), *truth[1:], 1 / 4))
        fit = fit_psychometric(LEVELS, correct, 4, trials=60, resamples=100, seed=seed)
        low, high = (
            np.array([getattr(fit, name + end) for name in ("threshold", "width", "lapse")])
            for end in ("_low", "_high")
        )
        covered.append((low <= truth) & (truth <= high))
        rejected.append(fit.p < 0.05)
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.045)
    assert np.mean(rejected) < 0.1


def test_the_check_fails_a_curve_with_a_dip():
    assert fit_psychometric(LEVELS, CORRECT - 120 * (LEVELS == 30), 16, trials=640).p < 0.01


def test_trials_in_any_order_with_text_levels_equal_their_counts():
    level = np.repeat([f"c{each:02.0f}" for each in LEVELS], 640)
    correct = (np.arange(640) < CORRECT[:, None]).ravel()
    order = np.random.default_rng(2).permutation(len(level))
    found = fit_psychometric([*level[order], "", None, "c0"], [*correct[order], 1, 1, np.nan], 16)
    expected = fit_psychometric(LEVELS, CORRECT, 16, trials=640)
    assert vars(found) == pytest.approx(vars(expected))


def test_levels_in_equal_steps_get_a_linear_axis():
    level = np.arange(0, 21.0, 2)
    fit = fit_psychometric(level, np.round(1e5 * curve(level, 9, 8, 0.03, 0.5)), trials=1e5)
    assert not fit.logarithmic
    assert (fit.threshold, fit.width, fit.lapse) == pytest.approx((9, 8, 0.03), rel=1e-3)


def exact(x, threshold=1.5, width=3, guess=0.5):
    """Of 10,000 trials at these places on the axis."""
    return np.round(1e4 * curve(x, threshold, width, 0.03, guess))


@pytest.mark.parametrize("level", [LEVELS, np.arange(2, 21.0, 2)])
def test_blank_trials_move_no_threshold(level):
    correct = exact(np.log(level), 2)
    without = fit_psychometric(level, correct, trials=1e4, resamples=0)
    fit = fit_psychometric([0, *level], [3, *correct], trials=[4] + [1e4] * len(level), resamples=0)
    assert fit.logarithmic == without.logarithmic
    assert fit.threshold == pytest.approx(without.threshold, rel=1e-3)


def test_no_noise_lies_at_the_top_of_a_falling_curve():
    fit = fit_psychometric([0, *LEVELS], [9700, *exact(-np.log(LEVELS), -2)], trials=1e4)
    assert (fit.threshold, fit.predict(0)) == pytest.approx((np.exp(2), 0.97), rel=1e-3)


def test_the_axis_and_the_guess_rate_can_be_given():
    keys = {"level_axis": "linear", "guess_rate": 0.1, "resamples": 0}
    fit = fit_psychometric(LEVELS, exact(LEVELS, 12, 25, 0.1), trials=1e4, **keys)
    assert (fit.threshold, fit.width) == pytest.approx((12, 25), rel=1e-2)


@pytest.mark.parametrize("negative", [3, 8])
def test_signed_levels_are_fitted_by_their_size(negative):
    level = np.r_[-LEVELS[:negative], LEVELS]
    fit = fit_psychometric(level, exact(np.log(abs(level))), trials=1e4, resamples=0)
    assert fit.threshold == pytest.approx(np.exp(1.5), rel=1e-2)
    assert fit.predict(-5) == fit.predict(5)


def test_decibels_on_both_sides_of_zero_are_one_scale():
    level = np.arange(-12, 7.0, 3)
    fit = fit_psychometric(level, exact(level, -4, 10), trials=1e4, resamples=0)
    assert (fit.threshold, fit.centre) == (pytest.approx(-4, rel=1e-2), None)


def test_levels_that_may_have_two_sides_are_refused_until_their_centre_is_given():
    level = 50 + np.r_[-LEVELS[:6], LEVELS[:6]]
    correct = exact(np.log(abs(level - 50)))
    with pytest.raises(ValueError, match=r"and then rises\. Set level_centre"):
        fit_psychometric(level, correct, trials=1e4)
    fit = fit_psychometric(level, correct, trials=1e4, level_centre=50, resamples=0)
    assert fit.threshold == pytest.approx(np.exp(1.5), rel=1e-2)
    doubtful = [-1, 1, 2, 4, 8, 16], [20, 21, 24, 30, 37, 39]
    with pytest.raises(ValueError, match=r"signed, from -1 to 16.*level_centre"):
        fit_psychometric(*doubtful, trials=40)
    assert not fit_psychometric(*doubtful, trials=40, level_centre="none").logarithmic


def test_accuracy_may_fall_with_the_level():
    rising, falling = (fit_psychometric(x, CORRECT, 16, trials=640) for x in (LEVELS, 1 / LEVELS))
    assert not falling.rising
    assert falling.threshold_low < falling.threshold < falling.threshold_high
    np.testing.assert_allclose(falling.predict(1 / LEVELS), rising.predict(LEVELS), rtol=1e-6)


def test_a_staircase_with_no_level_twice_is_fitted():
    rng = np.random.default_rng(3)
    level = rng.lognormal(2, 1, 20_000)
    correct = rng.random(len(level)) < curve(np.log(level), 2, 2, 0.02, 0.5)
    fit = fit_psychometric(level, correct, resamples=0)
    assert (fit.threshold, fit.width) == pytest.approx((np.exp(2), 2), rel=0.08)


@pytest.mark.parametrize("correct", [0, 20, 30, 40])
def test_accuracy_that_ignores_the_level_has_no_threshold(correct):
    fit = fit_psychometric(LEVELS, np.full(8, correct), trials=40)
    assert not fit.converged
    assert np.isnan([fit.threshold, fit.width_low, fit.p]).all()


def test_a_step_has_its_threshold_in_the_gap():
    fit = fit_psychometric(LEVELS, np.where(LEVELS > 5, 40, 20), trials=40)
    assert 5 < fit.threshold < 10


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        ("c05|c100|C1", [5, 100, 1]),
        ("5%|12.5 %|0|", [5, 12.5, 0, np.nan]),
        ("0,5|1,25|0,125", [0.5, 1.25, 0.125]),
        ("-3 dB|−1.5dB|+3dB", [-3, -1.5, 3]),
        ("snr-5|snr5", [-5, 5]),
        ("level-1|level-2", [1, 2]),
        ("-1|-2", [-1, -2]),
        ("1e-3|.5|2.", [0.001, 0.5, 2]),
    ],
)
def test_levels_are_read_as_they_are_written(labels, numbers):
    np.testing.assert_array_equal(strengths(labels.split("|")), numbers)


@pytest.mark.parametrize(
    ("level", "correct", "message"),
    [
        (["easy", "2", "3"], [0, 1, 1], '"easy" does not hold exactly one number'),
        (["1/2", "2", "3"], [0, 1, 1], "exactly one number"),
        (["1,000", "2", "3"], [0, 1, 1], "exactly one number"),
        (["500ms", "1s", "2s"], [0, 1, 1], "same unit"),
        (["5%", "0.1", "0.2"], [0, 1, 1], "same unit"),
        ([1, 2, 2], [0, 1, 1], "2 levels"),
        ([1, 2, 3], [0.5, 0.7, 1], "not proportions"),
        ([1, 2, 3], [0, 1], "shapes"),
    ],
)
def test_bad_input_is_refused_by_name(level, correct, message):
    with pytest.raises(ValueError, match=message):
        fit_psychometric(level, correct)
