import json
import os
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnx
import pytest
import torch
import transformers
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import load_file, save_file
from small_networks import MEAN, STD, by_hand, export, photographs, save_resnet, save_vit

from patchyard.methods.networks.checkpoints import NetworkError
from patchyard.methods.networks.layers import class_log_probabilities, depths, layer_of
from patchyard.methods.networks.locating import find_checkpoint
from patchyard.methods.networks.preprocessing import IMAGENET_MEAN, IMAGENET_STD
from patchyard.methods.representations.network import Network

IMAGES = photographs(5)


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    return folder, save_resnet(folder)


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vit")
    return folder, save_vit(folder)


def encode(model, images=IMAGES, **keys):
    return Network(model=str(model), **keys).encode(images)


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


def test_a_convolutional_network_gives_what_transformers_gives(resnet):
    folder, model = resnet
    direct = model.resnet(by_hand(IMAGES), output_hidden_states=True)
    close(encode(folder), direct.pooler_output.flatten(1))
    close(encode(folder, layer="logits"), model(by_hand(IMAGES)).logits)
    cells = torch.nn.functional.adaptive_avg_pool2d(direct.hidden_states[1], 3)
    close(encode(folder, layer="encoder.stages.0", grid=3), cells.flatten(1))


def test_an_inner_layer_is_read_before_the_shortcut_is_added_to_it(resnet):
    folder, model = resnet
    stem = model.resnet.embedder(by_hand(IMAGES))
    branch = model.resnet.encoder.stages[0].layers[0].layer(stem)
    close(encode(folder, layer="encoder.stages.0.layers.0.layer"), branch.mean((2, 3)))


def test_a_transformer_gives_its_class_token_after_the_final_norm(vit):
    folder, model = vit
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    direct = model(**processor(list(IMAGES), return_tensors="pt"), output_hidden_states=True)
    close(encode(folder), direct.last_hidden_state[:, 0])
    layers = list(Network(model=str(folder)).open()[1].layers.values())
    main = [layer for layer in layers if layer.main]
    assert [layer.width() for layer in main] == [32, 32, 32, 32, 16]
    assert [depths(layers)[layer.name] for layer in main] == [0, 0.25, 0.5, 0.75, 1]
    tokens = direct.hidden_states[2]
    close(encode(folder, layer=main[2].name), torch.hstack([tokens[:, 0], tokens[:, 1:].mean(1)]))


def test_a_transformer_takes_another_input_size(vit):
    folder, model = vit
    images = photographs(2, 48, 48)
    direct = model(by_hand(images, 48, 0.5, 0.5), interpolate_pos_encoding=True)
    close(encode(folder, images, input_size=48), direct.last_hidden_state[:, 0])


@pytest.mark.parametrize("shape", [(24, 41), (77, 50)])
def test_a_crop_is_the_models_own(resnet, shape):
    folder, model = resnet
    images, processor = (
        photographs(2, *shape),
        transformers.AutoImageProcessor.from_pretrained(folder, backend="pil"),
    )
    direct = model.resnet(**processor(list(images), return_tensors="pt"))
    close(encode(folder, images, crop=True), direct.pooler_output.flatten(1))


def test_a_grey_image_is_repeated_and_other_levels_are_scaled(resnet):
    folder, model = resnet
    grey = IMAGES[..., 0]
    direct = model.resnet(by_hand(grey)).pooler_output.flatten(1)
    close(encode(folder, grey / 255, levels=(0, 1)), direct)


def test_an_images_features_do_not_depend_on_its_neighbours(resnet):
    network = Network(model=str(resnet[0]))
    together = network.encode(IMAGES)
    np.testing.assert_array_equal(network.encode(IMAGES[3:4]), together[3:4])
    np.testing.assert_array_equal(network.encode(IMAGES[::-1]), together[::-1])


def test_untrained_weights_follow_the_seed_alone(resnet, tmp_path):
    shutil.copytree(resnet[0], tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").unlink()
    first = encode(resnet[0], untrained=True, seed=1)
    np.testing.assert_array_equal(encode(tmp_path, untrained=True, seed=1), first)
    assert not np.allclose(encode(tmp_path, untrained=True, seed=2), first)
    assert not np.allclose(encode(resnet[0]), first)


@pytest.mark.parametrize("batch", [None, 2])
def test_an_onnx_file_gives_what_its_source_gives(resnet, tmp_path, batch):
    _, model = resnet
    path = export(model, tmp_path / "lab.onnx", batch)
    if batch:
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="lab.data")
        assert find_checkpoint(str(path)).files == ("lab.onnx", "lab.data")
    close(encode(path), model(by_hand(IMAGES, 32, IMAGENET_MEAN, IMAGENET_STD)).logits)
    layers = Network(model=str(path)).open()[1].layers
    pool = next(name for name in layers if name.endswith("MaxPool_output_0"))
    stem = model.resnet.embedder(by_hand(IMAGES))
    close(encode(path, layer=pool, mean=MEAN, std=STD), stem.mean((2, 3)))
    with pytest.raises(NetworkError, match='Change "input_size"'):
        encode(path, input_size=48)


