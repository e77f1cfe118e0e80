"""Brings a store's batches up to date with a catalog, doing only the work that is missing."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import polars as pl

from odcore.errors import OdscreenError
from odscreen.flows import dashboard
from odscreen.flows.cluster import Cluster
from odscreen.tasks.catalog import batches_of, learn, to_read
from odscreen.tasks.stages import Job, process_batch
from odscreen.tasks.store import Store
from odscreen.tasks.store.inventory import Inventory

_ROUNDS = 4
"""A round after the first redoes what turned out to be damaged."""

Observer = Callable[[int, dict[str, int]], None]
"""Told how many photographs are outstanding, and the statuses of those just done."""


def refresh(
    job: Job, catalog: pl.DataFrame, cluster: Cluster, title: str, observe: Observer = lambda *_: None
) -> tuple[pl.DataFrame, Inventory]:
    """The catalog with every file's outcome, and the inventory in which every stage of `job` is done."""
    store = Store(job.store)
    for round_number in range(_ROUNDS):
        catalog, inventory = learn(catalog, store.journal()), store.inventory(job.stages[-1] if job.method else None)
        files = to_read(catalog, inventory.contents, retry=round_number == 0)
        unfinished = inventory.lacking(job.stages, catalog.filter(~pl.col("excluded"))["hash"])
        if files.is_empty() and not unfinished:
            return catalog, inventory
        for name in inventory.sizes.keys() - inventory.records.keys():  # Frees the disk that a failed run filled.
            store.remove_batch(name)

        job = replace(job, known=store.share_hashes(inventory.contents["hash"]) if len(files) else "")
        slots = cluster.prepare([job.store, job.source] if len(files) else [job.store])
        outstanding = len(files) + sum(inventory.row_counts[name] for name in unfinished)
        observe(outstanding, {})
        calls = ({"job": job, "work": work} for work in chain(unfinished, batches_of(files, slots)))
        with dashboard.progress(title, outstanding) as advance:
            for call, statuses in cluster.run(process_batch, calls, after_crash={"isolate": True}):
                count = inventory.row_counts[call["work"]] if isinstance(call["work"], str) else len(call["work"])
                outstanding -= count
                advance(count)
                observe(outstanding, statuses)
    raise OdscreenError(f"What is written to {store.url} keeps coming back damaged. Check its disk.")
