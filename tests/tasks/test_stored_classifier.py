"""Labelling from a store alone: its cache, study and training images are deleted first."""

import io
import shutil
from pathlib import Path

import drawn_faces
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from serial import run_serially
from small_networks import save_resnet
from small_study import bars, scenes

from patchyard.analyses.predict.chapter import VIEWS
from patchyard.storage import open_results
from patchyard.studies import InputError
from patchyard.tasks import StoredClassifier

STUDY = """
[datasets]
bars = { images = "bars.npz", size = 10, blur = 0.5 }
new = { images = "../new", labels = false, size = 10, blur = 0.5 }
known = { images = "../faces", landmarks = "../points", FACES }
guests = { images = "../new-faces/faces", landmarks = "../new-faces/points", FACES }

[features]
sparse = { type = "sparse", scenes = "scenes.npz", atoms = 12, patch = 4, augment = true }
rgb = { type = "pixels", colour = true }
net = { type = "network", model = "resnet", layer = "encoder.stages.0" }
both = { type = "combined", of = ["rgb", "sparse"] }
parts.type = "texture-shape"
file = { type = "precomputed", path = "rows.npy" }

[predict]
sparse = { PAIR, features = "sparse", classifier = "ridge-cv", reject = 0.2 }
rgb = { PAIR, features = "rgb", classifier = "softmax" }
net = { PAIR, features = "net", classifier = "prototype" }
both = { PAIR, features = "both" }
parts = { train = "known", dataset = "guests", features = "parts" }
file = { train = "bars", dataset = "bars", features = "file" }
""".replace("PAIR", 'train = "bars", dataset = "new"')
STUDY = STUDY.replace("FACES", 'prepare = "face", size = 32')
CLASSES = "=1+1", "down", "slant"


def tinted(images):
    return (images[..., None] * [1, 0.8, 0.3]).astype(np.uint8)


