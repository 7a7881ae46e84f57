"""Whole commands, as a user runs them, with their time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Usage:
    seconds: float
    peaks: dict[str, int]
    """The most resident memory of the driver, and of any one process that it started."""
    processor: float
    """The seconds that all of them computed for."""


def patchyard(*arguments, folder, status=0, **environment):
    """Run a command in a folder, and wait for it."""
    command = [sys.executable, "-m", "patchyard.cli", *map(str, arguments)]
    peaks, busy = {"driver": 0, "other": 0}, {}
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = psutil.Popen(
            command, cwd=folder, env=os.environ | environment, stdout=log, stderr=log
        )
        while True:
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                ended = process.wait(0.25)
                break
            with suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    kind = "driver" if each is process else "other"
                    peaks[kind] = max(peaks[kind], each.memory_info().rss)
                    busy[each.pid] = sum(each.cpu_times()[:2])
        seconds = time.perf_counter() - start
        if ended != status:
            log.seek(0)
            raise RuntimeError(f"{' '.join(command)} ended with {ended}:\n{log.read()}")
    return Usage(seconds, peaks, sum(busy.values()))
