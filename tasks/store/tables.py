"""The store's Parquet tables."""

import io
from collections.abc import Iterable
from typing import Any

import polars as pl

Schema = dict[str, Any]

LISTING: Schema = {"path": pl.String, "size": pl.Int64, "stamp": pl.Int64}
FACTS: Schema = LISTING | {"outcome": pl.String, "hash": pl.String, "reason": pl.String, "reader": pl.Int32}
"""What reading a file showed. `outcome` is photograph, broken, unreadable (to be tried again) or other."""
PLACE: Schema = {"batch": pl.String, "row": pl.Int32}
CATALOG: Schema = FACTS | {"excluded": pl.Boolean} | PLACE
FRAMES: Schema = {
    "hash": pl.String,
    "width": pl.Int32,
    "height": pl.Int32,
    "left": pl.Float64,
    "top": pl.Float64,
    "scale": pl.Float64,
    "single": pl.Boolean,
    "eye": pl.String,
}
_PLACES = ("disc_x", "disc_y", "disc_radius", "confidence", "fovea_x", "fovea_y")
RESULT: Schema = {
    "path": pl.String,
    "status": pl.String,
    "reason": pl.String,
    **dict.fromkeys(_PLACES, pl.Float64),
    "eye": pl.String,
    "width": pl.Int32,
    "height": pl.Int32,
    "method": pl.String,
    "model": pl.String,
}
ANSWERS: Schema = {"hash": pl.String} | {name: kind for name, kind in RESULT.items() if name != "path"}
CORRECTIONS: Schema = {
    "hash": pl.String,
    "path": pl.String,
    "withdraw": pl.Boolean,
    **{name: pl.Float64 for name in _PLACES if name != "confidence"},
}


def to_bytes(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()


def stacked(tables: Iterable[pl.DataFrame], schema: Schema) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=schema), *(table.select(*schema) for table in tables)], rechunk=True)


def parse(content: bytes | None, columns: list[str] | None = None) -> pl.DataFrame | None:
    """None for a table that is missing or damaged."""
    try:
        return pl.read_parquet(content, columns=columns) if content else None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return None
