"""The Zarr and Parquet archive. Only this package knows its layout, which docs/store.md describes."""

from odscreen.tasks.store.store import Settings, Store

__all__ = ["Settings", "Store"]
