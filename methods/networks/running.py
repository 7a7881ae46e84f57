"""Loading a network, finding its layers, and one forward pass for any number of them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod
from typing import Protocol

import numpy as np

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.networks.checkpoints import (
    Checkpoint,
    NetworkError,
    first_line,
    require_packages,
)
from patchyard.methods.networks.layers import Layer, reduce
from patchyard.methods.networks.preprocessing import Preprocessing

_BATCH_PIXELS, _LARGEST_BATCH = 4 * 224 * 224, 64  # larger batches are no faster on a core


class LoadedNetwork(Protocol):
    batch: int | None
    """The number of images that it must be given, if that is fixed."""
    nbytes: int
    """Of its weights in memory."""

    def preprocessing(self) -> Preprocessing:
        """Its own, with its centre crop."""

    def layers(self, inputs: Floats) -> list[Layer]: ...

    def run(
        self, inputs: Floats, layers: Collection[str], keep: Callable[[str, Array], None]
    ) -> None:
        """One forward pass, which calls `keep` with each layer's name and output."""


def load(checkpoint: Checkpoint, seed: int | None = None) -> LoadedNetwork:
    """With a seed, the architecture with random weights."""
    require_packages(checkpoint.is_onnx)
    if checkpoint.is_onnx and seed is not None:
        raise NetworkError(
            'An ONNX file does not say how its weights start. Remove "untrained", and export the '
            "network before training."
        )
    with _explained("The model does not load", "Check that its files are whole."):
        if checkpoint.is_onnx:
            from patchyard.methods.networks.onnx_graphs import OnnxModel

            return OnnxModel(checkpoint.folder / checkpoint.files[0])
        from patchyard.methods.networks.pytorch import TorchModel

        return TorchModel(checkpoint.folder, seed)


def own_inputs(network: LoadedNetwork) -> Preprocessing:
    with _explained("The model's preprocessor_config.json cannot be used", "Mend or remove it."):
        return network.preprocessing()


def find_layers(network: LoadedNetwork, preprocessing: Preprocessing) -> list[Layer]:
    """The layers in order, found by running the network on noise."""
    height, width = preprocessing.size
    shape = network.batch or 2, len(preprocessing.mean), height, width
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    remedy = 'Change "input_size", or export the part that takes images to an .onnx file.'
    with _explained(f"The model does not run on {height}×{width} images alone", remedy):
        return network.layers(noise)


def batch_size(network: LoadedNetwork, preprocessing: Preprocessing) -> int:
    return network.batch or min(_LARGEST_BATCH, max(1, _BATCH_PIXELS // prod(preprocessing.size)))


def forward(
    network: LoadedNetwork,
    preprocessing: Preprocessing,
    images: Array,
    taps: Sequence[tuple[str, int]],
) -> list[Floats]:
    """The features (image, feature) of 8-bit images, for each layer and grid in `taps`.

    A short batch is filled up, since kernels round differently for another number of images.
    """
    size, layers = batch_size(network, preprocessing), dict.fromkeys(name for name, _ in taps)
    batches: list[Mapping[tuple[str, int], Floats]] = []
    for start in range(0, len(images), size):
        inputs = preprocessing.inputs(images[start : start + size])
        batches.append(
            _one_pass(network, np.resize(inputs, (size, *inputs.shape[1:])), layers, taps)
        )
    features = [np.concatenate([batch[tap] for batch in batches])[: len(images)] for tap in taps]
    for (name, _), values in zip(taps, features, strict=True):
        if not np.isfinite(values).all():
            raise NetworkError(
                f'The layer "{name}" gives NaN or infinite values. Take an earlier one.'
            )
    return features


def _one_pass(
    network: LoadedNetwork, inputs: Floats, layers: Collection[str], taps: Sequence[tuple[str, int]]
) -> dict[tuple[str, int], Floats]:
    reduced = {}

    def keep(layer: str, values: Array) -> None:
        reduced.update({tap: reduce(layer, values, tap[1]) for tap in taps if tap[0] == layer})

    network.run(inputs, layers, keep)
    return reduced


@contextmanager
def _explained(what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (NetworkError, MemoryError):
        raise
    except Exception as error:  # the libraries raise classes of every kind for a bad model
        raise NetworkError(f"{what} ({first_line(error)}). {remedy}") from error
