from dataclasses import replace

import numpy as np
import pytest
from drawn_faces import draw
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull, procrustes
from skimage import color, data, measure

from patchyard.methods.faces import alignment, search, shapes
from patchyard.methods.faces.frame import Placement, ellipse
from patchyard.methods.faces.preparation import (
    Template,
    equalise,
    learn_template,
    prepare,
    without_slivers,
)

SHAPE = (64, 64)
poses = st.fixed_dictionaries(
    {
        "scale": st.floats(0.5, 0.7),
        "turn": st.floats(-0.5, 0.5),
        "shift": st.complex_numbers(max_magnitude=10),
        "light": st.floats(0.5, 1.4),
    }
)


def xy(points):
    return np.stack([points.real, points.imag], axis=1)


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.fixture(scope="module")
def template():
    images, points = zip(*(draw(n, wide=n % 2) for n in range(8)), strict=True)
    return learn_template(images, np.array(points))


@given(st.integers(0, 99), st.booleans(), poses)
def test_every_face_gets_the_same_area_centre_and_mean(template, seed, wide, pose):
    image, points = draw(seed, wide=wide, **pose)
    face = prepare(image, template, SHAPE, points)
    area = ConvexHull(xy(face.points)).volume
    assert area == pytest.approx(ConvexHull(xy(template.points)).volume)
    mask = shapes.coverage(face.points, SHAPE)
    assert mask.sum() / mask.size == pytest.approx(area, rel=0.005)
    assert measure.centroid(mask) == pytest.approx([31.5, 31.5], abs=0.05)
    assert face.image[mask > 0].mean() == pytest.approx(128, abs=0.5)
    assert (face.image[mask == 0] == 128).all()


@given(poses)
def test_pose_exposure_and_background_leave_no_trace(template, pose):
    image, points = draw(3, side=192, ground=0, **pose)
    upright, upright_points = draw(3, side=192)
    first = prepare(image, template, SHAPE, points).image.astype(float)
    assert np.abs(first - prepare(upright, template, SHAPE, upright_points).image).mean() < 0.5


@pytest.mark.parametrize("ground", [10, 250])
def test_backdrop_between_the_jaw_and_the_outline_is_covered_with_skin(template, ground):
    image, points = draw(3, side=256, ground=ground)
    on_skin, _ = draw(3, side=256, ground=150)
    loose = points.copy()
    loose[6:14] += 0.12 * (points[6:14] - points.mean(axis=0))  # the jaw's points miss it
    jaw = [prepare(each, template, (256, 256), loose).image[140:] for each in (image, on_skin)]
    # Uncovered, it differs from the skin by over 60 levels.
    difference = jaw[0].astype(int) - jaw[1]
    assert np.abs(difference).max() < 15


def test_a_face_without_slivers_or_before_a_cluttered_backdrop_is_left_alone():
    mask = shapes.coverage(ellipse(), (128, 128))
    clean = draw(0, side=128, scale=0.9)[0].astype(float)
    cluttered = np.random.default_rng(0).uniform(0, 255, (128, 128))
    for face in (clean, cluttered):
        assert np.array_equal(without_slivers(face, mask), face)


def test_the_default_low_pass_is_a_gaussian_of_one_pixel_in_256(template):
    _, points = draw(0, side=256, scale=0.82)
    noise = np.random.default_rng(0).normal(128, 15, (256, 256))
    sharp, smooth = (prepare(noise, template, (256, 256), points, b).image for b in (0.01, 0))
    # A Gaussian of unit deviation leaves 1/(2√π) of white noise; resampling tints it a little.
    ratio = smooth[80:176, 80:176].std() / sharp[80:176, 80:176].std()
    assert 1 < ratio * 2 * np.sqrt(np.pi) < 1.3


@given(st.integers(0, 99), st.floats(0.2, 12), st.sampled_from([1, 255, 65535]), st.floats(0, 0.7))
def test_equalising_reaches_mid_grey_whatever_the_range(seed, skew, peak, black):
    rng = np.random.default_rng(seed)
    face = peak * rng.random((20, 20)) ** skew * (rng.random((20, 20)) >= black)
    result = equalise(face, np.ones((20, 20)))
    assert result.mean() == pytest.approx(128, abs=0.01)
    assert 0 <= result.min() < result.max() <= 255


