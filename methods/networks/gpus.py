"""Which GPU a process takes, and what is said when its memory runs out."""

import errno
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import count

from rich.filesize import decimal

from patchyard.methods.networks.checkpoints import NetworkError, first_line


@dataclass(frozen=True)
class Gpu:
    index: int
    """Among those that this process sees."""
    uuid: str
    name: str
    memory: int


@dataclass(frozen=True, eq=False)
class Share:
    """A process's place on a GPU. It is given up when this object or the process ends."""

    gpu: Gpu
    place: int
    """From 0."""
    hold: socket.socket

    @property
    def device(self) -> str:
        return f"cuda:{self.gpu.index}"

    def __del__(self) -> None:
        self.hold.close()


def visible_gpus() -> list[Gpu]:
    """Those that PyTorch can use in this process."""
    if find_spec("torch") is None:
        return []
    import torch

    if not torch.cuda.is_available():
        return []
    found = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return [Gpu(i, str(each.uuid), each.name, each.total_memory) for i, each in enumerate(found)]


def take_share(gpus: Sequence[Gpu]) -> Share:
    """A place on the one of these that the fewest of this machine's processes have taken.

    A place is a name among Linux's abstract sockets, on which nothing listens. So workers need not
    know each other, whatever started them, and one that is killed leaves its place free.
    """
    for place in count():
        for gpu in gpus:
            hold = socket.socket(socket.AF_UNIX)
            try:
                hold.bind(f"\0patchyard/{gpu.uuid}/{place}")
            except OSError as error:
                hold.close()
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                return Share(gpu, place, hold)
    raise AssertionError("unreachable")


@contextmanager
def naming_the_cause(share: Share | None) -> Iterator[None]:
    """PyTorch, cuBLAS and cuDNN each have their own words for a GPU that is full."""
    try:
        yield
    except RuntimeError as error:
        if not share or not any(words in str(error) for words in ("out of memory", "ALLOC_FAILED")):
            raise
        gpu = share.gpu
        raise NetworkError(
            f"GPU {gpu.index} of {socket.gethostname()} ({gpu.name}, {decimal(gpu.memory)}) ran "
            f"out of memory ({first_line(error)}). Each worker on it holds its own copy of the "
            "networks, and other programs may use it too. Use fewer workers, a smaller "
            '"input_size", or the CPU: gpus = 0 in the cluster file.'
        ) from None
