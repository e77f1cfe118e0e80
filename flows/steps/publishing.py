"""Puts a run's rows together, and makes them the store's results."""

from dataclasses import dataclass, replace

import cv2
import polars as pl

from odcore.pipeline import NOT_RUN, Pipeline, columns_of
from odcore.workers.versions import RELEASE
from odscreen.flows.runtime.cluster import Cluster
from odscreen.flows.steps.facts import add_facts
from odscreen.flows.steps.fingerprint import fingerprint
from odscreen.flows.steps.refresh import Observer, Refreshed, refresh
from odscreen.tasks.facts.sheet import Sheet
from odscreen.tasks.files.storage import ListingLog
from odscreen.tasks.source.catalog import HAS_ROW, unverified
from odscreen.tasks.source.history import CHANGES, changes_between, now, with_first_seen
from odscreen.tasks.source.listing import without_moved
from odscreen.tasks.stages import Job
from odscreen.tasks.store import StoreWriter
from odscreen.tasks.store.results import ResultsMetadata, ResultsTable
from odscreen.tasks.store.tables import compressed, count
from odscreen.tasks.upkeep.forgetting import without_forgotten


@dataclass(frozen=True)
class Publication:
    """The results of a run, and how they came about."""

    results: ResultsTable
    before: pl.LazyFrame | None
    """The results of the run before."""
    changes: pl.DataFrame
    catalog: pl.LazyFrame
    processed: pl.LazyFrame
    """The `path` of each file that the run worked on."""


def update_results(
    store: StoreWriter,
    job: Job,
    catalog: pl.LazyFrame,
    old: pl.LazyFrame,
    log: ListingLog,
    sheet: Sheet | None,
    cluster: Cluster,
    observe: Observer,
) -> Publication:
    """Do the outstanding work on the files of `catalog`, and publish the results. `old` is the last run's catalog."""
    pipeline = job.pipeline()
    assert pipeline
    corrections = (store.folder / "corrections").names()
    catalog, forgotten = without_forgotten(store, catalog)
    log.skipped["forgotten files"] += forgotten
    if job.verify:
        catalog = unverified(catalog)
    elif fingerprint(store, pipeline, catalog, corrections) == store.fingerprint():
        earlier = store.results_table_if_any()  # Damaged results are made again below, and so are matches.
        results = earlier and add_facts(store, sheet, cluster, earlier, catalog)
        if earlier and results and (results is earlier or not results.matches):
            store.save_changes(changes := pl.DataFrame(schema=CHANGES))
            if results is not earlier:
                store.lock.confirm()
                store.publish(results)
                store.save_fingerprint(fingerprint(store, pipeline, catalog, corrections) or "")
            return Publication(results, earlier.table, changes, catalog, catalog.select("path").clear())

    done = refresh(job, catalog, cluster, "Screening", observe)
    done = replace(done, catalog=without_moved(done.catalog, old, log))
    publication = _publish(store, pipeline, done, old, sheet, cluster)
    settled = done.inventory.failed().is_empty() and fingerprint(store, pipeline, done.catalog, corrections)
    store.save_fingerprint(settled or "")
    return publication


def _publish(
    store: StoreWriter, pipeline: Pipeline, done: Refreshed, old: pl.LazyFrame, sheet: Sheet | None, cluster: Cluster
) -> Publication:
    """Switch the catalog and the results, and only then delete what they no longer need."""
    inventory, today = done.inventory, now()
    columns = [(column.name, column.kind.__name__, column.meaning) for column in columns_of(pipeline.stages.values())]
    dated = compressed(with_first_seen(done.catalog, old, today).sort("path"))
    files = compressed(
        dated.join(inventory.table.drop("version", "reader"), on="hash", how="left", maintain_order="left")
    )
    has_file_eyes = count(files, HAS_ROW & pl.col("eye").is_not_null()) > 0
    metadata = ResultsMetadata(columns, list(inventory.outputs), [], RELEASE, has_file_eyes)
    results = add_facts(store, sheet, cluster, ResultsTable(_rows(files, metadata, pipeline), metadata), dated)
    if store.settings().match:
        from odscreen.flows.steps.matching import with_matching  # SciPy is slow to import.

        results = with_matching(store, results, inventory.table, cluster)
    before = earlier.table if (earlier := store.results_table_if_any()) else None
    opencv = earlier.metadata.opencv if earlier else []  # Rows that earlier runs computed may still be among these.
    if count(done.processed) or not earlier:
        opencv = sorted({*opencv, cv2.__version__})
    results = replace(results, metadata=replace(results.metadata, opencv=opencv))
    changes = changes_between(before, results.table)
    store.lock.confirm()
    store.record_departures(files)
    store.save_changes(changes)
    store.save_placed_catalog(files)
    store.publish(results)
    store.clear_journal()
    for name in inventory.unused():
        store.remove_batch(name)
    if not results.matches:
        store.remove_matches()
    return Publication(results, before, changes, done.catalog, done.processed)


def _rows(files: pl.LazyFrame, metadata: ResultsMetadata, pipeline: Pipeline) -> pl.LazyFrame:
    """Turn catalog entries, joined with their stages' values, into rows of results."""
    pictured = pl.col("batch").is_not_null()
    values = {"path": pl.col("path"), "method": pl.lit(pipeline.method), "model": pl.lit(pipeline.identity)}
    for output in metadata.outputs:
        values |= {name: pl.col(f"{output.stage}.{name}") for name in output.schema}
        if output.note:
            not_run = pl.when(pictured & pl.col(f"{output.stage}.final").is_null()).then(pl.lit(NOT_RUN))
            values[output.note] = pl.coalesce(values[output.note], not_run)
    lost = pl.when(~pictured).then(pl.lit("cannot be read: it is away, and the store has lost its picture"))
    values["status"] = pl.when(pictured).then(values["status"]).otherwise(pl.lit("error"))
    values["reason"] = pl.coalesce("reason", values["reason"], lost)
    columns = [values[name].alias(name) for name, _, _ in metadata.columns]
    columns += [pl.when(pictured).then("hash"), pl.col("first_seen")]
    return files.filter(HAS_ROW).select(*columns, file_eye="eye", basis="correction")
