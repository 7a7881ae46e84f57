"""What local workers import, once for all of them, before they are forked."""

import gc
import importlib

gc.disable()  # importing makes a million objects and frees none
for name in ("distributed", "patchyard.tasks.plan", "patchyard.tasks.planning.worker"):
    importlib.import_module(name)
gc.freeze()
gc.enable()
