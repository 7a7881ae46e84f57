"""Any representation trains on the same six views."""

import drawn_faces
import numpy as np
import pytest
from serial import plan_of, run_serially
from sklearn.linear_model import RidgeClassifier
from small_networks import by_hand, photographs, save_resnet

from patchyard.methods.views import landmark_views, training_views
from patchyard.studies import InputError

IMAGES, LABELS = photographs(24, 16, 16), np.arange(24) % 3
STUDY = """
datasets.photos.images = "photos.npz"
datasets.others.images = "others.npz"
datasets.faces = { images = "faces", prepare = "face", landmarks = "points", size = 24 }

[features]
pixels = { type = "pixels", colour = true, augment = true }
plain = { type = "pixels", colour = true }
inner = { type = "combined", of = ["plain"] }
joined = { type = "combined", of = ["inner"], augment = true }
net = { type = "network", model = "resnet", augment = true }
parts = { type = "texture-shape", sweep = { augment = [false, true] } }

[recognition]
rest = { dataset = "photos", KEYS }
fixed = { dataset = "photos", test = "others", KEYS }
episodes = { dataset = "photos", queries = 7, KEYS }
faces = { dataset = "faces", features = "parts", shots = 2, splits = 2 }
""".replace(
    "KEYS", 'features = ["pixels", "joined", "net"], classifiers = "ridge", shots = 1, splits = 3'
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    np.savez(folder / "photos.npz", images=IMAGES, labels=LABELS)
    np.savez(folder / "others.npz", images=255 - IMAGES, labels=LABELS)
    drawn_faces.write(folder, per_class=4, side=48)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml", save_resnet(folder / "resnet").requires_grad_(False)


@pytest.fixture(scope="module")
def results(study):
    return run_serially(study[0], study[0].with_name("store.zarr"))


@pytest.mark.parametrize("name", ["rest", "fixed", "episodes"])
@pytest.mark.parametrize("features", ["pixels", "joined", "net"])
def test_predictions_are_scikit_learns_from_those_views(study, results, name, features):
    def encode(images):
        if features != "net":
            return np.reshape(images, (len(images), -1)).astype(float)
        pixels = np.round(images).clip(0, 255).astype(np.uint8)
        return study[1].resnet(by_hand(pixels)).pooler_output.flatten(1).double().numpy()

    node = results[f"recognition/{name}"].to_dataset().sel(features=features).squeeze()
    for _, split in node.groupby("split"):
        split = split.squeeze()
        train, predicted = split["train"].values, split.get("prediction", None)
        # At one shot, the mirror image is left out.
        x = encode([view for row in train for view in [*training_views(1.0 * IMAGES[row])][:5]])
        model = RidgeClassifier(0.05 * x.var(axis=0).sum()).fit(x, LABELS[train].repeat(5))
        tested = 255 - IMAGES if name == "fixed" else IMAGES
        if predicted is None:
            predicted, tested = split["episode_prediction"], tested[split["episode_test"]]
        kept = predicted.values >= 0
        np.testing.assert_array_equal(predicted[kept], model.predict(encode(tested[kept])))


def test_faces_with_landmarks_take_views(results):
    assert results["recognition/faces"]["error"].mean("split").max() < 0.3


def test_landmarks_follow_their_image_and_a_mirror_swaps_left_and_right():
    points = np.array([-9 - 4j, 10 - 5j, 1 + 8j])
    frame = np.arange(-30, 31) + 1j * np.arange(-30, 31)[:, None]
    moved = np.array(list(landmark_views(points)))
    for index, point in enumerate(points):
        spots = training_views(np.exp(-(np.abs(frame - point) ** 2) / 8))
        centres = [np.sum(frame * spot) / spot.sum() for spot in spots]
        expected = [*moved[:5, index], moved[5, [1, 0, 2][index]]]
        np.testing.assert_allclose(centres, expected, atol=0.02)


def test_precomputed_features_have_no_views(study, tmp_path):
    change = "features.plain={type='precomputed', path='photos.npz', augment=true}"
    with pytest.raises(InputError, match="cannot be made for other views"):
        plan_of(study[0], tmp_path / "store.zarr", change)
