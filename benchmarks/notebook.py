"""`extract_features` in a new process, as a notebook first calls it."""

import subprocess
import sys

from benchmarks.rows import Row

_CODE = """
import time
start = time.process_time()
import numpy as np
from patchyard.tasks import extract_features
imported = time.process_time()
images = np.random.default_rng(0).integers(0, 256, (100, 64, 64), np.uint8)
extract_features(list(images), type="gabor", progress=False)
print(imported - start, time.process_time() - imported)
"""


def rows():
    runs = [subprocess.check_output([sys.executable, "-c", _CODE]).split() for _ in range(3)]
    importing, calling = min(([float(each) for each in run] for run in runs), key=sum)
    detail = f"{calling:.2f} s of processor time, after {importing:.2f} s to import"
    yield Row("Gabor features of 100 arrays of 64×64", "3 s", calling / 3, 1, detail, at_most=True)
