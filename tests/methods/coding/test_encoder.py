import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from small_study import scenes

from patchyard.methods import infer_codes
from patchyard.methods.coding.dictionary import learn_dictionary, prepare_scene
from patchyard.methods.coding.encoder import SparseEncoder
from patchyard.methods.coding.mismatch import mismatch_score
from patchyard.methods.coding.patches import extract_patches
from patchyard.methods.images import blur, whiten
from patchyard.methods.representations.sparse import Sparse
from patchyard.methods.views import training_views, warp

SMALL = {"patch": 4, "atoms": 12}
IMAGE = scenes(4)[3, :15, :22]


@pytest.fixture(scope="module")
def dictionary():
    return learn_dictionary([prepare_scene(scene) for scene in scenes()], Sparse(**SMALL), 0)


@pytest.fixture(scope="module")
def encode(dictionary):
    def encode(images=IMAGE[None], views=1, **keys):
        return SparseEncoder(Sparse(**SMALL | keys), dictionary).encode(images, views)[0]

    return encode


@pytest.fixture(scope="module")
def codes(dictionary):
    return infer_codes(extract_patches(whiten(IMAGE), 4) @ dictionary.projection, dictionary.basis)


def quantiles(codes, dictionary):
    cdf = 2 * stats.gennorm.cdf(abs(codes), dictionary.theta, scale=dictionary.tau) - 1
    return stats.norm.ppf(cdf.clip(0.01, 0.99))


def test_the_papers_features_are_the_activations_of_every_patch(encode, codes, dictionary):
    np.testing.assert_allclose(encode().ravel(), quantiles(codes, dictionary).ravel(), atol=1e-3)
    np.testing.assert_array_equal(encode(activation="abs").ravel(), abs(codes).ravel())


def test_rectified_codes_keep_what_exceeds_the_threshold_under_its_sign(encode, codes, dictionary):
    excess = (quantiles(codes, dictionary) - stats.norm.ppf(0.7)).clip(0)
    expected = np.hstack([excess * (codes > 0), excess * (codes < 0)])
    features = encode(threshold=0.7, sign_split=True, power=0.5)
    np.testing.assert_allclose(features.ravel() ** 2, expected.ravel(), atol=1e-3)


def test_pooling_is_a_gaussian_mean_over_the_positions_that_exist(encode):
    image = scenes(4)[3:, :16, :22]  # 13×19 positions, so that windows sit on whole ones

    def smooth(values):
        return ndimage.gaussian_filter(values, (1.5, 1.5, 0), mode="constant", truncate=8)

    values = encode(image).reshape(13, 19, 12)
    expected = (smooth(values) / smooth(np.ones_like(values)))[::2, ::2]
    np.testing.assert_allclose(encode(image, pooling=1.5).ravel(), expected.ravel(), atol=1e-5)


@given(
    shape=st.tuples(st.integers(4, 40), st.integers(4, 40)),
    preset=st.sampled_from([None, "few-shot"]),
    stride=st.integers(1, 3),
    pooling=st.sampled_from([0, 0.01, 2, 100]),
)
def test_any_shape_gives_finite_features_of_the_declared_width(encode, shape, **keys):
    features = encode(scenes()[:1, : shape[0], : shape[1]], **keys)
    assert features.shape == (1, 1, Sparse(**SMALL | keys).width(shape))
    assert np.isfinite(features).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (1500, 1000)])
def test_the_preset_codes_tiny_thin_and_large_images_at_a_bounded_cost(encode, shape):
    image = np.random.default_rng(0).random((1, *shape), np.float32)
    assert np.isfinite(encode(image, 6, preset="few-shot")).all()
    assert 0 < Sparse(preset="few-shot").patches(shape) < 1500


def test_constant_images_have_no_active_code_in_any_view(encode):
    images = np.full((3, 20, 27), [[[0]], [[0.1]], [[201.3]]], np.float32)
    assert not encode(images, 6, preset="few-shot").any()


def test_the_preset_ignores_brightness_and_contrast(encode):
    one, other = (encode(image[None], preset="few-shot") for image in (IMAGE, 40 * IMAGE + 300))
    assert np.linalg.norm(one - other) < 0.01 * np.linalg.norm(one)


def test_an_images_features_do_not_depend_on_its_batch_or_its_other_views(encode):
    images = scenes()[:, :20, :20]
    together = encode(images, 6, preset="few-shot")
    np.testing.assert_array_equal(together[1, 0], encode(images[1:2], preset="few-shot")[0, 0])
    assert len(np.unique(together[1], axis=0)) == 6


def test_views_start_with_the_image_and_end_with_its_mirror_image():
    views = list(training_views(IMAGE))
    assert len(views) == Sparse(augment=True).views
    np.testing.assert_array_equal([views[0], views[-1]], [IMAGE, np.fliplr(IMAGE)])


def test_a_warp_turns_about_the_centre():
    expected = ndimage.rotate(IMAGE, 10, reshape=False, mode="nearest")
    np.testing.assert_allclose(warp(IMAGE, np.radians(10), 0, 1), expected, atol=1e-4)


def test_mismatch_is_one_for_the_scenes_high_for_noise_and_cured_by_blurring(dictionary):
    def score(images):
        return mismatch_score(np.stack(images), Sparse(**SMALL), dictionary)

    smooth = [blur(scene, 1) for scene in scenes()]
    noisy = [s + np.random.default_rng(0).normal(0, 3 * s.std(), s.shape) for s in smooth]
    assert score(scenes()) == pytest.approx(1, abs=0.1)
    assert score(noisy) > 1.05 > score([blur(image, 0.7) for image in noisy])
    assert np.isnan(score(np.ones((2, 9, 9), np.float32)))
