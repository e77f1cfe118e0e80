"""Imported by the process that local workers are forked from, so that they start, and restart, at once."""

import gc
from importlib import import_module

gc.disable()
for module in ("odscreen.flows.screening", "prefect.task_engine", "zarr", "onnxruntime"):
    import_module(module)
gc.freeze()
gc.enable()
