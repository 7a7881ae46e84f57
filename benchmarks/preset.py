"""What each part of the `few-shot` preset is worth: ridge's error on the development tasks.

python -m benchmarks.preset COIL20.mat USPS.mat
"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.development import development_tasks, read
from patchyard.methods.coding.activation import (
    activate,
    activation_table,
    fit_activation,
    magnitude_histogram,
)
from patchyard.methods.coding.dictionary import fit_basis, learn_dictionary, prepare_scene
from patchyard.methods.coding.encoder import Dictionary, SparseEncoder
from patchyard.methods.coding.patches import fit_projection, patch_moments
from patchyard.methods.images import resize
from patchyard.methods.representations.sparse import Sparse

_PLAIN = {"preset": "few-shot", "augment": False}
_PARTS = ("coarse", "lighting", "contrast", "threshold", "sign_split", "power")
VARIANTS = {
    "the paper's features": {},
    "pooling = 1.5": {"pooling": 1.5},
    "few-shot": {"preset": "few-shot"},
    "without augment": _PLAIN,
    **{f"and without {key}": _PLAIN | {key: getattr(Sparse(), key)} for key in _PARTS},
}


def _gram(features):
    flat = features.reshape(-1, features.shape[-1])
    return (flat @ flat.T).astype(np.float64)


def second_layer(scenes, dictionary):
    """Section 2.4 of the paper: sparse codes of each patch's whitened activations.

    Returns a function from images to those codes, thresholded and pooled as in the preset.
    """
    first = SparseEncoder(Sparse(), dictionary)
    apart = SparseEncoder(Sparse(stride=5), dictionary)
    values = apart.encode(np.stack(scenes))[0].reshape(-1, dictionary.basis.shape[1])
    mean = values.mean(axis=0)
    projection = fit_projection(patch_moments(values - mean) / len(values))
    pool, settings = (values - mean) @ projection, Sparse(**_PLAIN)
    basis = fit_basis(pool, settings, seed=0)
    second = SparseEncoder(settings, Dictionary(projection, basis, *[np.ones(settings.atoms)] * 2))
    table = activation_table(*fit_activation(magnitude_histogram(second.coder.infer(pool)[0])))

    def encode(image):
        values = first.encode(resize(image, (32, 32))[None])[0].reshape(-1, len(mean))
        codes = second.coder.infer((values - mean) @ projection)[0]
        active = (activate(codes, table) - second.floor).clip(0)
        signs = [second.pool(active * (sign * codes > 0), (25, 25)) for sign in (1, -1)]
        return np.ravel(signs) ** settings.power

    return lambda images: np.stack([encode(image) for image in images])


def ablate(tasks, scenes, dictionary):
    """Each variant's name, and its error on each task."""
    yield "pixels", [t.error(_gram(t.images.reshape(len(t.images), -1))) for t in tasks]
    grams = {}
    for name, keys in VARIANTS.items():
        encoder = SparseEncoder(Sparse(**keys), dictionary)
        grams[name] = [_gram(encoder.encode(t.images, encoder.settings.views)[0]) for t in tasks]
        yield name, [task.error(gram) for task, gram in zip(tasks, grams[name], strict=True)]
    encode = second_layer(scenes, dictionary)
    layers = [
        (one, _gram(encode(t.images)))
        for t, one in zip(tasks, grams["without augment"], strict=True)
    ]
    for weight in 0.25, 1:
        mixed = [one / one.trace() + weight * two / two.trace() for one, two in layers]
        errors = [task.error(gram) for task, gram in zip(tasks, mixed, strict=True)]
        yield f"and with a second layer of weight {weight}", errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coil20")
    parser.add_argument("usps")
    tasks, scenes = development_tasks(**vars(parser.parse_args())), read("builtin:olshausen")[0]
    with threadpool_limits(1):
        dictionary = learn_dictionary([prepare_scene(scene) for scene in scenes], Sparse(), seed=0)
        print("", *tasks, sep=" | ")
        for name, errors in ablate(list(tasks.values()), scenes, dictionary):
            print(name, *(f"{100 * error:.1f}" for error in errors), sep=" | ", flush=True)
