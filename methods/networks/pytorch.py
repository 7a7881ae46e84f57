"""Running a transformers model, and reading any of its modules' outputs."""

import inspect
import json
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers.utils import logging

from patchyard.methods.arrays import Array, Floats
from patchyard.methods.networks.checkpoints import CONFIG, PREPROCESSOR, NetworkError, first_line
from patchyard.methods.networks.layers import LAST, LOGITS, Layer
from patchyard.methods.networks.preprocessing import Preprocessing, own_preprocessing

_NO_CODE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_EXPORT = "Export the network to an .onnx file, and give that."
_Tap = Callable[[str, Any, Array], None]


def read_config(folder: Path, model: str) -> Any:
    """The configuration of a network that takes images, and whose code is in transformers."""
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **_NO_CODE)
        architecture: Any = transformers.MODEL_MAPPING.get(type(config), None)
        if architecture is None:
            raise ValueError(f"it has no base model of the type {config.model_type}")
        arguments = inspect.signature(architecture.forward).parameters
    except (ValueError, OSError, KeyError, ImportError) as error:
        raise NetworkError(
            f"{model} is not a network that transformers can build without running the model's own "
            f"code or another package's ({first_line(error)}). {_EXPORT}"
        ) from None
    if "pixel_values" not in arguments:
        raise NetworkError(
            f"{model} is a {config.model_type} model, which takes no images. Give a vision model, "
            'such as "facebook/dinov2-small".'
        )
    if "transformers_weights" in json.loads((folder / CONFIG).read_bytes()):
        raise NetworkError(f'{model}: remove "transformers_weights" from its {CONFIG}.')
    # These can name a kernel on the hub, which is code.
    config._attn_implementation = config._experts_implementation = None
    return config


class TorchModel:
    """A model in float32, on a GPU if there is one. With a seed, its weights are drawn afresh."""

    batch: int | None = None

    def __init__(self, folder: Path, seed: int | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        torch.backends.cudnn.allow_tf32 = False  # it keeps only three digits
        whole = _build(folder, seed).eval().to(self._device)
        # Of a model of images and text, only the part that sees is run.
        self._body = getattr(whole.base_model, "vision_model", whole.base_model)
        self._classifies = type(whole).__name__.endswith("ForImageClassification")
        self._model = whole if self._classifies else self._body
        self.nbytes = sum(tensor.nbytes for tensor in whole.state_dict().values())
        if hasattr(getattr(self._body, "pooler", None), "dense"):
            self._body.pooler = None  # ViT's, which comes after the class token and is often random
        self._options = {}
        if "interpolate_pos_encoding" in inspect.signature(self._body.forward).parameters:
            self._options["interpolate_pos_encoding"] = True

    def preprocessing(self) -> Preprocessing:
        keys, config = {}, self._body.config
        if (self._folder / PREPROCESSOR).is_file():
            with quiet():
                processor = transformers.AutoImageProcessor.from_pretrained(
                    self._folder, **_NO_CODE
                )
            keys = processor.to_dict()
        side = int(np.max(getattr(config, "image_size", None) or 224))
        return own_preprocessing(keys, side, getattr(config, "num_channels", 3))

    def layers(self, inputs: Floats) -> list[Layer]:
        """Every module that gives a tensor for each image, in the order in which they finish."""
        modules = dict(self._body.named_modules())
        found: dict[str, Layer] = {}

        def note(name: str, module: Any, values: Array) -> None:
            parent = modules.get(name.rpartition(".")[0])
            main = name in (LAST, LOGITS, "embeddings", "embedder")
            weight = getattr(module, "weight", None)
            multiplied = isinstance(weight, torch.Tensor) and weight.ndim > 1
            if values.ndim > 1 and len(values) == len(inputs):
                found[name] = Layer(
                    name,
                    values.shape[1:],
                    main or isinstance(parent, torch.nn.ModuleList),
                    2 * values[0].size * weight[0].numel() if multiplied else 0,  # type: ignore[index]
                )

        ends = [LAST, LOGITS] if self._classifies else [LAST]
        self._tap(inputs, [*filter(None, modules), *ends], note)
        return list(found.values())

    def run(
        self, inputs: Floats, layers: Collection[str], keep: Callable[[str, Array], None]
    ) -> None:
        self._tap(inputs, layers, lambda name, _, values: keep(name, values))

    def _tap(self, inputs: Floats, layers: Collection[str], tap: _Tap) -> None:
        # Outputs are handed over at once, since later modules may change them in place.
        def hook(name: str, module: Any, _: Any, output: Any) -> None:
            if name == LAST and getattr(output, "pooler_output", None) is not None:
                output = output.pooler_output
            if isinstance(output, Mapping):
                output = tuple(output.values())
            first = output[0] if isinstance(output, tuple | list) and output else output
            if isinstance(first, torch.Tensor) and first.is_floating_point():
                tap(name, module, first.detach().cpu().numpy())

        ends = {LAST: self._body, LOGITS: self._model}
        with self._lock, torch.inference_mode():
            modules = {n: ends[n] if n in ends else self._body.get_submodule(n) for n in layers}
            hooks = [each.register_forward_hook(partial(hook, n)) for n, each in modules.items()]
            try:
                self._model(pixel_values=torch.from_numpy(inputs).to(self._device), **self._options)
            finally:
                for each in hooks:
                    each.remove()


def _build(folder: Path, seed: int | None) -> Any:
    config = read_config(folder, str(folder))
    classifies = any(name.endswith("ForImageClassification") for name in config.architectures or ())
    kind: Any = (
        transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    )
    with quiet(), torch.random.fork_rng([]):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
            return kind.from_config(config, trust_remote_code=False, dtype=torch.float32)
        model, report = kind.from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            **_NO_CODE,
        )
    if missing := sorted(key for key in report["missing_keys"] if "pooler.dense" not in key):
        raise NetworkError(
            f"The model has no weights for {missing[0]}, which would be left random. Save it whole "
            "with `save_pretrained`."
        )
    return model


@contextmanager
def quiet() -> Iterator[None]:
    """Keep the library's progress bars and reports out of a run's own."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
