"""A study's encoding by a network, against a bare forward pass, and six layers against one."""

import tempfile

import numpy as np
import torch
import transformers

from benchmarks.rows import Row, timed
from benchmarks.units import finish, planned
from patchyard.methods.networks.building import quiet
from patchyard.tasks.features.encoding import keep_features
from patchyard.tasks.features.networks import architecture_of
from patchyard.tasks.features.plan import plan_encoding

MODELS = ("facebook/dinov2-small", "microsoft/resnet-50")
COUNT, BATCHES, REPEATS = 16, (4, 16), 2


def _study(folder, model, layers):
    """A call that times every unit from the images' file to kept features, and the main layers."""

    def plan(planner):
        names = list(planner.study.representations)
        encodings = [plan_encoding(planner, "images", name) for name in names]
        kept = [keep_features(planner, each, np.arange(COUNT)) for each in encodings]
        return kept, architecture_of(planner, names[0])

    network = {"type": "network", "model": model, "sweep": {"layer": layers}}
    tables = {
        "datasets": {"images": {"images": f"{folder}/images.npy"}},
        "features": {"n": network},
    }
    kept, architecture = planned(tables, f"{folder}/cache", plan)

    def seconds():
        ran = finish([each.stage for each in kept])
        for stage in ran:
            if stage.step != "share weights":
                stage.entry.location.delete()
        return sum(map(sum, ran.values()))

    return seconds, [layer.name for layer in architecture.layers.values() if layer.main]


def _rows(folder, model):
    one, main = _study(folder, model, ["last"])
    chosen = np.linspace(0, main.index("last"), 6).round().astype(int)
    six, _ = _study(folder, model, [main[index] for index in chosen])
    network, inputs = transformers.AutoModel.from_pretrained(model), torch.randn(COUNT, 3, 224, 224)

    @torch.inference_mode()
    def bare(batch):
        return timed(lambda: [network(part) for part in inputs.split(batch)])[0]

    first = one()  # which also copies and loads the weights
    times = [(min(map(bare, BATCHES)), one(), six()) for _ in range(REPEATS)]
    alone, single, several = np.min(times, axis=0)
    name = model.partition("/")[2]
    detail = (
        f"{COUNT / single:.1f} against {COUNT / alone:.1f} images/s, after {first - single:.1f} s "
        "to copy and load the weights"
    )
    yield Row(f"Encoding by {name}", "a bare forward pass", alone / single, 0.95, detail)
    detail = f"{several:.2f} against {single:.2f} s"
    yield Row(f"Six layers of {name}", "one", several / single, 1.3, detail, at_most=True)


def rows():
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, quiet():
        images = np.random.default_rng(0).integers(0, 256, (COUNT, 128, 128, 3), np.uint8)
        np.save(f"{folder}/images.npy", images)
        for model in MODELS:
            yield from _rows(folder, model)
