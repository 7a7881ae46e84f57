"""A network's features: one forward pass fills the cache with every layer that the study names.

Its files reach the workers through the cache too, into which the driver copies them.
"""

import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from importlib.metadata import version
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from patchyard.methods.networks.checkpoints import Checkpoint, NetworkError
from patchyard.methods.networks.layers import LOGITS, class_log_probabilities, depths
from patchyard.methods.networks.preprocessing import Preprocessing, eight_bit
from patchyard.methods.networks.running import LoadedNetwork, forward, load
from patchyard.methods.representations.network import Architecture
from patchyard.methods.views import with_views
from patchyard.storage.cache import Array, CachedArray, Entry, fingerprint, slices
from patchyard.storage.files.locations import Local
from patchyard.storage.readers.output_classes import read_output_classes
from patchyard.storage.results.definitions import CONTENT
from patchyard.studies.errors import InputError
from patchyard.studies.features import NetworkFeatures
from patchyard.tasks.features.encoding import Encoding
from patchyard.tasks.features.states import Packed, plan_code
from patchyard.tasks.images.decoding import Images, plan_images
from patchyard.tasks.images.distorted import ImageArray
from patchyard.tasks.images.scales import plan_levels
from patchyard.tasks.planning.planner import Planner
from patchyard.tasks.planning.units import GIGABYTE, Stage, Unit, per_unit

_OPERATIONS = 7e10  # a second, on one core
_LIBRARIES = 500_000_000  # bytes
_AFTER_THE_PASS = {"layer", "grid", "outputs", "sweep", "augment"}  # keys that leave it as it is
_Tap = tuple[str, int]
_HELD = 4  # networks that a worker keeps loaded


class Native(NamedTuple):
    """A classifier's own answer."""

    classes: tuple[str, ...]
    encoding: Encoding
    """Its features are ln P(class), in that order."""


@dataclass(frozen=True)
class SharedNetwork:
    """A network in the cache."""

    entry: Entry
    files: tuple[str, ...]
    sha256: str
    seed: int | None
    """For an untrained one."""


def architecture_of(planner: Planner, name: str) -> Architecture:
    """The network of these features, which is fetched and tried once for all that share it."""
    settings = _settings(planner, name)

    def inspect() -> Architecture:
        with _naming(name):
            return settings.open()[1]

    architecture = planner.opened(_forward_pass(settings), inspect)
    with _naming(name):
        settings.layer_of(architecture)
    return architecture


def network_definition(planner: Planner, name: str) -> dict[str, Any]:
    """All that decides the features of an 8-bit image, with nothing about where the model is."""
    settings, architecture = _settings(planner, name), architecture_of(planner, name)
    return {
        "type": settings.type,
        "model": {CONTENT: architecture.checkpoint.sha256},
        "preprocessing": asdict(architecture.preprocessing),
        "untrained": _drawn(settings),
        "layer": settings.layer,
        "grid": settings.grid,
    }


def depth_of(planner: Planner, name: str) -> float:
    layers = architecture_of(planner, name).layers
    return depths(list(layers.values()))[_settings(planner, name).layer]


def seconds_per_image(architecture: Architecture) -> float:
    return 1e-3 + sum(layer.operations for layer in architecture.layers.values()) / _OPERATIONS


def plan_network(planner: Planner, images: Images, name: str) -> Encoding:
    settings = _settings(planner, name)
    encoding = _tapped(planner, images.in_colour, name, (settings.layer, settings.grid), {})
    definition = {**encoding.definition, "augment": bool(settings.augment)}
    return replace(encoding, definition=definition, views=settings.views)


def plan_native(
    planner: Planner, dataset: str, features: str, like: str | None = None
) -> Native | None:
    """None, unless these features are a network's and have `outputs`."""
    if not getattr(planner.study.representations[features], "outputs", None):
        return None
    classes, members = output_classes(planner, features)
    images = plan_images(planner, dataset, like).in_colour
    mapped = {"outputs": {CONTENT: fingerprint(classes, members)}}
    return Native(classes, _tapped(planner, images, features, (LOGITS, 1), mapped, members))


def output_classes(planner: Planner, name: str) -> tuple[tuple[str, ...], Array]:
    """The classes of the table `outputs`, and which outputs each has, as (class, output)."""
    settings, layers = _settings(planner, name), architecture_of(planner, name).layers
    if LOGITS not in layers:
        raise InputError(
            f'features.{name}: {settings.model} is not a classifier. Remove "outputs", or give '
            'one, such as "microsoft/resnet-50".'
        )
    table = str(settings.outputs), layers[LOGITS].width()
    return planner.opened(table, lambda: read_output_classes(*table))


def _settings(planner: Planner, name: str) -> NetworkFeatures:
    settings = planner.study.representations[name]
    assert isinstance(settings, NetworkFeatures)
    return (
        settings.model_copy(update={"seed": planner.study.seed})
        if settings.seed is None
        else settings
    )


def _drawn(settings: NetworkFeatures) -> dict[str, Any] | None:
    """What decides untrained weights. A library may change how it draws them."""
    if not settings.untrained:
        return None
    releases = {name: version(name).partition("+")[0] for name in ("torch", "transformers")}
    return {"seed": settings.random_seed, **releases}


def _forward_pass(settings: NetworkFeatures) -> str:
    return settings.model_dump_json(exclude=_AFTER_THE_PASS)


