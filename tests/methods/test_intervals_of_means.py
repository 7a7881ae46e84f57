import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from patchyard.methods.intervals import FRACTION, mean_interval


@given(count=st.integers(2, 30))
def test_an_interval_is_scipys_cut_to_the_range(count):
    values = np.random.default_rng(count).beta(0.3, 0.6, count)
    expected = np.clip(stats.ttest_1samp(values, 0).confidence_interval(), 0, 1)
    found = mean_interval(np.append(values, np.nan), FRACTION)
    np.testing.assert_allclose(found, [values.mean(), *expected])


def test_two_errors_far_apart_give_the_whole_range_and_one_gives_no_interval():
    found = mean_interval(np.array([[0.36, 0.52], [0.4, np.nan]]), FRACTION, axis=1)
    np.testing.assert_allclose(found, [[0.44, 0.4], [0, np.nan], [1, np.nan]])
