"""Pretrained models' features against a direct call with their own processor. It fetches 1.3 GB."""

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from skimage import data

from benchmarks.rows import Row
from patchyard.methods.networks.building import quiet
from patchyard.tasks import extract_features


def _inputs(name, pictures):
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    return processor(pictures, return_tensors="pt")


def _mae(name, pictures):
    model = transformers.ViTMAEModel.from_pretrained(name, mask_ratio=0.0)
    return model(**_inputs(name, pictures)).last_hidden_state[:, 0]


def _siglip(name, pictures):
    model = transformers.AutoModel.from_pretrained(name)
    return model.get_image_features(**_inputs(name, pictures)).pooler_output


def _timm(name, pictures):
    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model(torch.stack([transform(picture) for picture in pictures]))


# With whether the model's own processor crops.
MODELS = {
    "facebook/vit-mae-base": (_mae, False),
    "google/siglip-base-patch16-224": (_siglip, False),
    "timm/resnet18.a1_in1k": (_timm, True),
}


def rows():
    images = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    for name, (direct, crop) in MODELS.items():
        with quiet(), torch.inference_mode():
            expected = direct(name, [Image.fromarray(image) for image in images]).numpy()
        keys = {"type": "network", "model": name, "crop": crop, "progress": False}
        first, again = (extract_features(each, **keys).values for each in (images, images[::-1]))
        error, repeats = np.abs(first - expected).max(), np.array_equal(first, again[::-1])
        detail = (
            f"{error:.1e} at most, in features whose deviation between images is "
            f"{expected.std(axis=0).mean():.2f}; a second pass {'equals' if repeats else 'DIFFERS'}"
        )
        ratio = error / 1e-4 if repeats else np.inf
        yield Row(f"Difference of {name} from a direct call", "1e-4", ratio, 1, detail, True)