def _taps(planner: Planner, name: str) -> list[_Tap]:
    """Every layer that the study reads from the same forward pass."""
    own, taps = _forward_pass(_settings(planner, name)), set()
    layers = architecture_of(planner, name).layers
    for other, settings in planner.study.representations.items():
        if (
            isinstance(settings, NetworkFeatures)
            and _forward_pass(_settings(planner, other)) == own
        ):
            taps.add((settings.layer, settings.grid))
            if settings.outputs:
                taps.add((LOGITS, 1))
    return sorted(tap for tap in taps if tap[0] in layers)


def _tapped(
    planner: Planner,
    images: Images,
    name: str,
    tap: _Tap,
    more: dict[str, Any],
    members: Array | None = None,
    rows: Array | None = None,
    views: int = 1,
) -> Encoding:
    """One layer, or with `members` the classes' probabilities, of these rising rows or of all."""
    settings, architecture = _settings(planner, name), architecture_of(planner, name)
    checkpoint, preprocessing = architecture.checkpoint, architecture.preprocessing
    rows = np.arange(len(images)) if rows is None else rows
    levels = settings.levels or plan_levels(planner, images.name)
    taps, seconds = _taps(planner, name), views * seconds_per_image(architecture)
    widths = [architecture.layers[layer].width(grid) for layer, grid in taps]
    size = 4 * views * (sum(widths) + 3 * prod(images.array.shape[1:]))
    batch = architecture.batch
    chunk = batch * per_unit(batch * seconds, batch * size, aim=2)

    weights, shared = _plan_weights(planner, checkpoint, settings.random_seed)
    identity = asdict(preprocessing), levels, _drawn(settings), batch, rows, views
    needs = [plan_code(planner, settings), shared, images.stage]
    stage = planner.stage("activations", 1, needs, *identity, taps, chunk)
    arrays = [
        stage.entry.array(f"layer-{index}", (len(rows) * views, width), chunk * views)
        for index, width in enumerate(widths)
    ]
    run = partial(_fill, weights, preprocessing, levels, images.array, taps, arrays, name, views)
    memory = _memory(planner, architecture) + chunk * size
    units = [
        Unit(partial(run, rows[part], part.start * views), seconds * len(rows[part]), memory)
        for part in slices(len(rows), chunk)
    ]
    stage = stage.doing("run networks", units, arrays)

    # ONNX Runtime fuses nodes around those that are read, so there each layer depends on the rest.
    own = stage if checkpoint.is_onnx else stage.part(*identity, tap)
    definition = network_definition(planner, name) | {"levels": list(settings.levels or ())} | more
    pinned = {"sha256": checkpoint.sha256, "revision": checkpoint.commit, "levels": levels}
    array = arrays[taps.index(tap)]
    encoding = Encoding(
        partial(_read, array, None if len(rows) == len(images) else rows, views, members),
        array.shape[1] if members is None else len(members),
        1e-5 + 4e-9 * array.shape[1] * GIGABYTE,
        planner.stage("encoding", 1, [own], tap, more),
        definition,
        Packed.of(settings.model_copy(update=pinned)),
        views,
    )

    def only(wanted: Array, needed: int) -> Encoding:
        if 2 * len(few := np.unique(wanted)) > len(rows) and needed <= views:
            return encoding
        return _tapped(planner, images, name, tap, more, members, few, needed)

    return replace(encoding, only=only)


def _memory(planner: Planner, architecture: Architecture) -> int:
    """The networks that a worker may hold, one more as it loads, and a few of a batch's maps."""

    def held() -> int:
        sizes = {}
        for name, settings in planner.study.representations.items():
            if isinstance(settings, NetworkFeatures):
                with suppress(InputError):  # which their own plan reports
                    other = architecture_of(planner, name)
                    sizes[other.checkpoint.sha256, settings.random_seed] = other.nbytes
        return sum(sorted(sizes.values())[-_HELD:])

    largest = max(prod(layer.shape) for layer in architecture.layers.values())
    weights = planner.opened("held networks", held) + architecture.nbytes
    return _LIBRARIES + weights + 32 * architecture.batch * largest


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except NetworkError as error:
        raise InputError(f"features.{name}: {error}") from None


def _fill(
    weights: SharedNetwork,
    preprocessing: Preprocessing,
    levels: tuple[float, float],
    images: ImageArray,
    taps: Sequence[_Tap],
    arrays: Sequence[CachedArray],
    name: str,
    views: int,
    rows: Array,
    start: int,
) -> None:
    seen = images.take(rows)
    pixels = eight_bit(with_views(seen)[0] if views > 1 else seen, levels)
    with _naming(name):
        features = forward(loaded(weights)[0], preprocessing, pixels, taps)
    for array, values in zip(arrays, features, strict=True):
        array.write(start, values)


def _read(
    array: CachedArray,
    held: Array | None,
    held_views: int,
    members: Array | None,
    rows: Array,
    views: int,
) -> tuple[Array, Array]:
    assert views <= held_views
    first = held_views * (rows if held is None else np.searchsorted(held, rows))
    features = array.take((first[:, None] + np.arange(views)).ravel())
    if members is not None:
        features = class_log_probabilities(features, members)
    return features.reshape(len(rows), views, -1), np.zeros(len(rows), int)


def _plan_weights(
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


@lru_cache(maxsize=_HELD)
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
