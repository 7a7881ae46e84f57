"""A layer of a neural network. The method itself is in `methods.networks`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.networks.checkpoints import Checkpoint, NetworkError, in_words, releases
from patchyard.methods.networks.layers import LAST, Layer, nearest_name
from patchyard.methods.networks.locating import find_checkpoint
from patchyard.methods.representations.base import Representation
from patchyard.methods.scales import GivenLevels

if TYPE_CHECKING:
    from patchyard.methods.networks.preprocessing import Preprocessing
    from patchyard.methods.networks.running import LoadedNetwork

_Positive = Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class Architecture:
    """What is known of a network once it has been loaded and proven."""

    checkpoint: Checkpoint
    preprocessing: "Preprocessing"
    layers: dict[str, Layer]
    batch: int
    """On a core, unless it is `on_gpu`."""
    nbytes: int
    """Of its weights in memory."""
    libraries: dict[str, str]
    """The versions that decide its layers' names, its inputs or its random weights."""
    mended: tuple[str, ...]
    reads_text: bool
    on_gpu: bool = False


class Network(Representation):
    """A layer of a neural network. It needs the extra `patchyard[networks]`."""

    version = 2
    colour: ClassVar[bool] = True

    type: Literal["network"] = "network"
    model: str = Field(min_length=1)
    """A name on the Hugging Face hub, a folder from `save_pretrained`, or an .onnx file."""
    revision: str | None = None
    """A branch, tag or commit on the hub."""
    layer: str = LAST
    """A name from `patchyard layers`. All layers of one model share a forward pass."""
    grid: int = Field(1, ge=1, le=64)
    """A layer's map is averaged over each cell of a grid with this many rows and columns."""
    input_size: int | None = Field(None, ge=8, le=2048)
    """The side in pixels to which the whole image is resized. Default: the model's own."""
    crop: bool = False
    """Keep the image's proportions, and take the model's own centre crop."""
    mean: float | tuple[float, float, float] | None = None
    """Subtracted from levels of 0 to 1. Default: the model's own, or else ImageNet's."""
    std: _Positive | tuple[_Positive, _Positive, _Positive] | None = None
    """Divides them next. Default: the model's own, or else ImageNet's."""
    levels: GivenLevels | None = None
    """The values of black and white in the images. Default: judged from each dataset."""
    untrained: bool = False
    """The same architecture with random weights, as a control."""
    seed: int | None = Field(None, ge=0)
    """For those weights. Default: the study's."""
    sha256: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    """Refuse a model whose files do not have this hash, which `patchyard check` prints."""

    @property
    def random_seed(self) -> int | None:
        """None for the trained weights."""
        return (self.seed or 0) if self.untrained else None

    def encode(self, images: Floats | Sequence[Array]) -> Floats:
        """The images may differ in size."""
        from patchyard.methods.networks.preprocessing import eight_bit
        from patchyard.methods.networks.running import forward

        network, architecture = self.opened
        taps = [(self.layer_of(architecture), self.grid)]
        pixels = [eight_bit(image, self.levels or (0, 255)) for image in images]
        return forward(network, architecture.preprocessing, pixels, taps, architecture.batch)[0]

    def width(self, shape: tuple[int, int]) -> int:
        return self.layer_of(self.opened[1]).width(self.grid)

    def open(self) -> tuple["LoadedNetwork", Architecture]:
        """Fetch the model, load it on the CPU and prove it."""
        from patchyard.methods.networks import proving, running

        checkpoint = self.checked(
            find_checkpoint(self.model, self.revision, weights=not self.untrained)
        )
        network = running.load(checkpoint, self.random_seed, self.input_size)
        wanted, mended = self.asked_of(network.processor.own), network.mended
        preprocessing = proving.proven(network, wanted, resize=not self.input_size)
        if preprocessing != wanted:
            mended += ("the input is enlarged from {}×{} to whole patches".format(*wanted.size),)
        return network, Architecture(
            checkpoint,
            preprocessing,
            {layer.name: layer for layer in proving.find_layers(network, preprocessing)},
            running.batch_size(network, preprocessing),
            network.nbytes,
            releases(network.libraries),
            mended,
            network.reads_text,
        )

    def checked(self, checkpoint: Checkpoint) -> Checkpoint:
        if self.sha256 and checkpoint.sha256 != self.sha256:
            raise NetworkError(
                f"{self.model} has the hash {checkpoint.sha256}, not {self.sha256}, so it is "
                "another model now. Put the earlier files back, or run the study again with it."
            )
        return checkpoint

    def asked_of(self, own: "Preprocessing") -> "Preprocessing":
        """A model's own steps, as these keys change them."""
        from patchyard.methods.networks.preprocessing import per_channel

        return replace(
            own,
            size=(self.input_size, self.input_size) if self.input_size else own.size,
            mean=own.mean if self.mean is None else per_channel(self.mean, len(own.mean)),
            std=own.std if self.std is None else per_channel(self.std, len(own.std)),
            crop=own.crop if self.crop else None,
        )

    def layer_of(self, architecture: Architecture) -> Layer:
        layer = architecture.layers.get(self.layer)
        if layer is None:
            message = f'{self.model} has no layer "{self.layer}".'
            if not architecture.checkpoint.is_onnx:
                message += (
                    " Names of layers change between versions of a library, and this is "
                    f"{in_words(architecture.libraries)}."
                )
            if close := nearest_name(self.layer, architecture.layers.values()):
                message += f' Did you mean "{close}"?'
            raise NetworkError(f"{message} `patchyard layers MODEL` lists them.")
        if layer.constant:
            raise NetworkError(
                f'The layer "{self.layer}" of {self.model} is the same for different images. Take '
                "another."
            )
        return layer

    @cached_property
    def opened(self) -> tuple["LoadedNetwork", Architecture]:
        """For use in this process: on a GPU if PyTorch sees one."""
        from patchyard.methods.networks.running import gpu_batch_size, move_to_any_gpu

        network, architecture = self.open()
        if not move_to_any_gpu(network):
            return network, architecture
        return network, replace(architecture, batch=gpu_batch_size(architecture.batch), on_gpu=True)
