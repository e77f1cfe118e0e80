"""odscreen's algorithms: arrays in, arrays out. `locate` finds the optic disc in one photograph."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from odcore.errors import OdscreenError, PhotographError

if TYPE_CHECKING:
    from odcore.model import Model, load_model
    from odcore.pipeline import locate
    from odcore.result import Result

# ONNX Runtime reports to its maker unless this is set before it loads. Its own switch comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = ["Model", "OdscreenError", "PhotographError", "Result", "load_model", "locate"]
_HOMES = {"Model": "model", "load_model": "model", "locate": "pipeline", "Result": "result"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `odscreen --help` does not wait for OpenCV."""
    if name not in _HOMES:
        raise AttributeError(f"module 'odcore' has no attribute {name!r}")
    return getattr(import_module(f"odcore.{_HOMES[name]}"), name)
