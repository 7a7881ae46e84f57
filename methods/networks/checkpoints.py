"""A network's files, and the error for those that cannot be used."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"


class NetworkError(ValueError):
    """A model that cannot be used as asked. The message gives the remedy."""


@dataclass(frozen=True)
class Checkpoint:
    """The files that decide a network's outputs. None of them holds code or a pickle."""

    folder: Path
    files: tuple[str, ...]
    """Relative to `folder`. The first is the ONNX file, or the configuration."""
    commit: str | None = None
    """The revision of a model from the hub."""

    @property
    def is_onnx(self) -> bool:
        return self.files[0] != CONFIG

    @property
    def nbytes(self) -> int:
        return sum((self.folder / name).stat().st_size for name in self.files)

    @cached_property
    def hashes(self) -> dict[str, str]:
        """The SHA-256 of each file."""
        hashes = {}
        for name in self.files:
            with (self.folder / name).open("rb") as file:
                hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return hashes

    @property
    def sha256(self) -> str:
        """One hash for all: of the files' own, joined in order."""
        return hashlib.sha256("".join(self.hashes.values()).encode()).hexdigest()


def require_packages(is_onnx: bool) -> None:
    packages = ("onnx", "onnxruntime") if is_onnx else ("torch", "transformers")
    for name in packages:
        if find_spec(name) is None:
            raise NetworkError(f'This network needs {name}: pip install "patchyard[networks]"')


def first_line(error: BaseException) -> str:
    """What a library said, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".: ")