NEW = tinted(np.vstack([bars(3, seed=1)[0], bars(1, tuple("abcdef"), seed=2)[0][1::2]]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("label")
    (run := folder / "run").mkdir()
    (folder / "new").mkdir()
    images, labels = bars(10, CLASSES)
    np.savez(run / "bars.npz", images=tinted(images), labels=labels)
    np.savez(run / "scenes.npz", images=scenes())
    np.save(run / "rows.npy", images.reshape(30, -1))
    for row, image in enumerate(NEW):
        Image.fromarray(image).save(folder / "new" / f"{row}.png")
    drawn_faces.write(folder, per_class=3)
    drawn_faces.write(folder / "new-faces", per_class=1, turn=0.2)
    save_resnet(run / "resnet")
    (run / "study.toml").write_text(STUDY)
    run_serially(run / "study.toml", folder / "store.zarr", cache=run / "cache")
    shutil.move(run / "resnet", folder / "moved")
    shutil.rmtree(run)
    return folder


@pytest.mark.parametrize("name", ["sparse", "rgb", "net", "both", "parts"])
def test_the_command_gives_the_runs_own_labels_and_scores(cli, folder, name):
    faces = ["new-faces/faces", "--set", f"landmarks={folder / 'new-faces/points'}"]
    images = faces if name == "parts" else ["new"]
    options = "--name", name, "--format", "json", "--model", folder / "moved"
    status, out, err = cli(
        "label", folder / "store.zarr", folder / images[0], *images[1:], *options
    )
    assert (status, err) == (0, "")
    table = pd.read_json(io.StringIO(out))
    node = open_results(folder / "store.zarr")[f"predictions/{name}"]
    assert table["file"].tolist() == node["image"].values.tolist()
    assert table["label"].tolist() == node["label"].values.tolist()
    np.testing.assert_allclose(table["score"], node["score"].max("class"), atol=1e-5)


def test_files_and_arrays_get_the_same_labels(folder):
    classifier = StoredClassifier(folder / "store.zarr", "both")
    expected = classifier.label(folder / "new")["score"]
    files = [folder / "new" / f"{row}.png" for row in range(len(NEW))]
    for images in (NEW, list(NEW), files):
        np.testing.assert_allclose(classifier.label(images)["score"], expected, atol=1e-5)
    assert classifier.predict(files[0]).tolist() == classifier.predict(NEW[:1]).tolist()
    assert classifier.classes == list(CLASSES)


def test_a_rate_given_later_sets_the_threshold_from_held_out_scores(folder):
    node = open_results(folder / "store.zarr")["predictions/sparse"]
    classifier, held = StoredClassifier(folder / "store.zarr", "sparse"), node["held_out_score"]
    assert node["threshold"] == np.sort(held)[5]  # 6 of 31 ranks is just under 0.2
    table = classifier.label(NEW, reject=0.5)
    weak = table["score"] < np.sort(held)[14]
    assert 0 < weak.sum() < len(NEW)
    assert table["label"].tolist() == table["nearest"].mask(weak, "none of these").tolist()
    assert "none of these" not in classifier.predict(NEW, reject=0)


def test_csv_starts_with_the_promised_columns_and_holds_no_formula(cli, folder):
    out = cli("label", folder / "store.zarr", folder / "new", "--name=rgb", "--format=csv").out
    assert out.startswith("file,label,score,")
    assert "'=1+1" in set(pd.read_csv(io.StringIO(out))["label"])


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("new", "has several classifiers"),
        ("new --name=rbg", 'Did you mean "rgb"?'),
        ("new --name=file", "precomputed, so it cannot label new images"),
        ("new --name=rgb --reject=0.01", "Give a fraction from 0.033"),
        ("new --name=net", "--model"),
        ("faces --name=parts", "had 22 landmarks"),
        ("absent --name=rgb", "absent"),
    ],
)
def test_what_cannot_be_labelled_is_refused_with_its_cause(cli, folder, arguments, told):
    images, *options = arguments.split()
    status, _, err = cli("label", folder / "store.zarr", folder / images, *options)
    assert status == 2
    assert told in err


def test_a_network_with_other_weights_is_refused(folder, tmp_path):
    save_resnet(tmp_path, seed=1)
    with pytest.raises(InputError, match="has the hash"):
        StoredClassifier(folder / "store.zarr", "net", model=tmp_path).predict(NEW)


@pytest.mark.parametrize("name", ["rgb", "net", "both"])
def test_images_on_another_scale_are_refused_until_their_levels_are_given(folder, name):
    classifier = StoredClassifier(folder / "store.zarr", name, model=folder / "moved")
    with pytest.raises(InputError, match=r"values from 0 to 1, .* had 0 to 255.*levels="):
        classifier.predict(NEW / 255)
    expected = classifier.label(NEW.astype(float))["score"]
    found = classifier.label(NEW / 127.5 - 1, overrides=["levels=[-1,1]"])["score"]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_report_answers_with_rejections_and_the_held_out_error(folder):
    results = open_results(folder / "store.zarr")
    node, chapter = (
        results["predictions/sparse"],
        VIEWS["predictions"].chapter(results, "predictions/sparse"),
    )
    rejected = node["label"].values.tolist().count("none of these")
    assert f'labelled 12 images, {rejected} of them "none of these"' in chapter.findings[0]
    assert f"{float(node['held_out_error']):.1%} error" in chapter.findings[0]
    assert [each.name for each in chapter.figures] == ["labels"]


def test_a_store_of_release_1_0_says_that_it_has_no_classifier(cli, folder, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "promises/study-1.0.tar.xz", tmp_path)
    status, _, err = cli("label", "store.zarr", folder / "new")
    assert status == 2
    assert "has no classifier. Run its study again with --overwrite" in err
    (finding,) = (
        VIEWS["predictions"].chapter(open_results("store.zarr"), "predictions/new").findings
    )
    assert "held-out" not in finding
