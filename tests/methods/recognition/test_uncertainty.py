"""Intervals that allow for other images. `benchmarks/winners.py` has larger designs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulated_recognition import Simulation, compare_models

from patchyard.methods.recognition.errors import Design, score_model
from patchyard.methods.recognition.splits import draw_splits

DESIGNS = {
    "splits": Simulation(3, 16, 4, 40),
    "groups": Simulation(2, 24, 4, 12, groups=6),
    "episodes": Simulation(4, 12, 1, 60, ways=2),
    "a fixed test set": Simulation(3, 10, 3, 40, tests=12),
    "six models": Simulation(2, 20, 3, 20, models=6),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_equal_representations_are_seldom_told_apart_and_errors_are_covered(name):
    rates = DESIGNS[name].rates(100)
    assert rates["any behind"] <= 0.09
    assert min(rates["coverage"], rates["class coverage"]) >= 0.9
    assert rates["difference width"] < 1.7


def scored(train, truth, predicted, clusters=None):
    """On a fixed test set."""
    own = np.arange(train.max() + 1)
    tested = len(own) + (np.arange(len(truth)) if clusters is None else clusters)
    return score_model(Design(train, None, truth, own, tested), predicted, None, 2)


@given(st.integers(0, 99), st.integers(1, 3))
def test_where_training_makes_no_difference_it_is_a_paired_t_test_over_images(seed, copies):
    """Copies of the test images add nothing."""
    wrong = np.random.default_rng(seed).random((2, 30)) < 0.4
    train, images = draw_splits(np.arange(400) % 2, 1, 6, 0), np.arange(30).repeat(copies)
    models = [
        scored(train, 0 * images, np.tile(each[images], (6, 1)), images) for each in 1 * wrong
    ]
    found = compare_models(models)
    ends = [found[f"overall_difference_{end}"][0, 1, 0] for end in ("low", "high")]
    np.testing.assert_allclose(ends, stats.ttest_rel(*(1 * wrong)).confidence_interval(), atol=1e-9)


def test_no_error_at_all_has_the_exact_binomial_interval():
    train, truth = draw_splits(np.arange(20) % 2, 2, 10, 0), np.arange(40) % 2
    found = compare_models([scored(train, truth, np.tile(truth, (10, 1)))])
    ends = found["mean_error_low"].item(), found["mean_error_high"].item()
    np.testing.assert_allclose(ends, stats.binomtest(0, 40).proportion_ci(), atol=1e-9)


@pytest.mark.parametrize("splits", [1, 5])
def test_splits_with_the_same_training_images_give_no_interval(splits):
    truth, train = np.arange(40) % 2, np.tile(np.arange(4), (splits, 1))
    found = compare_models([scored(train, truth, np.zeros((splits, 40), int))])
    assert found["mean_error"].item() == 0.5
    assert np.isnan(found["mean_error_high"].item())
