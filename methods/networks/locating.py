"""Finding a network's files: on the Hugging Face hub, in a folder, or as one ONNX file.

A back end is imported only for a model of its kind: each is slow to import, and may be missing.
"""

import json
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from patchyard.methods.networks.checkpoints import (
    CONFIG,
    PREPROCESSOR,
    PROCESSOR,
    Checkpoint,
    NetworkError,
    first_line,
    require_packages,
)

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_TOKENIZER = ["tokenizer*", "*vocab*", "merges.txt", "*piece*.model", "*_tokens*.json"]
_REVISIONS = 40  # that are searched for safetensors


def find_checkpoint(model: str, revision: str | None = None, *, weights: bool = True) -> Checkpoint:
    """A path's files, or else those of a name on the hub, fetched into the hub's own cache."""
    path = Path(model)
    require_packages(path.suffix.lower() == ".onnx")
    if path.exists() and revision:
        raise NetworkError(f'{model} is not on the hub, so it has no revisions. Remove "revision".')
    if path.is_dir():
        return _in_folder(path, model, weights)
    if path.is_file():
        return _beside_onnx(path)
    if path.is_absolute() or model.lower().endswith(".onnx"):
        raise NetworkError(f"{model} does not exist. Give a folder, an .onnx file or a hub name.")
    # The configuration comes first, so that a text model's weights are never downloaded.
    folder = _download(model, revision, [CONFIG, PREPROCESSOR, PROCESSOR])
    _in_folder(folder, model, weights=False)
    if weights and not (folder / _WEIGHTS).is_file():
        folder = _download(model, folder.name, [_WEIGHTS, _INDEX, "model-*.safetensors"])
        if not _has_safetensors(folder) and (other := _revision_with_safetensors(model)):
            raise NetworkError(
                f'{model} has no {_WEIGHTS} on the revision "{revision or "main"}", and other '
                f'formats can run code when loaded. It has on "{other}": see on the hub who put '
                f'it there, and set revision = "{other}".'
            )
    return replace(_in_folder(folder, model, weights), commit=folder.name)


def tokenizer_folder(model: str, checkpoint: Checkpoint) -> Path | None:
    """Where a model's tokenizer is, once fetched. None if it has none."""
    folder = checkpoint.folder
    if checkpoint.commit:
        folder = _download(model, checkpoint.commit, _TOKENIZER)
    return folder if any(folder.glob("tokenizer*")) else None


def image_settings(file: Path) -> dict[str, Any]:
    """The keys of an image processor. transformers 5 nests them in those of a whole processor."""
    try:
        keys = json.loads(file.read_bytes())
        return dict(keys.get("image_processor", {}) if file.name == PROCESSOR else keys)
    except (ValueError, TypeError, AttributeError):
        raise NetworkError(f"{file} is not a JSON table. Mend or remove it.") from None


def _settings(folder: Path) -> list[str]:
    """The file that transformers would read them from, unless the other says the same."""
    files = [folder / name for name in (PREPROCESSOR, PROCESSOR) if (folder / name).is_file()]
    found = {file.name: image_settings(file) for file in files}
    if found.get(PROCESSOR) and found[PROCESSOR] != found.get(PREPROCESSOR):
        return [PROCESSOR]
    return [PREPROCESSOR] if PREPROCESSOR in found else []


def _has_safetensors(folder: Path) -> bool:
    return (folder / _WEIGHTS).is_file() or (folder / _INDEX).is_file()


def _revision_with_safetensors(name: str) -> str | None:
    """The hub converts old weights in a pull request, which is often never merged."""
    from huggingface_hub import HfApi, errors

    hub = HfApi()
    with suppress(OSError, errors.HfHubHTTPError):
        refs = hub.list_repo_refs(name, include_pull_requests=True)
        requests = [each.ref for each in refs.pull_requests or ()]
        requests.sort(key=lambda ref: int(ref.rpartition("/")[2]), reverse=True)
        for revision in [*(each.name for each in refs.branches), *requests][:_REVISIONS]:
            if hub.get_paths_info(name, [_WEIGHTS, _INDEX], revision=revision):
                return revision
    return None


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import errors, snapshot_download

    from patchyard.methods.networks.building import quiet

    try:
        with nullcontext() if _WEIGHTS in patterns else quiet():
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except errors.GatedRepoError:
        remedy = "is gated. Accept its terms on its page of the hub, and run `hf auth login`."
    except errors.RevisionNotFoundError:
        remedy = f'has no revision "{revision}". Give a branch, a tag or a commit.'
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        remedy = (
            "is neither a path nor a model on the Hugging Face hub. Check its spelling, as in "
            '"facebook/dinov2-small"; for a private model, run `hf auth login`.'
        )
    except (OSError, errors.HfHubHTTPError) as error:
        remedy = (
            f"cannot be fetched from the hub ({first_line(error.__cause__ or error)}). "
            f"Check the name and the connection, or run `hf download {name} --local-dir FOLDER` "
            "elsewhere and give that folder."
        )
    raise NetworkError(f'"{name}" {remedy}')


def _in_folder(folder: Path, model: str, weights: bool) -> Checkpoint:
    from patchyard.methods.networks.building import read_config

    if not (folder / CONFIG).is_file():
        raise NetworkError(
            f"{model} has no {CONFIG}. Give a folder from `save_pretrained`, or an .onnx file."
        )
    read_config(folder, model)
    files = [CONFIG, *_settings(folder)]
    if weights and (folder / _WEIGHTS).is_file():
        files.append(_WEIGHTS)
    elif weights and (folder / _INDEX).is_file():
        files += [_INDEX, *_shards(folder / _INDEX)]
    if weights and not files[-1].endswith(".safetensors"):
        raise NetworkError(
            f"{model} has no {_WEIGHTS}. Other formats can run code when loaded, so they are not "
            "read. If you trust it, load it yourself and call `save_pretrained`."
        )
    return _complete(folder, files)


def _shards(index: Path) -> list[str]:
    """The files that an index names, or none unless all are safetensors."""
    try:
        names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        return names if all(name.endswith(".safetensors") for name in names) else []
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NetworkError(f"{index} is damaged. Call `save_pretrained` again.") from None


def _beside_onnx(path: Path) -> Checkpoint:
    if path.suffix.lower() != ".onnx":
        raise NetworkError(
            f"{path} is not an .onnx file. Give the folder that `save_pretrained` wrote, or export "
            "the network with `torch.onnx.export`."
        )
    from patchyard.methods.networks.onnx_graphs import external_files

    # The hub's repositories keep their graphs in a folder, and the settings above it.
    folder = path.absolute().parent
    home = folder.parent if not _settings(folder) and _settings(folder.parent) else folder
    inner = folder.relative_to(home)
    weights = [str(inner / name) for name in external_files(path)]
    return _complete(home, [str(inner / path.name), *_settings(home), *weights])


def _complete(folder: Path, files: list[str]) -> Checkpoint:
    for name in files:
        if Path(name).is_absolute() or ".." in Path(name).parts or not (folder / name).is_file():
            raise NetworkError(f'The model needs "{name}", which is not in {folder}. Put it there.')
    return Checkpoint(folder, tuple(files))