def test_the_mean_shape_is_nearer_to_the_faces_than_any_one_of_them():
    faces = [draw(n, wide=n % 2, turn=0.1 * (n - 3))[1] for n in range(7)]
    mean = shapes.mean_shape([shapes.face_points(face) for face in faces])

    def disparity(reference):
        return sum(procrustes(reference, face)[2] for face in faces)

    assert disparity(xy(mean)) < min(map(disparity, faces))
    assert np.angle(mean[1] - mean[0]) == pytest.approx(0, abs=0.05)


def test_a_few_inner_landmarks_still_give_a_whole_face():
    images, points = zip(*(draw(n) for n in range(4)), strict=True)
    inner = np.array(points)[:, [0, 1, 2, 3, 5]]
    face = prepare(images[0], learn_template(images, inner), SHAPE, inner[0])
    assert ConvexHull(xy(face.points[:5])).volume < ConvexHull(xy(face.points)).volume / 3


def test_landmarks_on_a_line_are_refused():
    with pytest.raises(ValueError, match="no area"):
        shapes.face_points(np.arange(10.0).reshape(5, 2))


@given(st.floats(-0.15, 0.15), st.floats(0.9, 1.1), st.complex_numbers(max_magnitude=3))
def test_alignment_recovers_a_known_pose(turn, zoom, shift):
    start = Placement(72, 47.5 + 47.5j)
    average = alignment.reduce(draw(0)[0], start).at(start(alignment.THUMBNAIL))
    moved, _ = draw(0, turn=turn, scale=0.6 * zoom, shift=shift)
    found = alignment.align(alignment.reduce(moved, start), start, average)
    assert found.scale == pytest.approx(72 * zoom * np.exp(1j * turn), abs=0.7)
    assert found.centre == pytest.approx(start.centre + shift, abs=0.2)


def test_a_real_face_is_found_wherever_it_is_and_also_when_cropped():
    photograph = color.rgb2gray(data.astronaut())
    views = [photograph[:300, 60:400], photograph[30:250, 130:450], photograph[:260, :330]]
    template = learn_template(views)
    faces = [prepare(v, template, SHAPE) for v in [*views, photograph[60:180, 175:275]]]
    assert not template.cropped
    assert min(correlation(faces[0].image, face.image) for face in faces[1:]) > 0.95


def test_a_head_that_the_detector_misses_is_still_aligned():
    # The detector knows no photographic negatives.
    head, moved = 255 - draw(0, scale=0.6, shift=5j)[0], 255 - draw(0, scale=0.58, shift=12 + 9j)[0]
    assert not search.detect(moved)
    place = search.whole(head).moved(0.73, 0.05j)
    average = alignment.reduce(head, place).at(place(alignment.THUMBNAIL))
    template = Template(alignment.average_of([average]), np.empty(0, complex))
    assert prepare(moved, template, SHAPE).score > 0.9
    assert prepare(moved, replace(template, cropped=True), SHAPE).score < 0.5


def test_cropped_faces_are_accepted_and_other_pictures_are_flagged():
    pictures = data.lfw_subset()  # 100 tightly cropped faces, then 100 patches of background
    chosen = [*pictures[:40], *pictures[100:106], np.zeros((25, 25))]
    template = learn_template(chosen)
    flags = alignment.poorly_aligned(np.array([prepare(p, template, SHAPE).score for p in chosen]))
    assert template.cropped
    assert flags[:40].sum() <= 2
    assert flags[40:].all()


def test_landmarks_that_miss_their_face_are_flagged(template):
    faces = [draw(n) for n in range(6)]
    faces[4] = faces[4][0], faces[4][1] + 6
    scores = np.array([prepare(image, template, SHAPE, points).score for image, points in faces])
    assert np.flatnonzero(alignment.poorly_aligned(scores)).tolist() == [4]


def test_the_standard_outline_fits_a_picture_that_is_not_square():
    mask = shapes.coverage(ellipse(), (80, 50))
    assert mask.sum() == pytest.approx(np.pi * 0.31 * 0.41 * 50**2, rel=0.01)
    assert measure.centroid(mask) == pytest.approx([39.5, 24.5], abs=0.01)
