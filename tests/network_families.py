"""A tiny model of each family, saved with its own processor as its makers save theirs."""

import json
import os
from collections import namedtuple
from importlib.util import find_spec

import pytest
import torch
import transformers as tr
from PIL import Image
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SQUARE = {"height": 32, "width": 32}
BLOCKS = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
TEXT = BLOCKS | {"num_attention_heads": 2, "vocab_size": 16, "max_position_embeddings": 12}
TEXT |= {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
VIT = BLOCKS | {"num_attention_heads": 2, "image_size": 32, "patch_size": 8}
STAGES = {"hidden_sizes": [8, 12], "depths": [1, 1]}
CROPPED = {"size": {"shortest_edge": 40}, "crop_size": SQUARE}
WORDS = ["<s>", "</s>", "<unk>", "a", "photo", "sketch", "of", ".", "cat", "dog", "sea", "lion"]

Family = namedtuple("Family", "model processor direct layer", defaults=["last"])


def pooled(model, inputs):
    return model(**inputs).pooler_output.flatten(1)


def class_token(model, inputs):
    return model.base_model(**inputs).last_hidden_state[:, 0]


def logits(model, inputs):
    return model(**inputs).logits


def projected(model, inputs):
    return model.get_image_features(**inputs).pooler_output


def unmasked(model, inputs):
    model.config.mask_ratio = 0.0
    return class_token(model, inputs)


def _clip():
    return tr.CLIPModel(tr.CLIPConfig(text_config=TEXT, vision_config=VIT, projection_dim=6))


def _siglip2():
    vision = BLOCKS | {"num_attention_heads": 2, "num_patches": 16, "patch_size": 8}
    return tr.Siglip2Model(tr.Siglip2Config(text_config=TEXT, vision_config=vision))


def _efficientnet():
    sizes = {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128}
    return tr.EfficientNetModel(tr.EfficientNetConfig(image_size=32, **sizes))


def _mobilevit():
    sizes = {"hidden_sizes": [8, 8, 8], "neck_hidden_sizes": [4, 4, 8, 8, 8, 8, 16]}
    return tr.MobileViTModel(tr.MobileViTConfig(image_size=32, num_attention_heads=2, **sizes))


def _swin():
    sizes = {"embed_dim": 8, "depths": [1, 1], "num_heads": [2, 2], "window_size": 4}
    return tr.SwinModel(tr.SwinConfig(image_size=32, **sizes))


def _levit():
    sizes = {"hidden_sizes": [16, 24, 32], "num_attention_heads": [1, 1, 1], "depths": [1, 1, 1]}
    return tr.LevitModel(tr.LevitConfig(image_size=32, key_dim=[8, 8, 8], **sizes))


def _dinov3_processor():
    return tr.DINOv3ViTImageProcessor(size=SQUARE)


FAMILIES = {
    "vit": Family(
        lambda: tr.ViTModel(tr.ViTConfig(**VIT)),
        lambda: tr.ViTImageProcessorPil(size=SQUARE),
        class_token,
    ),
    "deit-distilled": Family(
        lambda: tr.DeiTForImageClassificationWithTeacher(tr.DeiTConfig(num_labels=3, **VIT)),
        lambda: tr.DeiTImageProcessorPil(size={"height": 40, "width": 40}, crop_size=SQUARE),
        logits,
        "logits",
    ),
    "beit-pretraining": Family(
        lambda: tr.BeitForMaskedImageModeling(
            tr.BeitConfig(
                vocab_size=8, use_mask_token=True, use_shared_relative_position_bias=True, **VIT
            )
        ),
        lambda: tr.BeitImageProcessorPil(size=SQUARE, do_center_crop=False),
        class_token,
    ),
    "mae": Family(
        lambda: tr.ViTMAEForPreTraining(
            tr.ViTMAEConfig(decoder_hidden_size=16, decoder_num_hidden_layers=1, **VIT)
        ),
        lambda: tr.ViTImageProcessorPil(size=SQUARE),
        unmasked,
    ),
    "dinov2": Family(
        lambda: tr.Dinov2Model(tr.Dinov2Config(**VIT)),
        lambda: tr.BitImageProcessorPil(**CROPPED),
        pooled,
    ),
    "dinov3-vit": Family(
        lambda: tr.DINOv3ViTModel(tr.DINOv3ViTConfig(num_register_tokens=4, **VIT)),
        _dinov3_processor,
        pooled,
    ),
    "dinov3-convnext": Family(
        lambda: tr.DINOv3ConvNextModel(tr.DINOv3ConvNextConfig(**STAGES)), _dinov3_processor, pooled
    ),
    "clip": Family(_clip, lambda: tr.CLIPImageProcessorPil(**CROPPED), projected, "projection"),
    "clip-vision": Family(
        lambda: tr.CLIPVisionModelWithProjection(tr.CLIPVisionConfig(projection_dim=6, **VIT)),
        lambda: tr.CLIPImageProcessorPil(**CROPPED),
        lambda model, inputs: model(**inputs).image_embeds,
        "projection",
    ),
    "siglip": Family(
        lambda: tr.SiglipModel(tr.SiglipConfig(text_config=TEXT, vision_config=VIT)),
        lambda: tr.SiglipProcessor(tr.SiglipImageProcessorPil(size=SQUARE), tokenizer()),
        projected,
    ),
    "siglip2": Family(
        _siglip2, lambda: tr.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16), projected
    ),
    "resnet": Family(
        lambda: tr.ResNetModel(tr.ResNetConfig(embedding_size=8, layer_type="basic", **STAGES)),
        lambda: tr.ConvNextImageProcessorPil(size={"shortest_edge": 32}, crop_pct=0.8),
        pooled,
    ),
    "convnext": Family(
        lambda: tr.ConvNextModel(tr.ConvNextConfig(num_stages=2, **STAGES)),
        lambda: tr.ConvNextImageProcessorPil(size={"shortest_edge": 32}),
        pooled,
    ),
    "efficientnet": Family(
        _efficientnet, lambda: tr.EfficientNetImageProcessorPil(size=SQUARE), pooled
    ),
    "mobilenet-v2": Family(
        lambda: tr.MobileNetV2Model(
            tr.MobileNetV2Config(image_size=32, depth_multiplier=0.1, finegrained_output=False)
        ),
        lambda: tr.MobileNetV2ImageProcessorPil(**CROPPED),
        pooled,
    ),
    "mobilevit": Family(_mobilevit, lambda: tr.MobileViTImageProcessorPil(**CROPPED), pooled),
    "swin": Family(_swin, lambda: tr.ViTImageProcessorPil(size=SQUARE), pooled),
    "levit": Family(
        _levit,
        lambda: tr.LevitImageProcessorPil(size={"shortest_edge": 32}, crop_size=SQUARE),
        pooled,
    ),
}
TIMM = {
    "timm-resnet": ("test_resnet", {}),
    "timm-vit": ("test_vit", {"img_size": 32, "depth": 2}),
    "timm-swin": (
        "swin_tiny_patch4_window7_224",
        {"img_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [2, 2], "window_size": 4},
    ),
}


def need_timm():
    """Without the extra a test skips, except in CI, where it fails."""
    if not find_spec("timm"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("timm is not installed")


def tokenizer():
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    special = {"unk_token": "<unk>", "eos_token": "</s>", "pad_token": "</s>"}
    return tr.PreTrainedTokenizerFast(tokenizer_object=words, **special)


def as_if_trained(model):
    """Weights under which features are about 1 and depend on the image, so that 1e-4 is strict."""
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.ndim > 1:
                weight.normal_(0, weight[0].numel() ** -0.5)
            elif weight.ndim:
                weight.normal_(0 if name.endswith("bias") else 1, 0.1)
        norms = [x for x in model.modules() if hasattr(x, "running_mean")]
        for norm in norms:
            norm.momentum, norm.eps = 1.0, 0.1
        if norms:
            model.train()(4 * torch.randn(32, 3, 32, 32))
        for norm in norms:
            norm.running_var += 0.1
    return model.eval().requires_grad_(False)


def save(name, folder):
    """Returns the layer to read, and the call that gives it without the product's code."""
    torch.manual_seed(0)
    if name in TIMM:
        model, transform = save_timm(name, folder)

        def by_timm(images):
            inputs = torch.stack([transform(Image.fromarray(image)) for image in images])
            return model.forward_head(model.forward_features(inputs), pre_logits=True)

        return "last", by_timm
    if name.startswith("dinov3"):
        need_timm()  # for torchvision
    family = FAMILIES[name]
    made = as_if_trained(family.model())
    made.save_pretrained(folder)
    family.processor().save_pretrained(folder)
    model = type(made).from_pretrained(folder).requires_grad_(False)
    processor = tr.AutoImageProcessor.from_pretrained(folder, backend="pil")

    def direct(images):
        pictures = [Image.fromarray(image) for image in images]
        return family.direct(model, processor(pictures, return_tensors="pt"))

    return family.layer, direct


def save_timm(name, folder):
    """In the layout of timm's repositories on the hub. Returns the model and its transform."""
    need_timm()
    import timm

    architecture, arguments = TIMM[name]
    arguments = arguments | {"num_classes": 5}
    weights = as_if_trained(timm.create_model(architecture, **arguments)).state_dict()
    model = timm.create_model(architecture, **arguments).eval()  # with its own epsilons
    model.load_state_dict(weights)
    inputs = {"input_size": [3, 32, 32], "interpolation": "bicubic", "crop_pct": 0.9}
    inputs |= {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}
    config = {"architecture": architecture, "num_classes": 5, "model_args": arguments}
    (folder / "config.json").write_text(json.dumps(config | {"pretrained_cfg": inputs}))
    save_file(weights, folder / "model.safetensors")
    return model.requires_grad_(False), timm.data.create_transform(**inputs)