def test_a_pretrained_network_gives_what_transformers_gives():
    name = "facebook/dinov2-small"
    try:
        ours = encode(name, IMAGES[:1], crop=True)
    except NetworkError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    inputs = processor(Image.fromarray(IMAGES[0]), return_tensors="pt")
    close(ours, transformers.AutoModel.from_pretrained(name)(**inputs).last_hidden_state[:, 0])


def test_maps_with_their_channels_last_reduce_alike():
    def reduce(name, values, grid):
        return layer_of(name, values, True, 0, (32, 32), []).features(values, grid)

    maps = np.random.default_rng(0).normal(size=(2, 5, 4, 4))
    close(reduce("", maps.transpose(0, 2, 3, 1), 2), reduce("", maps, 2))
    close(reduce("last", maps.reshape(2, 5, 16).swapaxes(1, 2), 1), maps.mean((2, 3)))


def test_a_class_gets_the_mean_probability_of_its_outputs():
    shares, members = np.array([[0.1, 0.3, 0.4, 0.2]]), np.array([[1, 1, 0, 0], [0, 0, 1, 0]], bool)
    for outputs in shares, np.log(shares) + 900:
        close(np.exp(class_log_probabilities(outputs, members)), [[1 / 3, 2 / 3]])


def _pickled(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def _remote_code(folder):
    (folder / "own.py").write_text("raise SystemExit('the code ran')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))


def _pickled_shard(folder):
    (folder / "model.safetensors").rename(folder / "b.safetensors")
    torch.save({}, folder / "a.bin")
    shards = {"weight_map": {"a": "a.bin", "b": "b.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(shards))


def _partial(folder):
    weights = load_file(folder / "model.safetensors")
    kept = {key: value.clone() for key, value in weights.items() if "embedder" not in key}
    save_file(kept, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (_pickled, "has no model.safetensors"),
        (_pickled_shard, "has no model.safetensors"),
        (_remote_code, "without running the model's own code"),
        (_partial, "no weights for .*embedder"),
        (lambda folder: transformers.BertConfig().save_pretrained(folder), "takes no images"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "does not load"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(resnet, tmp_path, spoil, message):
    spoil(shutil.copytree(resnet[0], tmp_path, dirs_exist_ok=True))
    with pytest.raises(NetworkError, match=message):
        encode(tmp_path)


def test_a_kernel_that_a_model_names_is_not_loaded(vit, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    file = shutil.copytree(vit[0], tmp_path, dirs_exist_ok=True) / "config.json"
    named = {"attn_implementation": "kernels-community/attention"}
    file.write_text(json.dumps(json.loads(file.read_text()) | named))
    np.testing.assert_array_equal(encode(tmp_path), encode(vit[0]))


def test_a_wrong_layer_or_hash_is_refused(resnet):
    with pytest.raises(NetworkError, match=r'Did you mean "encoder\.stages\.1"'):
        encode(resnet[0], layer="encoder.stage.1")
    with pytest.raises(NetworkError, match="another model now"):
        encode(resnet[0], sha256="0" * 64)


class _Hub(BaseHTTPRequestHandler):
    """Refuses every request, with the error that the model is named after."""

    def do_GET(self):
        code = self.path.partition("/lab/")[2].partition("/")[0].partition("?")[0]
        self.send_response(403 if code == "GatedRepo" else 404)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_): ...


class _Converted(_Hub):
    """A model whose safetensors are in the older of two pull requests."""

    def answer(self, content):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body := json.dumps(content).encode())))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        requests = [{"name": n, "ref": f"refs/pr/{n}", "targetCommit": ""} for n in ("7", "12")]
        main = [{"name": "main", "ref": "refs/heads/main", "targetCommit": ""}]
        self.answer({"branches": main, "converts": [], "tags": [], "pullRequests": requests})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        file = {"type": "file", "path": "model.safetensors", "size": 1, "oid": ""}
        self.answer([file] if self.path.endswith("7") else [])


def test_safetensors_on_another_revision_are_pointed_to(resnet, monkeypatch, tmp_path):
    _pickled(shutil.copytree(resnet[0], tmp_path, dirs_exist_ok=True))
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    with HTTPServer(("127.0.0.1", 0), _Converted) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        with pytest.raises(NetworkError, match='set revision = "refs/pr/7"'):
            find_checkpoint("lab/model")
        hub.shutdown()


def test_the_hubs_refusals_come_with_their_remedies(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    remedies = {
        "GatedRepo": "Accept its terms",
        "RepoNotFound": "spelling",
        "RevisionNotFound": "a tag",
    }
    with HTTPServer(("127.0.0.1", 0), _Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        for code, remedy in remedies.items():
            with pytest.raises(NetworkError, match=remedy):
                find_checkpoint(f"lab/{code}")
        hub.shutdown()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(NetworkError, match="connection, or run `hf download lab/model"):
            find_checkpoint("lab/model")
