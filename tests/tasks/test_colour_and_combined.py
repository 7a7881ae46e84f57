import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from serial import execute, plan_of, run_serially

from patchyard.methods.images import recentre
from patchyard.studies.errors import InputError

STUDY = """
[datasets.tints]
images = "tints.npz"
size = [6, 8]

[features.grey]
type = "pixels"

[encode.all]
dataset = "tints"

[recognition.tints]
dataset = "tints"
classifiers = ["ridge"]
shots = [5]
splits = 4
"""
RGB = 'features.rgb={type="pixels", colour=true}'
EDGES = 'features.edges={type="gabor", scales=1, orientations=2}'


@pytest.fixture
def study(tmp_path):
    """Reddish and greenish noise, with one mean grey level."""
    labels = np.arange(80) % 2
    tints = np.array([[157, 100, 100], [100, 129, 100]])[labels, None, None]
    images = (tints + np.random.default_rng(0).integers(-40, 41, (80, 12, 16, 1))).astype(np.uint8)
    np.savez(tmp_path / "tints.npz", images=images, labels=labels)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def errors(results):
    return results["recognition/tints"]["error"].mean(["split", "shots", "classifier"]).to_series()


def test_colour_is_seen_where_it_is_asked_for_and_changes_no_grey_result(study, tmp_path):
    store = tmp_path / "a.zarr"
    before = run_serially(study, store).load()
    assert "example_colour" not in before["datasets/tints"]
    assert len(list(tmp_path.glob("cache/images/*"))) == 1
    after = run_serially(study, store, RGB)
    assert errors(after)["rgb"] == 0
    assert errors(after)["grey"] == errors(before)["grey"] > 0.35
    xr.testing.assert_equal(after["encoded/all/grey"], before["encoded/all/grey"])
    dataset = after["datasets/tints"]
    xr.testing.assert_equal(dataset["example_pixels"], before["datasets/tints/example_pixels"])
    first = after["encoded/all/rgb/encoding"][0].values.reshape(6, 8, 3)
    np.testing.assert_array_equal(dataset["example_colour"][0], first)
    np.testing.assert_allclose(first[..., 0] - first[..., 1], 57, atol=1)


def test_a_grey_dataset_shows_no_colour_to_any_representation(study, tmp_path):
    results = run_serially(study, tmp_path / "a.zarr", RGB, "datasets.tints.grey=true")
    grey, rgb = (results[f"encoded/all/{name}/encoding"].values for name in ("grey", "rgb"))
    np.testing.assert_array_equal(rgb, grey.repeat(3, axis=1))
    assert "example_colour" not in results["datasets/tints"]


def test_observers_show_the_colour_that_their_learners_saw(study, tmp_path):
    people = 'observers.tints={dataset="tints", learners=["prototype"], features=["rgb"]}'
    results = run_serially(study, tmp_path / "a.zarr", RGB, people)
    own, images = results["observers/tints"], results["encoded/all/rgb/encoding"].values
    centred = images - images.mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    step = unit[1::2].mean(axis=0) - unit[::2].mean(axis=0)
    normal = own["decision_colour"].values.ravel()
    np.testing.assert_allclose(normal, step / np.linalg.norm(step), atol=1e-5)
    assert "decision_image" not in own
    np.testing.assert_array_equal(own["example_colour"][0, 0, 0].values.ravel(), images[0])


def test_combined_features_are_their_parts_at_equal_variance(study, tmp_path):
    both = 'features.both={type="combined", of=["rgb", "edges"]}'
    results = run_serially(study, tmp_path / "a.zarr", RGB, EDGES, both)
    parts = [results[f"encoded/all/{name}/encoding"].values for name in ("rgb", "edges")]
    expected = np.hstack([part / np.sqrt(part.var(axis=0).sum()) for part in parts])
    np.testing.assert_allclose(results["encoded/all/both/encoding"], expected, rtol=1e-5)
    assert not execute(plan_of(study, tmp_path / "a.zarr", RGB, EDGES, both))
    with pytest.raises(InputError, match="scales would change"):
        plan_of(study, tmp_path / "a.zarr", RGB, EDGES, both, "features.edges.scales=2")


@pytest.mark.parametrize(
    ("parts", "message"),
    [('["grey", "gray"]', 'no features "gray"'), ('["grey", "both"]', "part of itself")],
)
def test_parts_must_exist_and_end(study, tmp_path, parts, message):
    with pytest.raises(InputError, match=message):
        plan_of(study, tmp_path / "a.zarr", f'features.both={{type="combined", of={parts}}}')


@pytest.mark.parametrize(("paper", "ink"), [(255, 0), (0, 255), ([250, 240, 200], [0, 0, 180])])
def test_ink_moves_to_the_middle_wherever_it_was(paper, ink):
    def drawing(top, left):
        image = np.full((11, 15, *np.shape(paper)), paper, np.uint8)
        image[top : top + 3, left : left + 5] = ink
        return image

    for corner in (0, 0), (8, 2), (1, 10):
        np.testing.assert_array_equal(recentre(drawing(*corner)), drawing(4, 5))


