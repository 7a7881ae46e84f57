"""Each step against a computation that shares no code with it."""

import io
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats

from patchyard.methods.distortions.settings import Step, crossed
from patchyard.methods.distortions.steps import distort

WHITES = {"8 bits": 255, "16 bits": 65535, "float": 1}
NEUTRAL = {"contrast": 1, "high_pass": np.inf, "pixellate": 1, "jpeg": 100, "rotate": 360}


def picture(white, colour, shape=(12, 12)):
    unit = np.random.default_rng(0).uniform(0.3, 0.7, (*shape, 3) if colour else shape)
    return (unit if white == 1 else (white * unit).round()).astype(np.float32)


def distorted(image, white, *steps, number=0):
    return distort(image, steps, (0, white), 0, number) / white


def blurred(x, deviation):
    reach = round(4 * deviation)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)

    def line(values):
        return np.convolve(np.pad(values, reach, "symmetric"), taps / taps.sum(), "valid")

    return np.apply_along_axis(line, 1, np.apply_along_axis(line, 0, x))


def in_blocks(x, side):
    found = x.copy()
    for top, left in product(range(0, 12, side), repeat=2):
        block = np.s_[top : top + side, left : left + side]
        found[block] = x[block].mean(axis=(0, 1))
    return found


def compressed(x, quality):
    Image.fromarray(np.uint8((255 * x).round())).save(file := io.BytesIO(), "jpeg", quality=quality)
    return np.asarray(Image.open(file)) / 255


def turned(x, degrees):
    """By bilinear interpolation, with places outside the frame moved onto its edge."""
    down, across = np.mgrid[:12, :12] - 5.5
    source = (across - 1j * down) * np.exp(-1j * np.radians(degrees))
    rows, columns = (np.clip(each + 5.5, 0, 11) for each in (-source.imag, source.real))
    weights = [np.clip(1 - abs(each[..., None] - np.arange(12)), 0, 1) for each in (rows, columns)]
    return np.einsum("ijr,ijc,rc...->ij...", *weights, x)


EXPECTED = {
    ("contrast", 0.3): lambda x: 0.35 + 0.3 * x,
    ("low_pass", 1.5): lambda x: blurred(x, 1.5),
    ("high_pass", 1.0): lambda x: x - blurred(x, 1) + x.mean(),
    ("pixellate", 5): lambda x: in_blocks(x, 5),
    ("jpeg", 20): lambda x: compressed(x, 20),
    ("rotate", 90): np.rot90,
    ("rotate", 30): lambda x: turned(x, 30),
}
each_kind = pytest.mark.parametrize(("white", "colour"), [*product(WHITES.values(), (False, True))])


@each_kind
@pytest.mark.parametrize("step", EXPECTED, ids=str)
def test_a_step_equals_its_definition(step, white, colour):
    image = picture(white, colour)
    expected = EXPECTED[step](image.astype(float) / white)
    rounding = 1e-6 + (0.5 / white if white > 1 else 0)
    np.testing.assert_allclose(distorted(image, white, step), expected, atol=rounding, rtol=0)


@each_kind
@pytest.mark.parametrize(
    ("step", "law"),
    [(("noise", 0.2), stats.uniform(-0.2, 0.4)), (("gaussian_noise", 0.05), stats.norm(0, 0.05))],
)
def test_noise_follows_its_law_and_is_the_same_in_every_channel(step, law, white, colour):
    image = picture(white, colour, (48, 48))
    added = np.atleast_3d(distorted(image, white, step) - image / white)
    assert stats.kstest(added[..., 0].ravel(), law.cdf).statistic < 0.04
    assert np.ptp(added, axis=2).max() < 1e-6


@each_kind
@pytest.mark.parametrize("shape", [(32, 32), (31, 34)])
def test_phase_noise_keeps_amplitudes_and_turns_phases_evenly(white, colour, shape):
    image = picture(white, colour, shape)
    before, after = (
        np.fft.fft2(np.atleast_3d(each), axes=(0, 1))
        for each in (image / white, distorted(image, white, ("phase_noise", 60)))
    )
    strong = abs(before) > 2
    np.testing.assert_allclose(abs(after[strong]), abs(before[strong]), rtol=0.06)
    turns = np.angle(after / before, deg=True)[strong]
    assert stats.kstest(turns, stats.uniform(-60, 120).cdf).statistic < 0.06


@each_kind
@pytest.mark.parametrize("name", Step.model_fields)
def test_the_neutral_level_changes_no_bit(name, white, colour):
    image = 3 * picture(white, colour) - np.float32(0.7)  # not even what lies beyond white
    same = distort(image, ((name, NEUTRAL.get(name, 0)),), (0, white), 0, 0)
    assert same.tobytes() == image.tobytes()


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([90, 180, 270, -90]))
def test_quarter_turns_only_move_pixels(height, width, degrees):
    image = picture(1, False, (height, width))
    found = distorted(image, 1, ("rotate", degrees))
    assert np.isin(found, image).all()
    if height == width or degrees == 180:
        np.testing.assert_array_equal(found, np.rot90(image, degrees // 90))


def test_levels_are_clipped_after_the_last_step_and_not_before():
    grey = np.full((40, 40), 0.5, np.float32)
    assert np.ptp(distorted(grey, 1, ("noise", 2))) == 1
    assert np.ptp(distorted(grey, 1, ("noise", 2), ("contrast", 0.1))) == pytest.approx(0.4, 0.01)


def test_noise_depends_on_the_seed_the_image_and_the_level_alone():
    grey = np.full((8, 8), 0.5, np.float32)

    def pattern(seed=0, number=1, steps=(("noise", 0.1),)):
        return np.sign(distort(grey, steps, (0, 1), seed, number) - 0.5)

    assert (pattern() == pattern(steps=(("contrast", 1), ("noise", 0.1)))).all()
    for other in pattern(seed=1), pattern(number=2), pattern(steps=(("noise", 0.2),)):
        assert (other != pattern()).mean() > 0.3


def test_lists_are_crossed_in_order_and_named_by_what_varies():
    steps = [Step(low_pass=2), Step(contrast=[1, 0.5]), Step(high_pass=[np.inf, 3])]
    conditions = crossed([Step.model_validate_json(each.model_dump_json()) for each in steps])
    assert list(conditions) == [
        f"contrast={c}, high_pass={h}" for c in (1, 0.5) for h in ("inf", 3)
    ]
    assert conditions["contrast=0.5, high_pass=3"] == (
        ("low_pass", 2),
        ("contrast", 0.5),
        ("high_pass", 3),
    )
