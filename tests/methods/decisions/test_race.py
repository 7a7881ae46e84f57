from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import log_softmax

from patchyard.methods import RaceModel, fit_race
from patchyard.methods.decisions import assessment, likelihood
from patchyard.methods.decisions.density import expected_lead, log_density
from patchyard.methods.decisions.race import run_race, simulate_observer

DRIFT, BOUND = np.array([2.2, 1.1, 0.2]), 1.3


def at(function, drift, bound, seconds, answer):
    """A kernel's result for one race at many times."""
    seconds = np.atleast_1d(seconds).astype(float)
    n = len(seconds)
    return function(np.tile(drift, (n, 1)), np.full(n, bound), seconds, np.full(n, answer))


def evidence_for(trials, answers, rng):
    scores = rng.normal(0, 1, (trials, answers))
    scores[np.arange(trials), rng.integers(answers, size=trials)] += 4
    return log_softmax(scores, axis=1)


@pytest.fixture(scope="module")
def paths():
    """The winner, time and lead of races walked in small steps, with no formula of ours."""
    rng, step, count = np.random.default_rng(0), 0.002, 10_000
    place, running = np.zeros((count, 3)), np.arange(count)
    steps, winner = np.zeros(count), np.zeros(count, int)
    while len(running):
        before = place[running]
        after = before + rng.normal(DRIFT * step, step**0.5, before.shape)
        # A Brownian bridge between two steps touches the bound with this probability.
        touched = rng.random(before.shape) < np.exp(-2 * (BOUND - before) * (BOUND - after) / step)
        place[running], winner[running] = np.where(touched, BOUND, after), touched.argmax(axis=1)
        steps[running] += 1
        running = running[~touched.any(axis=1)]
    return winner, (steps - rng.random(count)) * step, BOUND - np.sort(place)[:, -2]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.3, 12), min_size=2, max_size=6), st.floats(0.3, 40))
def test_the_density_integrates_to_one(drift, bound):
    seconds = np.geomspace(1e-4, 2000, 4000)
    density = sum(np.exp(at(log_density, drift, bound, seconds, k)[0]) for k in range(len(drift)))
    assert np.trapezoid(density * seconds, np.log(seconds)) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("drift", "bound"), [(DRIFT, BOUND), (DRIFT * 20, 30.0)])
def test_the_density_is_scipys_even_where_its_factor_overflows(drift, bound):
    seconds = np.array([0.01, 0.3, 1, 4, 60])
    laws = [stats.invgauss(1 / (v * bound), scale=bound**2) for v in drift]
    expected = laws[1].logpdf(seconds) + laws[0].logsf(seconds) + laws[2].logsf(seconds)
    np.testing.assert_allclose(at(log_density, drift, bound, seconds, 1)[0], expected, rtol=1e-8)


def test_the_density_matches_walked_paths(paths):
    winner, seconds, _ = paths
    grid = np.linspace(0, 8, 8001)
    for answer in range(3):
        density = np.exp(at(log_density, DRIFT, BOUND, grid, answer)[0])
        area = integrate.cumulative_trapezoid(density, grid, initial=0)
        own = seconds[winner == answer]
        assert stats.binomtest(len(own), len(winner), area[-1]).pvalue > 0.01
        assert stats.kstest(np.interp(own, grid, area / area[-1]), "uniform").pvalue > 0.01


def test_exact_draws_match_walked_paths(paths):
    drawn = run_race(np.tile(DRIFT, (10_000, 1)), BOUND, np.random.default_rng(1))
    for ours, walked in zip(drawn, paths, strict=True):
        assert stats.ks_2samp(ours, walked, method="asymp").pvalue > 0.01


def test_the_expected_lead_is_the_mean_lead_of_walked_paths(paths):
    winner, seconds, lead = paths
    expected = expected_lead(
        np.tile(DRIFT, (len(lead), 1)), np.full(len(lead), BOUND), seconds, winner
    )
    for own in (winner == 0, winner > 0, seconds < 0.3, seconds > 0.8):
        assert abs(np.mean((lead - expected)[own])) < 3 * stats.sem(lead[own]) + 0.005


@pytest.mark.parametrize("seconds", [0.001, 0.5, 200])
def test_the_expected_lead_over_one_rival_has_its_closed_form(seconds):
    v, b, root = 0.7, 1.5, seconds**0.5

    # The density of the way left is a normal less its mirror image.
    def left(y):
        return np.exp((y * (b - v * seconds) - y * y / 2) / seconds - max(b / root, 0) ** 2 / 2) * (
            -np.expm1(-2 * b * y / seconds)
        )

    y = np.linspace(0, b + 10 * root, 200_001)
    expected = np.sum(y * left(y)) / np.sum(left(y))
    assert at(expected_lead, [3, v], b, seconds, 0)[0] == pytest.approx(expected, rel=1e-3)


