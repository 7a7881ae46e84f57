import json
import sys
from importlib.machinery import PathFinder

import numpy as np
import onnx
import pytest
import torch
import transformers
from network_families import FAMILIES, TIMM, VIT, as_if_trained, save, save_timm
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.torch import save_file
from small_networks import by_hand, export, photographs

from patchyard.methods.networks.checkpoints import NetworkError
from patchyard.methods.representations.network import Network

IMAGES = photographs(3, 48, 48)


def network(folder, **keys):
    return Network(model=str(folder), **keys)


def close(ours, theirs):
    assert np.ptp(np.asarray(theirs), axis=0).max() > 1e-2  # or the tolerance would pass anything
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", [*FAMILIES, *TIMM])
def test_a_family_gives_what_its_own_processor_and_model_give(family, tmp_path):
    layer, direct = save(family, tmp_path)
    ours = network(tmp_path, layer=layer, crop=True)
    features = ours.encode(IMAGES)
    close(features, direct(IMAGES))
    np.testing.assert_array_equal(ours.encode(IMAGES[::-1]), features[::-1])
    assert not ours.opened[1].mended or family == "mae"


@pytest.mark.parametrize("family", ["dinov3-vit", "siglip", "efficientnet"])
def test_by_default_a_processor_that_keeps_the_whole_image_does_all(family, tmp_path):
    _, direct = save(family, tmp_path)
    close(network(tmp_path).encode(photographs(3)), direct(photographs(3)))


def test_by_default_a_processor_that_crops_does_all_but_that(tmp_path):
    save("mobilevit", tmp_path)
    model = transformers.AutoModel.from_pretrained(tmp_path).requires_grad_(False)
    ours = network(tmp_path)
    close(ours.encode(IMAGES), model(by_hand(IMAGES, 32, 0, 1).flip(1)).pooler_output)
    assert "mean 0, 0, 0 and deviation 1, 1, 1, with its channels in the order BGR" in (
        ours.opened[1].preprocessing.in_words()
    )
    mean, std = (0.1, 0.2, 0.3), (0.5, 0.6, 0.7)
    given = network(tmp_path, mean=mean, std=std).encode(IMAGES)
    close(given, model(by_hand(IMAGES, 32, mean, std).flip(1)).pooler_output)


def test_a_model_of_patches_takes_another_size(tmp_path):
    save("siglip2", tmp_path)
    model = transformers.AutoModel.from_pretrained(tmp_path).requires_grad_(False)
    processor = transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=36)
    direct = model.get_image_features(**processor(list(IMAGES), return_tensors="pt"))
    close(network(tmp_path, input_size=48).encode(IMAGES), direct.pooler_output)


def test_timms_logits_blocks_and_other_sizes(tmp_path):
    model, _ = save_timm("timm-vit", tmp_path)
    close(network(tmp_path, layer="logits").encode(IMAGES), model(by_hand(IMAGES)))
    larger = network(tmp_path, layer="logits", input_size=48)
    model.set_input_size(48)
    close(larger.encode(IMAGES), model(by_hand(IMAGES, 48)))
    main = [name for name, layer in larger.opened[1].layers.items() if layer.main]
    assert main == ["blocks.0", "blocks.1", "last", "logits"]


def test_a_map_with_as_many_channels_as_rows_is_averaged_over_its_places(tmp_path):
    (swin := tmp_path / "swin").mkdir()
    model, _ = save_timm("timm-swin", swin)
    maps = model.layers[0](model.patch_embed(by_hand(IMAGES)))
    assert maps.shape[1:] == (8, 8, 8)
    close(network(swin, layer="layers.0").encode(IMAGES), maps.mean((1, 2)))

    save("convnext", tmp_path)
    layers = network(tmp_path).open()[1].layers
    block = "encoder.stages.0.layers.0"
    assert layers[block].shape == layers[f"{block}.pwconv2"].shape == (8, 8, 8)
    assert [layers[name].channels_last for name in (block, f"{block}.pwconv2")] == [False, True]


def test_patches_keep_their_places_after_registers_and_in_an_autoencoder(tmp_path):
    save("mae", tmp_path)
    model = transformers.ViTMAEModel.from_pretrained(tmp_path).requires_grad_(False)
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path, backend="pil")
    pixels = processor(list(IMAGES), return_tensors="pt").pixel_values
    tokens = model.embeddings.patch_embeddings(pixels) + model.embeddings.position_embeddings[:, 1:]
    ours = network(tmp_path, layer="embeddings", grid=4).encode(IMAGES)
    close(ours[:, 16:], tokens.swapaxes(1, 2).flatten(1))

    config = transformers.Dinov2WithRegistersConfig(**VIT)  # 1 + 4 + 4 tokens are no square map
    as_if_trained(transformers.Dinov2WithRegistersModel(config)).save_pretrained(tmp_path)
    assert network(tmp_path, input_size=16).open()[1].layers["embeddings"].patches == (2, 2)


@pytest.mark.parametrize("family", ["efficientnet", "mobilenet-v2"])
def test_an_untrained_network_whose_signal_would_vanish_is_mended(family, tmp_path):
    save(family, tmp_path)
    ours = network(tmp_path, untrained=True, seed=1)
    features = ours.encode(IMAGES)
    assert 0.01 < features.std(axis=0).mean() < 100
    np.testing.assert_array_equal(ours.encode(IMAGES[1:2]), features[1:2])
    np.testing.assert_array_equal(
        network(tmp_path, untrained=True, seed=1).encode(IMAGES), features
    )


