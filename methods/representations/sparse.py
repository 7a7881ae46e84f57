"""Shan & Cottrell's features. The method is in `methods.coding`, which is slow to import."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from patchyard.methods.arrays import Array, Floats, Integers
from patchyard.methods.coding.settings import LEARNING_KEYS, SparseSettings, inference_seconds
from patchyard.methods.representations.base import Representation, State

if TYPE_CHECKING:
    from patchyard.methods.coding.encoder import SparseEncoder


class Sparse(SparseSettings, Representation):
    """Sparse codes of every patch, by a dictionary learned from natural scenes."""

    learns_from = "scenes"

    type: Literal["sparse"] = "sparse"

    def learn(self, images: Iterable[Floats], seed: int) -> State:
        """From scenes of any sizes. A study takes the same steps on its workers."""
        from patchyard.methods.coding.dictionary import learn_dictionary, prepare_scene

        return vars(learn_dictionary([prepare_scene(scene) for scene in images], self, seed))

    def encode(self, images: Floats) -> Floats:
        return self._encoder.encode(images)[0][:, 0]

    def encode_views(self, views: int, *inputs: Array) -> tuple[Floats, Integers]:
        (images,) = inputs
        features = np.empty((len(images), views, self.width(images.shape[1:])), np.float32)
        unconverged = np.empty(len(images), int)
        for row, image in enumerate(images):
            features[row : row + 1], unconverged[row] = self._encoder.encode(image[None], views)
        return features, unconverged

    @cached_property
    def _encoder(self) -> "SparseEncoder":
        from patchyard.methods.coding.encoder import Dictionary, SparseEncoder

        arrays = (self.state[name] for name in ("projection", "basis", "theta", "tau"))
        return SparseEncoder(self, Dictionary(*arrays))

    def learning_settings(self) -> dict[str, Any]:
        return self.model_dump(include=LEARNING_KEYS)

    def seconds(self, shape: tuple[int, int], landmarks: bool) -> float:
        return 3e-4 + 1.2 * self.patches(shape) * inference_seconds(self.atoms)
