import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

from patchyard.methods import infer_codes
from patchyard.methods.coding.dictionary import SCHEDULES, Schedule, learn_basis
from patchyard.methods.coding.inference import Coder


def problem(count, components=63, atoms=128):
    rng = np.random.default_rng(0)
    basis = rng.normal(size=(components, atoms))
    return rng.laplace(size=(count, components)), basis / np.linalg.norm(basis, axis=0)


def energy(s, x, basis, beta=0.4, sigma=1):
    return 0.5 * np.square(x - s @ basis.T).sum(-1) + beta * np.log1p((s / sigma) ** 2).sum(-1)


def gradient(s, x, basis, beta=0.4, sigma=1):
    return (s @ basis.T - x) @ basis + 2 * beta * s / (sigma**2 + s**2)


@given(
    count=st.sampled_from([1, 47, 49, 1100]),
    atoms=st.sampled_from([1, 7, 15, 33, 64]),
    beta=st.sampled_from([0.05, 0.4, 2]),
    sigma=st.sampled_from([0.3, 1, 3]),
)
def test_the_exact_gradient_vanishes_at_the_codes(count, atoms, beta, sigma):
    x, basis = problem(count, 15, atoms)
    codes = infer_codes(x, basis, beta, sigma).astype(float)
    assert np.mean(np.abs(gradient(codes, x, basis, beta, sigma)).max(axis=1) <= 1e-3) >= 0.99


@pytest.mark.parametrize("atoms", [64, 128, 192])
def test_codes_have_the_energy_that_scipy_reaches(atoms):
    x, basis = problem(40, atoms=atoms)
    theirs = [
        optimize.minimize(energy, np.zeros(atoms), (row, basis), "L-BFGS-B", gradient).fun
        for row in x
    ]
    ours = energy(infer_codes(x, basis), x, basis)
    assert ours.mean() == pytest.approx(np.mean(theirs), rel=1e-3)


def test_patches_that_run_out_of_passes_are_counted():
    x, basis = problem(300)
    codes, unconverged = Coder.of(basis).infer(x, max_passes=25)
    steepest = np.abs(gradient(codes.astype(float), x, basis)).max(axis=1)
    assert 0 < np.sum(steepest > 1e-3) <= unconverged <= np.sum(steepest > 0.95e-3) < len(x)


def test_no_patches_and_blank_patches_need_no_special_care():
    _, basis = problem(0)
    assert infer_codes(np.empty((0, 63)), basis).shape == (0, 128)
    assert not infer_codes(np.zeros((3, 63)), basis).any()


def test_the_layout_of_the_input_changes_nothing():
    x, basis = problem(60)
    frozen = np.asfortranarray(x, np.float32)
    frozen.flags.writeable = False
    np.testing.assert_array_equal(infer_codes(frozen, basis), infer_codes(x.tolist(), basis))


@pytest.mark.parametrize(
    ("x", "keys", "message"),
    [
        (np.zeros((2, 64)), {}, r"\(2, 64\) and \(63, 128\)"),
        (np.full((2, 63), np.nan), {}, "NaN"),
        (np.zeros((2, 63)), {"beta": 0}, "positive"),
    ],
)
def test_bad_arguments_are_named(x, keys, message):
    with pytest.raises(ValueError, match=message):
        infer_codes(x, problem(0)[1], **keys)


def test_learning_recovers_the_basis_that_made_the_data():
    rng, (_, truth) = np.random.default_rng(1), problem(0, 16, 24)
    sources = rng.laplace(0, 3, (20_000, 24)) * (rng.random((20_000, 24)) < 0.1)
    x = (sources @ truth.T).astype(np.float32)
    basis = learn_basis(x, 24, 0.4, 1, SCHEDULES["fast"], rng)
    np.testing.assert_allclose(np.linalg.norm(basis, axis=0), 1, atol=1e-6)
    assert np.abs(truth.T @ basis).max(axis=1).min() > 0.95


def test_an_update_without_momentum_is_equation_4():
    x = problem(500, 8)[0].astype(np.float32)
    once = Schedule(np.array([0.1]), np.array([100]), passes=1000, momentum=0)
    learned = learn_basis(x, 12, 0.4, 1, once, np.random.default_rng(5))
    rng = np.random.default_rng(5)
    basis = rng.standard_normal((8, 12))
    basis /= np.linalg.norm(basis, axis=0)
    batch = x[rng.integers(500, size=100)]
    pairs = zip(batch, infer_codes(batch, basis), strict=True)
    basis = basis + 0.1 / 100 * sum(np.outer(row - basis @ s, s) for row, s in pairs)
    np.testing.assert_allclose(learned, basis / np.linalg.norm(basis, axis=0), atol=1e-5)


def test_codes_that_have_not_converged_give_a_warning():
    x, basis = problem(5)
    with pytest.warns(ConvergenceWarning, match="codes did not converge in 1,000 passes"):
        infer_codes(1e4 * x, basis)
