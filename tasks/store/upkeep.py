"""Compaction and pruning. Both write new batches, switch the catalog, and only then delete."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from odcore.errors import OdscreenError
from odscreen.tasks.store.batch import ARRAYS, MOST_ROWS, DamagedBatch
from odscreen.tasks.store.inventory import Inventory
from odscreen.tasks.store.store import Store

_SMALL_ROWS = MOST_ROWS // 2
_SMALL_BATCHES_ALLOWED = 8


@dataclass(frozen=True)
class Pruned:
    photographs: int
    result_sets: int
    models: int
    bytes: int


def compact(store: Store, inventory: Inventory, older_than: str) -> bool:
    """Merge the small batches that earlier runs left, once there are many. Says whether it did."""
    held = inventory.contents.filter((pl.col("batch") < older_than) & (pl.len().over("batch") < _SMALL_ROWS))
    if held["batch"].n_unique() <= _SMALL_BATCHES_ALLOWED:
        return False
    _rewrite(store, inventory, held)
    return True


def prune(store: Store) -> Pruned:
    """Remove the pixels of photographs that are gone, and results and models that are superseded."""
    store.settings()
    with store.lock().held() as lock:
        settings, catalog, before = store.settings(), store.catalog(), store.inventory()
        published = store.published(["hash", "model"])
        if published is None or len(catalog) < len(published):
            raise OdscreenError(
                f"It is not yet known what {store.url} still needs. Run `odscreen screen` to the end first."
            )
        wanted = pl.concat([catalog["hash"], store.journal()["hash"], published["hash"]]).drop_nulls()
        live = before.contents.filter(pl.col("hash").is_in(wanted.implode()))
        _rewrite(
            store,
            before,
            live.filter(
                pl.len().over("batch") < pl.col("batch").replace_strict(before.row_counts, return_dtype=pl.UInt32)
            ),
        )

        after = store.inventory()
        kept = after.contents.filter(pl.col("hash").is_in(wanted.implode()))
        lock.confirm()
        store.save_catalog(catalog, kept)
        keep = set(kept["batch"])
        for name in after.sizes.keys() - keep:
            store.remove_batch(name)

        superseded = [
            f"batches/{batch}/{name}"
            for batch in keep
            for name in sorted(after.sizes[batch])  # A record sorts before its table, and so goes first.
            if name.startswith("localize.") and not name.startswith(settings.stage)
        ]
        old_models = set((store.folder / "models").names()) - {settings.model, *published["model"].unique()}
        model_bytes = sum(file.size for name in old_models for file in (store.folder / f"models/{name}").files())
        for name in (*superseded, *(f"models/{name}" for name in old_models)):
            store.folder.remove(name)
        stages = {stage for done in before.records.values() for stage in done} - {*ARRAYS, settings.stage}
        freed = _bytes(before) - _bytes(store.inventory()) + model_bytes
        return Pruned(len(before.contents) - len(live), len(stages), len(old_models), freed)


def _bytes(inventory: Inventory) -> int:
    return sum(sum(files.values()) for files in inventory.sizes.values())


def _rewrite(store: Store, inventory: Inventory, rows: pl.DataFrame) -> None:
    """Copy `rows` into new batches, which then supersede the old ones by being newer."""
    current = store.settings().stage
    for group in _groups(rows):
        stages = [s for s in (current, *reversed(ARRAYS)) if all(s in inventory.records[name] for name in group)]
        merged = store.batch()
        sources = [(store.batch(name), kept) for name, kept in group.items()]
        try:
            for stage in stages:  # Ingest comes last: its record is what makes the batch exist.
                array = [row for b, kept in sources for row in b.each(stage, kept)] if stage in ARRAYS else None
                table = (
                    pl.concat([b.table(stage)[kept] for b, kept in sources]) if stage in (current, "ingest") else None
                )
                merged.write(stage, array, table)
        except DamagedBatch as damage:
            store.batch(damage.name).condemn()
            store.remove_batch(merged.name)


def _groups(rows: pl.DataFrame) -> Iterator[dict[str, list[int]]]:
    group: dict[str, list[int]] = {}
    for name, kept in rows.sort("batch", "row").group_by("batch", maintain_order=True).agg("row").iter_rows():
        if group and sum(map(len, group.values())) + len(kept) > MOST_ROWS:
            yield group
            group = {}
        group[name] = kept
    if group:
        yield group
