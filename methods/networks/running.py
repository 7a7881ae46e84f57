"""Loading a network, and one forward pass for any number of its layers."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from math import prod
from typing import Protocol

import numpy as np

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.networks.checkpoints import (
    Checkpoint,
    NetworkError,
    explained,
    require_packages,
)
from patchyard.methods.networks.gpus import take_share, visible_gpus
from patchyard.methods.networks.layers import LAST, Layer
from patchyard.methods.networks.preprocessing import Preprocessing, probes
from patchyard.methods.networks.processors import PIXELS, Inputs, Processor

_BATCH_PIXELS, _LARGEST_BATCH = 4 * 224 * 224, 64  # larger batches are no faster on a core
_GPU_BATCHES = 8  # of a core's, in one of a GPU's
_FAINT = 1e-5  # a difference between two images' features, which are about 1 in a sound network
_CALIBRATING = 8  # images

Tap = tuple[Layer, int]
"""A layer, and the grid over whose cells it is averaged."""


class LoadedNetwork(Protocol):
    processor: Processor
    batch: int | None
    """The number of images that it must be given, if that is fixed."""
    patch: int
    """The side of its patches, or 1."""
    nbytes: int
    """Of its weights in memory."""
    reads_text: bool
    libraries: tuple[str, ...]
    """Those whose version decides its layers' names, its inputs or its random weights."""
    mended: tuple[str, ...]
    """How it differs from the model as its library would run it."""

    @property
    def dormant(self) -> bool:
        """Some branch is scaled by 0, as timm leaves a ResNet's before training."""

    def layers(self, inputs: Inputs, size: tuple[int, int]) -> list[Layer]: ...

    def run(
        self, inputs: Inputs, layers: Collection[str], keep: Callable[[str, Array], None]
    ) -> None:
        """One forward pass, which calls `keep` with each layer's name and output."""


def load(checkpoint: Checkpoint, seed: int | None = None, side: int | None = None) -> LoadedNetwork:
    """On the CPU. With a seed, it has random weights. `side` replaces that of its inputs."""
    require_packages(checkpoint.is_onnx)
    if checkpoint.is_onnx and seed is not None:
        raise NetworkError(
            'An ONNX file does not say how its weights start. Remove "untrained", and export the '
            "network before training."
        )
    with explained("The model does not load", "Check that its files are whole."):
        if checkpoint.is_onnx:
            from patchyard.methods.networks.onnx_graphs import OnnxModel

            return OnnxModel(checkpoint)
        from patchyard.methods.networks.pytorch import TorchModel

        network = TorchModel(checkpoint, seed, side)
    if seed is not None:
        own = network.processor.own
        seen = replace(own, size=(side, side) if side else own.size, crop=None)
        with running_at(seen.size):
            first, second = last_of(network, network.processor.inputs(seen, probes(seen.size, 2)))
            faint = np.abs(first - second).max() < _FAINT * max(1, 10 * np.abs(first).max())
            if faint or network.dormant:
                inputs = network.processor.inputs(seen, probes(seen.size, _CALIBRATING))
                network.draw_again(seed, inputs)
    return network


def running_at(size: tuple[int, int]) -> AbstractContextManager[None]:
    remedy = 'Change "input_size", or export the part that takes images to an .onnx file.'
    return explained("The model does not run on {}×{} images alone".format(*size), remedy)


def filled(inputs: Inputs, count: int) -> Inputs:
    """With its images repeated, or cut, to this number."""
    if len(inputs[PIXELS]) == count:
        return inputs
    return {name: np.resize(each, (count, *each.shape[1:])) for name, each in inputs.items()}


def last_of(network: LoadedNetwork, inputs: Inputs) -> Array:
    """The whole output of `last`, with each image in a pass of its own so that it rounds alike."""
    outputs: list[Array] = []
    for row in range(len(inputs[PIXELS])):
        one = filled({x: each[row : row + 1] for x, each in inputs.items()}, network.batch or 1)
        network.run(one, [LAST], lambda _, values: outputs.append(values[0].copy()))
    return np.stack(outputs)


def batch_size(network: LoadedNetwork, preprocessing: Preprocessing) -> int:
    """On a core."""
    return network.batch or min(_LARGEST_BATCH, max(1, _BATCH_PIXELS // prod(preprocessing.size)))


def gpu_batch_size(on_a_core: int) -> int:
    return _GPU_BATCHES * on_a_core


def move_to_any_gpu(network: LoadedNetwork) -> bool:
    """False if it cannot use one, or there is none here."""
    if not hasattr(network, "move") or not (gpus := visible_gpus()):
        return False
    network.move(take_share(gpus))
    return True


def forward(
    network: LoadedNetwork,
    preprocessing: Preprocessing,
    images: Sequence[Array] | Array,
    taps: Sequence[Tap],
    batch: int,
) -> list[Floats]:
    """The features (image, feature) of 8-bit images, for each of `taps`.

    A short batch is filled up, since kernels round differently for another number of images.
    """
    batches = []
    for start in range(0, len(images), batch):
        inputs = network.processor.inputs(preprocessing, images[start : start + batch])
        batches.append(_one_pass(network, filled(inputs, batch), taps))
    features = [np.concatenate([each[tap] for each in batches])[: len(images)] for tap in taps]
    for (layer, _), values in zip(taps, features, strict=True):
        if not np.isfinite(values).all():
            raise NetworkError(
                f'The layer "{layer.name}" gives NaN or infinite values. Take an earlier one.'
            )
    return features


def _one_pass(network: LoadedNetwork, inputs: Inputs, taps: Sequence[Tap]) -> dict[Tap, Floats]:
    reduced = {}

    def keep(name: str, values: Array) -> None:
        for layer, grid in taps:
            # A module that is used twice gives its features the second time.
            if layer.name == name and layer.shape == values.shape[1:]:
                reduced[layer, grid] = layer.features(values, grid)

    network.run(inputs, dict.fromkeys(layer.name for layer, _ in taps), keep)
    return reduced