def test_recentring_loses_no_ink_and_leaves_a_blank_page():
    page = np.zeros((20, 20), np.float32)
    np.testing.assert_array_equal(recentre(page), page)
    page[1:5, 1:5], page[17, 17] = 1, 1
    assert recentre(page).sum() == page.sum()
    assert recentre(page)[19, 19] == 1


def test_a_study_recentres_before_it_resizes(study, tmp_path):
    images = np.zeros((80, 12, 16), np.uint8)
    for row, image in enumerate(images):
        image[row % 9 :][:4, row % 13 :][:, :4] = 255
    np.savez(tmp_path / "tints.npz", images=images, labels=np.arange(80) % 2)
    results = run_serially(study, tmp_path / "a.zarr", "datasets.tints.recentre=true")
    assert len(np.unique(results["encoded/all/grey/encoding"], axis=0)) == 1
    with pytest.raises(InputError, match="recentre"):
        plan_of(study, tmp_path / "a.zarr")


def test_embeddings_follow_their_names_or_else_a_given_order(tmp_path):
    names = np.array([f"{kind}/{number}.png" for kind in "ab" for number in (0, 2, 10)])
    for name in names:
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8)).save(tmp_path / "images" / name)
    study, file = tmp_path / "study.toml", tmp_path / "e.npz"
    study.write_text(
        'datasets.d.images = "images"\nencode.all.dataset = "d"\n'
        'features.e = { type = "precomputed", path = "e.npz" }'
    )

    def encoded(*changes, **arrays):
        np.savez(file, **arrays)
        results = run_serially(study, tmp_path / "a.zarr", *changes, overwrite=True)
        return results["encoded/all/e/encoding"].values

    values, shuffled = np.arange(14.0).reshape(7, 2), [4, 6, 0, 5, 2, 1, 3]
    files = np.append(names, "c/other.png")
    assert (encoded(embeddings=values[shuffled], files=files[shuffled]) == values[:6]).all()
    with pytest.raises(InputError, match=r"names 5 of the 6 images, but not .a/0\.png"):
        encoded(embeddings=values[1:], files=files[1:])
    for unnamed in {}, {"files": np.array(list("uvwxyz"))}:
        with pytest.raises(InputError, match=r'names none of the image files.*order = "natural"'):
            encoded(embeddings=values[:6], **unnamed)
    assert (encoded("features.e.order=natural", embeddings=values[:6]) == values[:6]).all()
    by_sorted = values[[names.tolist().index(name) for name in sorted(names)]]
    assert (encoded("features.e.order=alphabetical", embeddings=by_sorted) == values[:6]).all()


def test_rows_that_are_numbered_in_another_order_are_not_paired_with_an_array(tmp_path):
    np.save(tmp_path / "images.npy", np.ones((3, 5, 5)))
    (tmp_path / "e.csv").write_text("id,e0\n2,0.5\n0,0.1\n1,0.3\n")
    (study := tmp_path / "study.toml").write_text(
        'datasets.d.images = "images.npy"\nencode.all.dataset = "d"\n'
        'features.e = { type = "precomputed", path = "e.csv" }'
    )
    with pytest.raises(InputError, match='the column "id" numbers the rows in another order'):
        plan_of(study, tmp_path / "a.zarr")
    plan_of(study, tmp_path / "a.zarr", "features.e.order=natural")


@pytest.fixture
def two_tables(tmp_path):
    """A study that trains on one table and tests on another, and a table that tells the class."""
    labels = np.arange(12) % 3
    np.savez(tmp_path / "images.npz", images=np.random.default_rng(0).random((12, 5, 5)), y=labels)
    np.savez(tmp_path / "others.npz", images=np.random.default_rng(1).random((12, 5, 5)), y=labels)
    table = pd.DataFrame(np.eye(3)[labels], columns=["fur", "fins", "wings"])
    table.to_csv(tmp_path / "train.csv", index=False)
    (study := tmp_path / "study.toml").write_text(
        'datasets = { train.images = "images.npz", test.images = "others.npz" }\n'
        'features.e = { type = "precomputed", path = { train = "train.csv", test = "test" } }\n'
        'features.both = { type = "combined", of = ["e", "again"] }\n'
        'features.again = { type = "precomputed", path = { train = "train.csv", test = "test" } }\n'
        'recognition.r = { dataset = "train", test = "test", shots = [2], splits = 2 }'
    )
    return study, table


@pytest.mark.parametrize(
    "save",
    [
        lambda table, file: table[["wings", "fur", "fins"]].to_csv(file, index=False),
        lambda table, file: table[["fins", "wings", "fur"]].to_parquet(file),
        lambda table, file: table.to_csv(file, index=False, header=False),
    ],
    ids=["text", "parquet", "no header"],
)
def test_two_tables_features_are_matched_by_name_if_they_have_any(two_tables, tmp_path, save):
    study, table = two_tables
    save(table, tmp_path / "test")
    error = run_serially(study, tmp_path / "a.zarr")["recognition/r/error"]
    assert (error == 0).all()


def test_two_tables_with_other_features_are_refused_by_name(two_tables, tmp_path):
    study, table = two_tables
    table.rename(columns={"fins": "scales"}).to_csv(tmp_path / "test", index=False)
    with pytest.raises(InputError, match=r'test lacks the features "fins" of .*train\.csv'):
        plan_of(study, tmp_path / "a.zarr")