def test_the_gradient_is_that_of_finite_differences():
    rng = np.random.default_rng(2)
    design = np.c_[np.ones(60), rng.integers(2, size=60)]
    trials = rng.normal(size=(60, 4)), rng.integers(4, size=60), rng.lognormal(0, 0.8, 60), design
    by_trial = likelihood.Likelihood(*trials, 0.02).by_trial
    x = np.array([0.3, -0.4, 0.2, 0.1, 0.5, -0.2])
    slopes = [(by_trial(x + h)[0] - by_trial(x - h)[0]) / 2e-6 for h in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(by_trial(x)[1], np.transpose(slopes), atol=1e-6)


def test_with_contaminants_the_density_is_still_that_of_the_draws():
    model = RaceModel(1.0, 1.5, 0.3, contaminants=0.3, slow=1.5)
    grid = np.geomspace(1e-6, 500, 20_000)
    evidence = np.tile([2.0, 0, -1], (len(grid), 1))
    density = sum(np.exp(model.log_density(evidence, 0 * grid + k, grid)) for k in range(3))
    area = integrate.cumulative_trapezoid(density, grid, initial=0)
    assert area[-1] == pytest.approx(1, abs=1e-4)
    rt = model.simulate(evidence, np.random.default_rng(3))[1]
    assert stats.kstest(np.interp(rt, grid, area), "uniform").pvalue > 0.01


def test_unlike_subjects_are_recovered_from_960_trials():
    rng = np.random.default_rng(4)
    hurried = {"sat": np.tile(["accuracy", "speed"], 480)}

    def parameters(model):
        speed = model.bound_factors["sat", "speed"] / model.bound_factors["sat", "accuracy"]
        return model.gain, model.bound, model.non_decision, model.urgency, speed

    true, found = [], []
    for _ in range(24):
        # The means and deviations of the fits to rtnet's subjects.
        *own, speed = rng.normal([1.1, 2.05, 0.23, -0.5, 0.94], [0.21, 0.3, 0.09, 0.6, 0.07])
        factors = {("sat", "speed"): speed**0.5, ("sat", "accuracy"): speed**-0.5}
        model, evidence = (
            RaceModel(*own, bound_factors=factors, slow=2.5),
            evidence_for(960, 8, rng),
        )
        fitted = fit_race(evidence, *model.simulate(evidence, rng, hurried), hurried)
        assert fitted.converged
        true.append(parameters(model))
        found.append(parameters(fitted))
    assert np.all(stats.pearsonr(true, found).statistic > 0.9)
    np.testing.assert_allclose(np.mean(found, axis=0), np.mean(true, axis=0), atol=0.08)


@pytest.fixture(scope="module")
def subject():
    rng = np.random.default_rng(5)
    evidence = evidence_for(400, 3, rng)
    return evidence, *RaceModel(1.0, 1.6, 0.35, contaminants=0).simulate(evidence, rng)


@pytest.mark.parametrize("seconds", [0.05, 600])
def test_one_stray_key_press_ruins_nothing(subject, seconds):
    evidence, answer, rt = subject
    clean, dirty = fit_race(*subject), fit_race(evidence, answer, np.r_[seconds, rt[1:]])
    for name in ("gain", "bound", "non_decision"):
        assert getattr(dirty, name) == pytest.approx(getattr(clean, name), rel=0.02)
    assert -40 < clean.log_density(evidence[:1], answer[:1], [seconds])[0] < -4


def test_trials_without_an_answer_or_a_time_are_left_out(subject):
    evidence, answer, rt = subject
    answers, times = np.r_[-1, np.nan, answer[2:]], np.r_[rt[:2], np.nan, 0, -1, rt[5:]]
    model = fit_race(evidence, answers, times)
    assert model == fit_race(evidence[5:], answer[5:], rt[5:])
    for found in (model.log_density, model.balance):
        assert np.isnan(found(evidence, answers, times)[:6]).tolist() == [True] * 5 + [False]


def test_a_level_that_was_not_fitted_moves_nothing(subject):
    model = fit_race(*subject, {"hand": np.arange(400) % 2})
    plain = replace(model, gain_factors={}, bound_factors={})
    np.testing.assert_array_equal(
        model.log_density(*subject, {"hand": np.full(400, 7)}), plain.log_density(*subject)
    )


def test_times_that_no_race_gives_are_marked_and_raise_nothing(subject):
    evidence, answer, rt = subject
    model = fit_race(evidence, answer, np.ones_like(rt))
    assert not model.converged
    assert np.isfinite(model.log_density(*subject)).all()


def test_a_fit_that_takes_every_trial_for_a_contaminant_has_not_converged():
    assert not fit_race(np.tile([3.0, 0], (50, 1)), np.ones(50), np.ones(50)).converged


@pytest.mark.parametrize("unit", [0.3, 30])
def test_much_faster_and_slower_tasks_converge(subject, unit):
    evidence, answer, rt = subject
    model = fit_race(evidence, answer, rt * unit)
    assert model.converged
    assert model.non_decision == pytest.approx(0.35 * unit, rel=0.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e, a, t: (e[:19], a[:19], t[:19]), "19 trials .* 20 are needed"),
        (lambda e, a, t: (e, a + 1, t), "answer 3 is not a column"),
        (lambda e, a, t: (e[:, 0], a, t), "shape"),
        (lambda e, a, t: (e, a, t[1:]), "shapes"),
        (lambda e, a, t: (e * np.nan, a, t), "NaN"),
        (lambda e, a, t: (e, a, t, {"hand": [0, 1]}), '"hand"'),
    ],
)
def test_bad_arrays_are_refused_by_name(subject, change, message):
    with pytest.raises(ValueError, match=message):
        fit_race(*change(*subject))