def test_branches_that_start_at_zero_are_run_as_saved_and_woken_in_a_control(tmp_path):
    model, transform = save_timm("timm-resnet", tmp_path)
    for block in model.modules():
        getattr(block, "zero_init_last", bool)()
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    inputs = torch.stack([transform(Image.fromarray(image)) for image in IMAGES])
    close(network(tmp_path, layer="logits", crop=True).encode(IMAGES), model(inputs))
    assert not network(tmp_path, untrained=True).open()[0].dormant


def test_saved_weights_under_which_nothing_varies_are_refused(tmp_path):
    FAMILIES["mobilenet-v2"].model().save_pretrained(tmp_path)
    with pytest.raises(NetworkError, match="same features for different images"):
        network(tmp_path).open()


def test_a_network_that_samples_is_refused(tmp_path, monkeypatch):
    save("vit", tmp_path)
    forward = torch.nn.LayerNorm.forward
    monkeypatch.setattr(
        torch.nn.LayerNorm, "forward", lambda self, x: forward(self, x) * torch.rand_like(x)
    )
    with pytest.raises(NetworkError, match="other features each time"):
        network(tmp_path).open()


def test_a_processor_that_does_something_unknown_is_refused(tmp_path, monkeypatch):
    save("vit", tmp_path)
    kind = transformers.ViTImageProcessorPil
    monkeypatch.setattr(kind, "rescale", lambda _, image, scale: (image * scale) ** 2)
    with pytest.raises(NetworkError, match="ViTImageProcessorPil does more"):
        network(tmp_path).open()


def test_a_size_that_leaves_a_border_unseen_is_refused_or_if_the_models_own_mended(tmp_path):
    config = transformers.Dinov2Config(**VIT | {"patch_size": 14, "image_size": 56})
    as_if_trained(transformers.Dinov2Model(config)).save_pretrained(tmp_path)
    with pytest.raises(NetworkError, match=r'At 64×64 .* set "input_size" to 56 or 70'):
        network(tmp_path, input_size=64).open()
    transformers.ViTImageProcessorPil(size={"height": 64, "width": 64}).save_pretrained(tmp_path)
    assert network(tmp_path).open()[1].preprocessing.size == (70, 70)


def test_a_renamed_layer_is_explained(tmp_path):
    save("vit", tmp_path)
    said = rf'change between versions.* transformers {transformers.__version__}.* "layers\.1"\?'
    with pytest.raises(NetworkError, match=said):
        network(tmp_path, layer="encoder.layer.1").encode(IMAGES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architecture": "local-dir:."}, "has no architecture"),
        ({"model_args": {"checkpoint_path": "weights.bin"}}, 'remove "checkpoint_path"'),
    ],
)
def test_a_timm_model_cannot_name_other_files(tmp_path, change, message):
    save_timm("timm-resnet", tmp_path)
    file = tmp_path / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(NetworkError, match=message):
        network(tmp_path).open()


def test_a_missing_or_mismatched_torchvision_has_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
    (tmp_path / "torchvision.py").write_text("raise RuntimeError('no torchvision::nms')")
    monkeypatch.delitem(sys.modules, "torchvision", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(NetworkError, match=r"torchvision::nms.* so that their builds match"):
        network(tmp_path).open()
    find = PathFinder.find_spec
    monkeypatch.setattr(
        PathFinder, "find_spec", lambda x, *rest: None if x == "torchvision" else find(x, *rest)
    )
    with pytest.raises(NetworkError, match=r'needs torchvision: pip install "patchyard\[timm\]"'):
        network(tmp_path).open()


def test_an_onnx_file_in_the_hubs_layout_gets_its_processor_and_its_linked_weights(tmp_path):
    _, direct = save("efficientnet", tmp_path)
    for folder in ("onnx", "blobs"):
        (tmp_path / folder).mkdir()
    path = tmp_path / "onnx/model.onnx"
    export(transformers.AutoModel.from_pretrained(tmp_path), path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx_data")
    for file in list(path.parent.iterdir()):
        file.symlink_to(file.rename(tmp_path / "blobs" / f"{file.name}-hash"))
    close(network(path).encode(IMAGES), direct(IMAGES))


@pytest.mark.parametrize("size", [(16, 8), (12, 12)])
def test_an_onnx_map_with_its_channels_last_is_averaged_over_its_places(tmp_path, size):
    kernel = np.random.default_rng(0).normal(size=(6, 3, 2, 2)).astype(np.float32)
    nodes = [
        helper.make_node("Transpose", ["images"], ["first"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["first", "kernel"], ["map"], strides=[2, 2]),
        helper.make_node("Transpose", ["map"], ["turned"], perm=[0, 2, 3, 1]),
        helper.make_node("Relu", ["turned"], ["out"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in [("images", ["n", *size, 3]), ("out", None)]
    ]
    graph = helper.make_graph(nodes, "", *ends, [numpy_helper.from_array(kernel, "kernel")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path := tmp_path / "keras.onnx")
    images = photographs(3, *size)
    pixels = torch.tensor(images / 255, dtype=torch.float32).permute(0, 3, 1, 2)
    maps = torch.conv2d(pixels, torch.tensor(kernel), stride=2)
    close(network(path, mean=0, std=1).encode(images), maps.relu().mean((2, 3)))
    close(network(path, mean=0, std=1, layer="map").encode(images), maps.mean((2, 3)))
