"""What local workers import, once for all of them, before they are forked."""

import gc
import importlib

from patchyard.studies.analysis import modules

# Planning leaves out scipy.optimize, so that a finished study does not wait for it.
_MODULES = "distributed scipy.optimize patchyard.tasks.plan patchyard.tasks.planning.worker"

gc.disable()  # importing makes a million objects and frees none
for name in _MODULES.split():
    importlib.import_module(name)
modules("output")
gc.freeze()
gc.enable()
