"""Zero-shot answers: an image-text model scores each class's name as a prompt (Radford, 2021)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from patchyard.methods.arrays import Floats
from patchyard.methods.networks.checkpoints import NetworkError, explained
from patchyard.methods.networks.processors import Inputs

_BATCH = 32  # texts


def prompts_of(
    classes: Sequence[str], templates: Sequence[str], names: Mapping[str, str]
) -> list[str]:
    """Each class in each template, a class at a time. A label's underscores are spaces."""
    words = [names.get(label, label.replace("_", " ")) for label in classes]
    return [template.replace("{}", name) for name in words for template in templates]


def tokenise(folder: Path, prompts: Sequence[str]) -> Inputs:
    """Padded to the model's full length: SigLIP reads the last place, and the others ignore it."""
    import transformers

    from patchyard.methods.networks.building import NO_CODE, quiet, read_config

    remedy = 'Save it with the model. SigLIP\'s needs sentencepiece, of "patchyard[networks]".'
    with explained("The model's tokenizer does not load", remedy), quiet():
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, **NO_CODE)
        places = read_config(folder, str(folder)).text_config.max_position_embeddings
        length = min(places, tokenizer.model_max_length)
        padded = tokenizer(list(prompts), padding="max_length", max_length=length)
    # CLIP's tokenizer has one token for the unknown and for the end.
    unknown = {tokenizer.unk_token_id} - {tokenizer.eos_token_id, tokenizer.pad_token_id}
    earlier: dict[tuple[int, ...], int] = {}
    for row, (prompt, ids) in enumerate(zip(prompts, padded["input_ids"], strict=True)):
        if len(ids) > length:
            raise NetworkError(f'"{prompt}" is over the model\'s {length} tokens. Shorten it.')
        if unknown.intersection(ids):
            raise NetworkError(
                f'The model cannot read all of "{prompt}". Give other words under "class_names".'
            )
        if (same := earlier.setdefault(tuple(ids), row)) != row:
            raise NetworkError(
                f'The model reads "{prompts[same]}" and "{prompt}" alike. Give other words under '
                '"class_names".'
            )
    return {name: np.array(values, np.int64) for name, values in padded.items()}


def class_vectors(network: Any, tokens: Inputs, classes: int) -> Floats:
    """(class, feature), whose product with an image's direction is the model's logit.

    A class's direction is the mean of its prompts' directions.
    """
    parts = []
    for start in range(0, len(tokens["input_ids"]), _BATCH):
        batch = {name: values[start : start + _BATCH] for name, values in tokens.items()}
        vectors, scale = network.text_vectors(batch)
        parts.append(vectors)
    texts = _directions(np.concatenate(parts).astype(np.float64))
    return np.asarray(scale * _directions(texts.reshape(classes, -1, texts.shape[1]).mean(axis=1)))


def _directions(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
