"""Networks with random weights, small enough for tests, saved as users save theirs."""

import warnings

import numpy as np
import torch
import transformers
from PIL import Image

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]


def save_resnet(folder, seed=0):
    torch.manual_seed(seed)
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 12], depths=[1, 2], layer_type="basic", num_labels=5
    )
    model = transformers.ResNetForImageClassification(config).eval()
    model.save_pretrained(folder)
    keys = {"size": {"shortest_edge": 32}, "crop_pct": 0.8, "image_mean": MEAN, "image_std": STD}
    transformers.ConvNextImageProcessorPil(**keys).save_pretrained(folder)
    return model


def save_vit(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 32, "patch_size": 8}
    config = transformers.ViTConfig(num_hidden_layers=3, num_attention_heads=2, **sizes)
    model = transformers.ViTModel(config).eval()
    model.save_pretrained(folder)
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    return model


def export(model, path, batch=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            (torch.zeros(batch or 1, 3, 32, 32),),
            path,
            input_names=["images"],
            output_names=["scores"],
            dynamic_axes=None if batch else {"images": {0: "n"}},
            dynamo=False,
        )
    return path


def photographs(count, height=24, width=40):
    return np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)


def by_hand(images, side=32, mean=MEAN, std=STD):
    """Whole images as a network's input, without the product's code."""
    pictures = [Image.fromarray(each).convert("RGB") for each in images]
    resized = np.array([each.resize((side, side), Image.Resampling.BICUBIC) for each in pictures])
    return torch.tensor((resized / 255 - mean) / std, dtype=torch.float32).permute(0, 3, 1, 2)
