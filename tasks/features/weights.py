"""How a network's files reach the workers: the driver copies them into the cache."""

import socket
import tempfile
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from patchyard.methods.networks.checkpoints import Checkpoint, NetworkError
from patchyard.methods.networks.running import LoadedNetwork, load
from patchyard.storage.cache import Entry
from patchyard.storage.files.locations import Local
from patchyard.studies.errors import InputError
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, Stage, Unit

HELD = 4  # networks that a worker keeps loaded


@dataclass(frozen=True)
class SharedNetwork:
    """A network in the cache."""

    entry: Entry
    files: tuple[str, ...]
    sha256: str
    seed: int | None
    """For an untrained one."""


def plan_weights(
    planner: Planner, checkpoint: Checkpoint, seed: int | None
) -> tuple[SharedNetwork, Stage]:
    stage = planner.stage("network", 1, [], checkpoint.sha256, checkpoint.files)
    run = partial(_share, checkpoint, stage.entry)
    unit = Unit(run, GIGABYTE * checkpoint.nbytes / 1e9, on_driver=True)
    weights = SharedNetwork(stage.entry, checkpoint.files, checkpoint.sha256, seed)
    return weights, stage.doing("share weights", [unit], summary_bytes=checkpoint.nbytes)


def _share(checkpoint: Checkpoint, entry: Entry) -> None:
    for name in checkpoint.files:
        (entry.location / name).write((checkpoint.folder / name).read_bytes())


@lru_cache(maxsize=HELD)
def loaded(weights: SharedNetwork) -> tuple[LoadedNetwork, object]:
    """The network, on one thread, and the folder that must last as long as it does."""
    location, scratch = weights.entry.location, None
    with weights.entry.intact(weights.files[-1]):
        if not isinstance(location, Local):
            scratch = tempfile.TemporaryDirectory(prefix="patchyard-weights-")
            for name in weights.files:
                Path(scratch.name, name).write_bytes((location / name).read())
        checkpoint = Checkpoint(Path(scratch.name if scratch else location.url), weights.files)
        if checkpoint.sha256 != weights.sha256:
            raise ValueError("the hash differs")
    try:
        network = load(checkpoint, weights.seed)
    except NetworkError as error:
        raise InputError(f"The worker on {socket.gethostname()}: {error}") from None
    if not checkpoint.is_onnx:
        import torch

        torch.set_num_threads(1)
    return network, scratch
