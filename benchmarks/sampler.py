"""A Dask preload that samples how long a worker has a unit, into $PATCHYARD_SAMPLES."""

import gc
import json
import os
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path


def _activity():
    gc.disable()  # a collection inside this call can deadlock Python 3.11
    frames = sys._current_frames()
    gc.enable()
    for frame in frames.values():
        codes = [each.f_code for each, _ in traceback.walk_stack(frame)]
        if any(code.co_name == "perform" for code in codes):
            return "working"
    return "idle"


def _sample(file):
    seconds, waited, last = Counter(), 0, time.perf_counter()
    while True:
        time.sleep(0.02)
        activity, step = _activity(), time.perf_counter() - last
        last += step
        if activity == "idle":
            waited += step
            continue
        # Waiting counts only between the worker's first unit and its last.
        seconds["idle"] += waited if seconds else 0
        seconds[activity] += step
        waited = 0
        os.pwrite(file, json.dumps(seconds).ljust(200).encode(), 0)


def dask_setup(worker):
    sys.setswitchinterval(5e-4)  # or samples would land only where the GIL is given up
    file = os.open(
        Path(os.environ["PATCHYARD_SAMPLES"], f"{os.getpid()}.json"), os.O_WRONLY | os.O_CREAT
    )
    threading.Thread(target=_sample, args=[file], daemon=True).start()
