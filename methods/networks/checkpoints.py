"""A network's files, and the error for those that cannot be used."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

CONFIG, PREPROCESSOR, PROCESSOR = "config.json", "preprocessor_config.json", "processor_config.json"
_TORCHVISION = (
    "If PyTorch came from its own index, install torchvision from there too, with both in one "
    "command, so that their builds match."
)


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
    def settings(self) -> str | None:
        """The file that says how an image becomes the network's input, if there is one."""
        return next((name for name in self.files if name in (PROCESSOR, PREPROCESSOR)), None)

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
    if not is_onnx and find_spec("torchvision"):  # transformers then imports it for every model
        require_torchvision()


def require_torchvision(*others: str) -> None:
    for name in ("torchvision", *others):
        if find_spec(name) is None:
            raise NetworkError(
                f'This network needs {name}: pip install "patchyard[timm]". {_TORCHVISION}'
            )
    try:
        import_module("torchvision")
    except Exception as error:  # a build for another PyTorch fails in many ways
        raise NetworkError(
            f"torchvision does not load beside this PyTorch ({first_line(error)}). {_TORCHVISION} "
            "Or uninstall it: only timm's models and a few processors, such as DINOv3's, need it."
        ) from None


def releases(names: Iterable[str]) -> dict[str, str]:
    """The installed version of each library, without its build, or "none"."""
    found = {}
    for name in names:
        try:
            found[name] = version(name).partition("+")[0]
        except PackageNotFoundError:
            found[name] = "none"
    return found


def in_words(libraries: dict[str, str]) -> str:
    return " and ".join(f"{name} {release}" for name, release in libraries.items())


@contextmanager
def explained(what: str, remedy: str) -> Iterator[None]:
    """Quote a library's error between what failed and the remedy."""
    try:
        yield
    except (NetworkError, MemoryError):
        raise
    except Exception as error:  # the libraries raise classes of every kind for a bad model
        raise NetworkError(f"{what} ({first_line(error)}). {remedy}") from error


def first_line(error: BaseException) -> str:
    """What a library said, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".: ")
