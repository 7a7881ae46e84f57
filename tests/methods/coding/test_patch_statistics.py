import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special, stats
from sklearn.decomposition import PCA
from small_study import scenes

from patchyard.methods.coding.activation import (
    EDGES,
    activate,
    activation_table,
    fit_activation,
    magnitude_histogram,
)
from patchyard.methods.coding.dictionary import learning_pool, prepare_scene
from patchyard.methods.coding.patches import extract_patches, fit_projection, patch_moments


@given(st.integers(8, 20), st.integers(8, 20), st.integers(2, 8), st.integers(1, 5))
def test_patches_are_sliding_windows_less_their_means(height, width, side, stride):
    image = np.random.default_rng(0).normal(size=(width, height)).T
    windows = sliding_window_view(image, (side, side))[::stride, ::stride].reshape(-1, side**2)
    expected = windows - windows.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(extract_patches(image, side, stride), expected, atol=1e-5)


def test_the_projection_is_scikit_learns_whitening_pca():
    patches = extract_patches(scenes()[0], 4)
    projection = fit_projection(patch_moments(patches) / len(patches))
    pca = PCA(15, whiten=True, svd_solver="full").fit(np.vstack([patches, -patches], dtype=float))
    np.testing.assert_allclose(abs(patches @ projection), abs(pca.transform(patches)), atol=2e-2)


def test_patches_that_vary_in_one_direction_have_no_projection():
    stripes = np.tile(np.random.default_rng(0).normal(size=30), (30, 1))
    with pytest.raises(ValueError, match="every direction"):
        fit_projection(patch_moments(extract_patches(stripes, 4)))


def test_a_small_pool_is_every_patch_of_scenes_of_any_size_across_chunks():
    large = scenes(2, 260)
    prepared = [prepare_scene(large[0]), prepare_scene(large[1, :90, :200])]
    projection, pool = learning_pool(prepared, 8, seed=0)
    patches = np.concatenate([extract_patches(scene, 8) for scene in prepared])
    assert len(pool) == 241 * 241 + 71 * 181
    np.testing.assert_allclose(pool, patches @ projection, atol=1e-3)
    np.testing.assert_allclose(patch_moments(pool) / len(pool), np.eye(63), atol=1e-3)


def test_the_histogram_equals_numpys_and_keeps_extremes_in_its_end_bins():
    codes = np.random.default_rng(0).laplace(size=(5000, 3)).astype(np.float32)
    codes[:3, 0] = 0, -1e9, 1e-30
    clipped = abs(codes).clip(EDGES[0], EDGES[-1])
    expected = np.column_stack([np.histogram(column, EDGES)[0] for column in clipped.T])
    np.testing.assert_array_equal(magnitude_histogram(codes), expected)


def test_fitting_recovers_a_generalised_gaussian():
    theta, tau = np.array([0.7, 1, 2]), np.array([0.11, 0.2, 1.5])
    codes = stats.gennorm.rvs(theta, scale=tau, size=(200_000, 3), random_state=0)
    fitted = fit_activation(magnitude_histogram(codes.astype(np.float32)))
    np.testing.assert_allclose(fitted, [theta, tau], rtol=0.03)


@given(theta=st.floats(0.3, 5), tau=st.floats(1e-3, 5))
def test_the_activation_is_the_clipped_normal_quantile_of_gammainc(theta, tau):
    codes = np.r_[0, 1e-42, -1e30, np.geomspace(1e-7, 1e4, 2000) * (-1) ** np.arange(2000)]
    cdf = special.gammainc(1 / theta, (abs(codes) / tau) ** theta)
    table = activation_table(np.array([theta]), np.array([tau]))
    values = activate(codes.astype(np.float32)[:, None], table)[:, 0]
    np.testing.assert_allclose(values, stats.norm.ppf(cdf.clip(0.01, 0.99)), atol=1e-3)
