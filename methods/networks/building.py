"""Building a transformers or timm model from its files, without running code of its own."""

import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils import logging

from patchyard.methods.networks.checkpoints import (
    CONFIG,
    NetworkError,
    first_line,
    require_torchvision,
)

NO_CODE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_EXPORT = "Export the network to an .onnx file, and give that."


def read_config(folder: Path, model: str) -> Any:
    """The configuration of a network that takes images, with its code in transformers or timm."""
    try:
        keys = dict(json.loads((folder / CONFIG).read_bytes()))
        if "pretrained_cfg" in keys:
            _check_timm(keys, model)
        with quiet():
            config = transformers.AutoConfig.from_pretrained(folder, **NO_CODE)
        architecture: Any = transformers.MODEL_MAPPING.get(type(config), None)
        if architecture is None:
            raise ValueError(f"it has no base model of the type {config.model_type}")
        sees = takes(architecture.forward, "pixel_values")
    except NetworkError:
        raise
    except (ValueError, TypeError, OSError, KeyError, ImportError) as error:
        raise NetworkError(
            f"{model} is not a network that transformers can build without running the model's own "
            f"code or another package's ({first_line(error)}). {_EXPORT}"
        ) from None
    if not sees:
        raise NetworkError(
            f"{model} is a {config.model_type} model, which takes no images. Give a vision model, "
            'such as "facebook/dinov2-small".'
        )
    if "transformers_weights" in keys:
        raise NetworkError(f'{model}: remove "transformers_weights" from its {CONFIG}.')
    if keys.get("model_args"):  # timm saves this among them, and transformers gives it again
        config.model_args.pop("num_classes", None)
    # These can name a kernel on the hub, which is code.
    config._attn_implementation = config._experts_implementation = None
    return config


def _check_timm(keys: dict[str, Any], model: str) -> None:
    """timm would fetch an architecture that names a place, and unpickle a file in its arguments."""
    require_torchvision("timm")
    import timm

    name = str(keys.get("architecture"))
    if ":" in name or not timm.is_model(name):
        raise NetworkError(
            f'{model}: timm {timm.__version__} has no architecture "{name}". Upgrade timm.'
        )
    for key in keys.get("model_args") or ():
        if key in inspect.signature(timm.create_model).parameters:
            raise NetworkError(f'{model}: remove "{key}" from "model_args" in its {CONFIG}.')


def takes(function: Any, argument: str) -> bool:
    return argument in inspect.signature(function).parameters


def build(config: Any, folder: Path, seed: int | None) -> tuple[Any, list[str]]:
    """The model in float32, and the weights that its files lack. A seed draws all afresh."""
    kind = _class_of(config)
    with quiet(), torch.random.fork_rng([]):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
            return kind._from_config(config, dtype=torch.float32).eval(), []
        model, report = kind.from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            **NO_CODE,
        )
    return model.eval(), sorted(report["missing_keys"])


def _class_of(config: Any) -> Any:
    """The class that was saved, if its head classifies or projects. Other heads are left out."""
    saved = config.architectures or []
    if config.model_type == "timm_wrapper" and not saved and config.num_labels:
        saved = ["TimmWrapperForImageClassification"]
    for name in saved:
        kind = getattr(transformers, name, None)
        own = getattr(kind, "config_class", None) is type(config)
        if "ForImageClassification" in name:
            return (
                kind if own else transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING[type(config)]
            )
        if own and name.endswith("VisionModelWithProjection"):
            return kind
    return transformers.MODEL_MAPPING[type(config)]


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
