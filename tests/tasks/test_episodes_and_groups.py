"""Whole studies of episodes and groups, against scikit-learn on the same pixels."""

import numpy as np
import pytest
from serial import run_serially
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize
from small_study import bars

from patchyard.analyses.recognition.chapter import VIEWS
from patchyard.methods.ridge import PENALTIES

STUDY = """
features.pixels.type = "pixels"

[datasets]
bars.images = "bars.npz"
held.images = "held.npz"
people = { images = "people.npy", labels = { path = "people.csv", group = "person" } }

[recognition]
rest = { dataset = "bars", FAIR, shots = [1, 4], splits = 3 }
fixed = { dataset = "bars", test = "held", FAIR, shots = [1, 4], splits = 3 }
drawn = { dataset = "bars", FAIR, shots = [1, 4], ways = 3, queries = 2, splits = 9 }
drawn-fixed = { dataset = "bars", test = "held", FAIR, shots = [1, 4], ways = 3, splits = 4 }
given = { dataset = "bars", FAIR, episodes = "runs.csv" }
mixed = { dataset = "people", FAIR, shots = 20, splits = 10, split_by = "image" }
apart = { dataset = "people", FAIR, shots = [2, 20], splits = 40, split_by = "group" }
apart-drawn = { dataset = "people", FAIR, shots = 20, queries = 8, splits = 40, split_by = "group" }
""".replace("FAIR", 'classifiers = ["ridge-cv", "prototype"]')
CLASSES = tuple("abcdefg")
DATA = {"bars": bars(8, CLASSES), "held": bars(3, CLASSES, seed=1)}
GIVEN = {"one": ([0, 1, 8, 9], [2, 3, 4, 5, 10]), "two": ([17, 18, 24, 25, 40, 41], [19, 26, 42])}
RUNS = "episode,file,role\n" + "".join(
    f"{name},{row},{role}\n"
    for name, sides in GIVEN.items()
    for role, rows in zip(("train", "Test"), sides, strict=True)
    for row in rows
)


def write_study(folder, runs=RUNS):
    """Each of 80 people has a look of their own, and a label that has nothing to do with it."""
    for name, (images, labels) in DATA.items():
        np.savez(folder / f"{name}.npz", images=images, labels=labels)
    rng, person = np.random.default_rng(0), np.arange(80).repeat(4)
    looks = rng.uniform(0, 200, (80, 12, 12))[person] + rng.uniform(0, 50, (320, 12, 12))
    np.save(folder / "people.npy", looks.astype(np.uint8))
    (folder / "people.csv").write_text(
        "label,person\n" + "".join(f"{p % 2},p{p}\n" for p in person)
    )
    (folder / "runs.csv").write_text(runs)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("episodes")
    return run_serially(write_study(folder), folder / "store.zarr")


def reference(classifier, x, classes, test):
    if classifier == "prototype":
        units, present = normalize(x - x.mean(axis=0)), np.unique(classes)
        means = [units[classes == each].mean(axis=0) for each in present]
        return present[cosine_similarity(test - x.mean(axis=0), means).argmax(axis=1)]
    unit = x.var(axis=0).sum()
    one_shot = len(classes) == len(set(classes))
    model = RidgeClassifier(0.05 * unit) if one_shot else RidgeClassifierCV(PENALTIES * unit)
    return model.fit(x, classes).predict(test)


@pytest.mark.parametrize("name", ["rest", "fixed", "drawn", "drawn-fixed", "given"])
@pytest.mark.parametrize("classifier", ["ridge-cv", "prototype"])
def test_predictions_and_errors_are_those_of_scikit_learn(results, name, classifier):
    node = results[f"recognition/{name}"].to_dataset().sel(features="pixels", classifier=classifier)
    (x, labels), (tested, truth) = DATA["bars"], DATA[node.attrs["test"] or "bars"]
    x, tested = (each.reshape(len(each), -1).astype(float) for each in (x, tested))
    for shots, split in np.ndindex(node.load()["error"].shape):
        cell = node.isel(shots=shots, split=split)
        predicted = cell.get("prediction", cell.get("episode_prediction")).values
        rows = np.asarray(cell.get("episode_test", np.arange(len(truth))))[predicted >= 0]
        train = cell["train"].values[cell["train"] >= 0]
        expected = reference(classifier, x[train], labels[train], tested[rows])
        assert node["class"].values[predicted[predicted >= 0]].tolist() == expected.tolist()
        assert cell["error"] == np.mean(expected != truth[rows])
        assert cell["top5_error"] <= (0 if node.attrs["ways"] else cell["error"])


def test_the_store_holds_only_an_episodes_own_images(results):
    node = results["recognition/drawn"]
    assert node["episode_prediction"].shape == (1, 2, 2, 9, 6)
    assert not [name for name, each in node.items() if {"split", "test_image"} <= set(each.dims)]


def test_given_episodes_are_kept_as_given_and_pooled(results):
    node = results["recognition/given"].to_dataset()
    assert (node["episode"].values.tolist(), node["shots"].values.tolist()) == (["one", "two"], [2])
    for split, sides in enumerate(GIVEN.values()):
        stored = (node[name].values[0, split] for name in ("train", "episode_test"))
        assert tuple(rows[rows >= 0].tolist() for rows in stored) == sides
    (table,) = VIEWS["recognition"].tables(node)
    np.testing.assert_allclose(table.tidy["error"], node["error"].mean("split").values.ravel())
    assert table.caption.startswith("Mean balanced error in percent over 2 given")


@pytest.mark.parametrize("name", ["apart", "apart-drawn"])
def test_no_group_is_on_both_sides_so_its_labels_score_at_chance(results, name):
    node = results[f"recognition/{name}"].to_dataset().load()
    for split in range(node.sizes["split"]):
        cell = node.isel(features=0, classifier=0, shots=-1, split=split)
        tested = cell["episode_test"] if "episode_test" in cell else cell["prediction"] >= 0
        assert not set(node["group"].values[cell["train"]]) & set(node["group"].values[tested])
    assert abs(node["error"].mean("split") - 0.5).max() < 0.08
    assert results["recognition/mixed"]["error"].mean() < 0.38


@pytest.mark.parametrize(
    ("change", "row", "told"),
    [
        ("drawn.ways=8", "", "has 7 classes, not 8"),
        ("drawn.queries=5", "", "Lower shots to 3"),
        ("drawn-fixed.queries=4", "", "has 3 of the 4 images needed"),
        ("drawn.split_by='group'", "", "datasets.bars has no groups"),
        ("apart.shots=[157]", "", "too few images left to train on"),
        ("given.shots=[1]", "", 'Remove "shots"'),
        ("given.splits='published'", "", "published splits are as they are"),
        ("given.splits=50", "one,0,test\n", 'row 20: "0" is already in episode "one", in row 2'),
        ("given.splits=50", "one,56,test\n", "is not an image's number"),
        ("given.splits=50", "one,30,tset\n", 'the role "tset" is not train or test'),
        ("given.splits=50", "one,30,test\n", 'tests "d", but does not train on it'),
        ("given.splits=50", "three,30,train\n", "training images of two classes"),
    ],
)
def test_impossible_episodes_are_refused_with_their_cause(cli, tmp_path, change, row, told):
    status, _, err = cli(
        "check", write_study(tmp_path, RUNS + row), "--set", f"recognition.{change}"
    )
    assert status == 2
    assert told in err
