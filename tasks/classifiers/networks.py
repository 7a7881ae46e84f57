"""The network of a kept classifier, which must give today the features that it was fitted to."""

from math import isqrt, prod
from typing import TYPE_CHECKING, NoReturn

from patchyard.methods.networks.checkpoints import PROCESSOR, Checkpoint, in_words
from patchyard.methods.networks.layers import LAST, Layer
from patchyard.methods.representations.network import Architecture
from patchyard.studies.errors import InputError
from patchyard.studies.features import NetworkFeatures

if TYPE_CHECKING:
    from patchyard.methods.networks.running import LoadedNetwork


class KeptNetwork(NetworkFeatures):
    kept_version: int
    libraries: dict[str, str] = {}
    """The versions with which it was fitted. The first version did not record them."""

    def checked(self, checkpoint: Checkpoint) -> Checkpoint:
        elsewhere = checkpoint.settings and "/" in checkpoint.files[0]
        if self.kept_version == 1 and (checkpoint.settings == PROCESSOR or elsewhere):
            self._refuse(f"{checkpoint.folder / str(checkpoint.settings)} was not read")
        return super().checked(checkpoint)

    def open(self) -> tuple["LoadedNetwork", Architecture]:
        network, architecture = super().open()
        now = architecture.libraries
        then = {name: self.libraries.get(name, release) for name, release in now.items()}
        if then != now and (self.untrained or self.layer not in architecture.layers):
            change = "draws other random weights" if self.untrained else f'has no "{self.layer}"'
            raise InputError(
                f"The classifier was fitted with {in_words(then)}. This is {in_words(now)}, where "
                f"{self.model} {change}. Install those versions, or run the study again with "
                "--overwrite."
            )
        if self.kept_version == 1:
            if architecture.mended:
                self._refuse(f"today {architecture.mended[0]}")
            if self.asked_of(network.processor.stated) != architecture.preprocessing:
                self._refuse("some steps of its processor were left out")
            if not _was_read_rightly(self.layer_of(architecture)):
                self._refuse(f'"{self.layer}" was averaged over the wrong values')
        return network, architecture

    def _refuse(self, fault: str) -> NoReturn:
        raise InputError(
            f"The classifier was fitted by patchyard 1, whose features of {self.model} were "
            f"wrong: {fault}. Run its study again with --overwrite."
        )


def _was_read_rightly(layer: Layer) -> bool:
    """The first version took every map to be square."""
    if len(layer.shape) == 3:
        return layer.channels_last == (layer.shape[0] == layer.shape[1] != layer.shape[2])
    if len(layer.shape) == 2:
        side, tokens = isqrt(layer.shape[0]), layer.shape[0]
        class_token = layer.name == LAST and max(side**2, prod(layer.patches)) < tokens
        return class_token or layer.patches == (side, side)
    return True
