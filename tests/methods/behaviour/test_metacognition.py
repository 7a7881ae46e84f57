import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.metrics import roc_auc_score

from patchyard.methods import meta_d_prime, signal_detection, type2_roc_area
from patchyard.methods.behaviour import metacognition


def observer(rng, n, d=1.5, c=0.3, blur=0.0):
    """Stimulus, response and continuous confidence, which sees the evidence through more noise."""
    stimulus = np.arange(n) % 2
    evidence = rng.normal(d * (stimulus - 0.5)) - c
    return stimulus, 1 * (evidence > 0), np.abs(evidence) + blur * rng.normal(size=n)


def reference(counts):
    """Maniscalco & Lau's likelihood on the axis of evidence, by a general optimiser."""
    ratings = counts.shape[-1]
    counts = counts + 1 / (2 * ratings)
    alarms, hits = stats.norm.ppf(counts[:, 1].sum(axis=1) / counts.sum(axis=(1, 2)))
    relative = -(hits + alarms) / 2 / (hits - alarms)

    def loss(x):
        gaps = np.cumsum(np.exp(x[1:].reshape(2, -1)), axis=1)
        edges = np.r_[-np.inf, -gaps[0, ::-1], 0, gaps[1], np.inf] + x[0] * relative
        cells = np.diff(stats.norm.cdf(edges, [[-x[0] / 2], [x[0] / 2]]))
        cells = np.stack([cells[:, ratings - 1 :: -1], cells[:, ratings:]], axis=1)
        return -np.sum(counts * np.log(1e-300 + cells / cells.sum(axis=-1, keepdims=True)))

    return optimize.minimize(loss, np.r_[1, -np.ones(2 * ratings - 2)], method="Powell", tol=1e-9).x


@pytest.mark.parametrize(("n", "edges"), [(400, [0.5, 1, 1.5]), (60, [0.2, 1, 9]), (100, [0.8])])
def test_meta_d_prime_is_the_maximum_of_the_likelihood_even_with_empty_cells(n, edges):
    stimulus, response, sure = observer(np.random.default_rng(n), n, blur=0.5)
    rating, counts = np.digitize(sure, edges), np.zeros((2, 2, len(edges) + 1))
    np.add.at(counts, (stimulus, response, rating), 1)
    meta_d, ratio = meta_d_prime(stimulus, response, rating, scale=range(len(edges) + 1))
    assert meta_d == pytest.approx(reference(counts)[0], abs=2e-3)
    assert ratio == pytest.approx(meta_d / signal_detection(stimulus, response)[0])


def test_an_ideal_observer_has_a_ratio_of_one_and_a_blind_one_zero_on_a_continuous_scale():
    rng = np.random.default_rng(0)
    stimulus, response, sure = observer(rng, 40_000)
    assert signal_detection(stimulus, response) == pytest.approx((1.5, 0.3), abs=0.03)
    assert meta_d_prime(stimulus, response, sure)[1] == pytest.approx(1, abs=0.04)
    assert meta_d_prime(stimulus, response, rng.permutation(sure))[1] == pytest.approx(0, abs=0.04)


def test_fits_converge_for_small_biased_and_contrary_subjects():
    rng, counts = np.random.default_rng(0), np.zeros((300, 2, 2, 6))
    for own in counts:
        settings = rng.uniform([0.3, -1.2, 0], [3, 1.2, 2])
        stimulus, response, sure = observer(rng, rng.integers(30, 500), *settings)
        rating = np.digitize(sure, np.sort(rng.normal(1, 1.5, 5)))
        np.add.at(own, (stimulus, response, rating if rng.random() < 0.9 else 5 - rating), 1)
    status = metacognition.fit_meta_d(counts).meta_status
    assert np.sum(status == "done") > 250
    assert np.sum(status == "unconverged") == 0


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda s, r, c: (s, np.r_[1 - s[:4], s[4:]], c), "too few errors"),
        (lambda s, r, c: (s, r, 0 * c), "one rating"),
        (lambda s, r, c: (s, 0 * r, c), "one answer"),
        (lambda s, r, c: (s, 1 - r, c), "near chance"),
        (lambda s, r, c: (0 * s, r, c), "one class shown"),
        (lambda s, r, c: (s, r, np.nan * c), "no ratings"),
    ],
)
def test_what_cannot_be_fitted_is_nan_with_its_reason(change, reason):
    with pytest.warns(RuntimeWarning, match=reason):
        assert np.isnan(meta_d_prime(*change(*observer(np.random.default_rng(0), 200)))).all()


def test_a_fit_that_has_not_converged_is_marked(monkeypatch):
    monkeypatch.setattr(metacognition, "MAX_STEPS", 1)
    with pytest.warns(RuntimeWarning, match="unconverged"):
        assert np.isnan(meta_d_prime(*observer(np.random.default_rng(0), 200, blur=1))).all()


@given(st.integers(0, 10_000))
def test_the_type_2_area_is_the_area_under_the_curve_of_confidence_for_being_right(seed):
    stimulus, response, sure = observer(np.random.default_rng(seed), 80, d=0.5, blur=0.5)
    right, sure = stimulus == response, sure.round()
    expected = roc_auc_score(right[3:], sure[3:])
    sure[:3] = np.nan
    assert type2_roc_area(right, sure) == pytest.approx(expected)


def test_classes_may_be_names_and_other_input_is_refused():
    assert signal_detection(list("aabb"), list("aaab")) == signal_detection(
        [0, 0, 1, 1], [0, 0, 0, 1]
    )
    assert signal_detection(list("aabb"), list("aaab"))[1] > 0
    with pytest.raises(ValueError, match="the same two classes"):
        signal_detection([1, 2, 1], [0, 1, 0])
    with pytest.raises(ValueError, match=r"confidence is \(1,\)"):
        meta_d_prime([0, 1], [0, 1], [3])
    with pytest.raises(ValueError, match="confidence 5 is not on the scale"):
        meta_d_prime([0, 1], [0, 1], [3, 5], scale=[1, 2, 3])