def test_a_fold_is_fitted_without_its_own_answers(subject):
    evidence, answer, rt = subject
    fold, none = np.arange(400) % 4, np.zeros((400, 0), int)
    first, second = (
        assessment.cross_validate_race(
            np.array([evidence] * 4), fold, *each, none, np.random.default_rng(0)
        )
        for each in ((answer, rt), (np.where(fold, answer, 0), np.where(fold, rt, rt + 1)))
    )
    assert first.folds[0] == second.folds[0]
    assert first.folds[1] != second.folds[1]


def test_quantiles_by_outcome_are_numpys():
    rng = np.random.default_rng(6)
    right, rt = rng.random((3, 40)) < 0.7, rng.random((3, 40))
    expected = [
        np.quantile(t[own], assessment.QUANTILES) for t, own in zip(rt, ~right, strict=True)
    ]
    np.testing.assert_allclose(assessment.outcome_quantiles(right, rt)[1], np.median(expected, 0))
    assert np.isnan(assessment.outcome_quantiles(np.arange(40)[None] > 3, rt[:1])[1]).all()


def test_levels_are_compared_within_subjects_or_else_between():
    values, other = np.random.default_rng(7).lognormal(size=(2, 12))
    paired = stats.ttest_rel(np.log(values), np.log(other)).confidence_interval()
    np.testing.assert_allclose(
        assessment.level_ratio(values[None], other[None])[1:], np.exp(paired)
    )
    apart = assessment.level_ratio(
        np.r_[values, other * np.nan][None], np.r_[values * np.nan, other][None]
    )
    welch = stats.ttest_ind(np.log(values), np.log(other), equal_var=False).confidence_interval()
    np.testing.assert_allclose(apart[1:], np.exp(welch))


def test_if_only_the_folds_of_stimuli_differ_a_mean_has_students_interval_over_them():
    folds = np.array([0.2, 0.5, 0.6, 1.1])
    means = [folds.mean(), *(np.delete(folds, each).mean() for each in range(4))]
    found = assessment.mean_of_subjects(np.tile(means, (30, 1)).T, comparisons=5)
    np.testing.assert_allclose(found[1:], stats.ttest_1samp(folds, 0).confidence_interval(0.99))


@pytest.mark.parametrize("answers", [2, 16])
def test_simulated_observers_differ_and_are_surer_and_faster_on_clear_stimuli(answers):
    rng = np.random.default_rng(8)
    truth, clear = rng.integers(answers, size=2000), np.arange(2000) < 1000
    scores = np.eye(answers)[truth] * np.where(clear, 3, 1)[:, None]
    observers = [simulate_observer(scores, np.arange(2000), rng) for _ in range(8)]
    for each in observers:
        for measure in (each.answer == truth, -each.rt, each.confidence):
            assert measure[clear].mean() > measure[~clear].mean()
    assert stats.f_oneway(*(each.rt for each in observers)).pvalue < 1e-6
    assert set(np.concatenate([each.confidence for each in observers])) == {1, 2, 3, 4}
