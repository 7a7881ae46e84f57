"""Built-in studies from an empty cache: where the time of two workers goes."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.commands import patchyard
from benchmarks.rows import Row

STUDIES = (
    "demo",
    "yale",
    "shan-cottrell",
    "few-shot",
    "graf-wichmann-digits",
    "graf-wichmann-faces",
)


def _run(study):
    """The usage, the workers' seconds by activity, and the bytes written."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        usage = patchyard(
            *("run", study, "--workers", 2),
            folder=folder,
            PATCHYARD_SAMPLES=name,
            DASK_DISTRIBUTED__WORKER__PRELOAD=repr([str(Path(__file__).with_name("sampler.py"))]),
        )
        samples = (json.loads(file.read_text() or "{}") for file in folder.glob("*.json"))
        seconds = sum(map(Counter, samples), Counter())
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        return usage, seconds, size


def _serial(study, usage, seconds, size):
    """The share of a run on two workers in which an average worker had no unit."""
    serial = usage.seconds - seconds["working"] / 2
    detail = (
        f"{serial:.0f} s of {usage.seconds:.0f} s; largest process "
        f"{max(usage.peaks.values()) / 1e9:.2f} GB; {size / 1e9:.1f} GB written"
    )
    return Row(f"Serial time, `{study}`", "the whole command", serial / usage.seconds, None, detail)


def rows():
    for study in STUDIES:
        yield _serial(study, *_run(study))
