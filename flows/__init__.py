"""The Prefect flows: `screen`, `train`, `evaluate` and `export`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import odscreen.tasks  # noqa: F401  Turns telemetry off before Prefect is imported.

if TYPE_CHECKING:
    from odscreen.flows.evaluation import evaluate
    from odscreen.flows.exporting import export
    from odscreen.flows.screening import screen
    from odscreen.flows.training import train

__all__ = ["evaluate", "export", "screen", "train"]
_HOMES = {"evaluate": "evaluation", "export": "exporting", "screen": "screening", "train": "training"}


def __getattr__(name: str) -> Any:
    """Import on first use: Prefect takes seconds to load, and `locate` and `--help` do without it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'odscreen.flows' has no attribute {name!r}")
    return getattr(import_module(f"odscreen.flows.{_HOMES[name]}"), name)
