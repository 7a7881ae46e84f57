"""Units share a future only where the scheduler could not keep up."""

from hypothesis import given
from hypothesis import strategies as st

from patchyard.flows.clusters.bundles import bundles


@given(st.lists(st.floats(0, 10)), st.integers(0, 5000))
def test_every_unit_runs_once_and_the_longest_first(seconds, threads):
    order = [unit for bundle in bundles(seconds, threads) for unit in bundle]
    assert sorted(order) == list(range(len(seconds)))
    assert [seconds[unit] for unit in order] == sorted(seconds, reverse=True)


def test_a_small_cluster_gets_a_future_for_each_unit():
    assert len(bundles([0.125] * 16_000, 2)) == 16_000


def test_a_large_cluster_gets_few_futures_but_one_for_every_worker():
    assert len(bundles([0.125] * 16_000, 1000)) == 1000
