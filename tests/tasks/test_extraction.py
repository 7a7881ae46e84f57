import drawn_faces
import numpy as np
import pytest
from PIL import Image
from serial import run_serially
from small_networks import photographs, save_resnet
from small_study import scenes

from patchyard.studies import InputError, Study
from patchyard.tasks import extract_features

IMAGES = photographs(70)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extraction")
    save_resnet(folder / "resnet")
    np.save(folder / "scenes.npy", scenes())
    np.save(folder / "images.npy", IMAGES)
    np.save(folder / "embeddings.npy", np.random.default_rng(0).normal(size=(70, 3)))
    (folder / "pictures").mkdir()
    for row, image in enumerate(IMAGES[:3]):
        Image.fromarray(image).save(folder / f"pictures/{row}.png")
    return folder


def test_every_kind_gives_what_a_study_stores(folder):
    net = {"type": "network", "model": str(folder / "resnet"), "layer": "embedder", "grid": 2}
    sparse = {"scenes": str(folder / "scenes.npy"), "atoms": 8, "patch": 4, "stride": 4}
    tables = {
        "pixels": {"type": "pixels", "colour": True},
        "gabor": {"type": "gabor", "stride": 4},
        "net": net,
        "untrained": net | {"untrained": True},
        "sparse": {"type": "sparse", **sparse},
        "file": {"type": "precomputed", "path": str(folder / "embeddings.npy")},
        "both": {"type": "combined", "of": ["gabor", "net"]},
    }
    keys = {"size": 20, "blur": 0.5}
    study = Study(
        seed=3,
        datasets={"d": {"images": str(folder / "images.npy"), **keys}},
        features=tables,
        encode={"all": {"dataset": "d"}},
    )
    results = run_serially(study, folder / "a.zarr")
    tables["both"]["of"] = [tables["gabor"], net]
    for name, table in tables.items():
        stored = results[f"encoded/all/{name}/encoding"]
        ours = extract_features(IMAGES, dataset=keys, seed=3, **table)
        assert (ours.dims, list(ours["image"].values)) == (
            stored.dims,
            list(stored["image"].values),
        )
        np.testing.assert_array_equal(ours, stored, name)


def test_faces_give_what_a_study_stores(tmp_path):
    drawn_faces.write(tmp_path, per_class=3)
    keys = {"prepare": "face", "size": 32, "landmarks": str(tmp_path / "points")}
    study = Study(
        datasets={"d": {"images": str(tmp_path / "faces"), **keys}},
        features={"own": {"type": "texture-shape"}},
        encode={"all": {"dataset": "d"}},
    )
    stored = run_serially(study, tmp_path / "a.zarr")["encoded/all/own/encoding"]
    ours = extract_features(tmp_path / "faces", dataset=keys, type="texture-shape")
    np.testing.assert_array_equal(ours, stored)


def test_files_arrays_and_pictures_give_the_same(folder, capsys):
    keys = {"type": "pixels", "colour": True}
    expected = extract_features(IMAGES[:3], **keys)
    assert "3/3" in capsys.readouterr().err
    named = extract_features(folder / "pictures", progress=False, **keys)
    assert not capsys.readouterr().err
    assert list(named["image"].values) == ["0.png", "1.png", "2.png"]
    mixed = [IMAGES[0], folder / "pictures/1.png", Image.fromarray(IMAGES[2])]
    for features in named, extract_features(mixed, **keys):
        np.testing.assert_array_equal(features, expected)
    indexed = Image.fromarray(IMAGES[0]).quantize(8)
    np.testing.assert_array_equal(
        extract_features([indexed], type="pixels"),
        extract_features([np.array(indexed.convert("RGB"))], type="pixels"),
    )


def test_a_network_takes_images_of_any_sizes_and_levels(folder):
    keys = {"type": "network", "model": folder / "resnet"}
    images = [IMAGES[0], IMAGES[1, :20, :20, 0], IMAGES[2, :9]]
    alone = np.concatenate([extract_features([each], **keys) for each in images])
    np.testing.assert_array_equal(extract_features(images, **keys), alone)
    np.testing.assert_array_equal(extract_features(IMAGES[:1] / 255, **keys), alone[:1])
    with pytest.raises(InputError, match="what is black and what is white"):
        extract_features(IMAGES / 128 - 1, **keys)


def test_a_network_whose_files_change_is_loaded_again(tmp_path):
    features = []
    for seed in 0, 1:
        save_resnet(tmp_path, seed)
        features.append(extract_features(IMAGES[:1], type="network", model=tmp_path))
    assert not np.allclose(*features)


@pytest.mark.parametrize(
    ("images", "keys", "message"),
    [
        ([], {"type": "gabor"}, "no images"),
        (IMAGES[0], {"type": "gabor"}, "Put a single image"),
        ([IMAGES[0], IMAGES[1, :9]], {"type": "gabor"}, r'dataset=\{"size": 64\}'),
        (IMAGES, {"type": "gabor", "scale": 2}, 'Did you mean "scales"'),
        (IMAGES, {"type": "gabor", "sweep": {"scales": [1]}}, "Call once for each"),
        (IMAGES, {"type": "combined", "of": ["gabor"]}, "lists tables here"),
        (IMAGES, {"type": "texture-shape"}, 'prepare = "face"'),
    ],
)
def test_a_mistake_is_named(images, keys, message):
    with pytest.raises(InputError, match=message):
        extract_features(images, **keys)
