"""A simulation: the flow's own queue and batch sizes, real Prefect and Dask, and 200 slots whose tasks only sleep."""

import time

import numpy as np
import polars as pl

from odscreen.flows.base import odscreen_flow
from odscreen.flows.cluster import Cluster
from odscreen.tasks.catalog import batches_of
from odscreen.tasks.stages import stage
from tests.benchmarks.measure import show
from tests.support.processes import dask_cluster

SLOTS = 200
PHOTOGRAPHS = 400_000
STAGE_SECONDS = {"ingest": 0.015, "segment": 0.004, "extract": 0.002, "localize": 0.011}
"""A photograph's cost in each, storing included, as the `stages` benchmark gives it."""


@stage
def sleep(seconds):
    start = time.time()
    time.sleep(seconds)
    return start, start + seconds


@stage
def batch(number, work):
    return [sleep(seconds * len(work)) for seconds in STAGE_SECONDS.values()]


@odscreen_flow
def simulate(scheduler: str):
    files = pl.select(path=pl.format("clinic/day/{}.jpg", pl.int_range(PHOTOGRAPHS)), size=1, stamp=1)
    with Cluster(None, scheduler) as cluster:
        calls = ({"work": work} for work in batches_of(files, SLOTS))
        return np.array([span for _, spans in cluster.run(batch, calls) for span in spans])


def main(folder):
    with dask_cluster(SLOTS // 2) as cluster:
        spans = simulate(cluster.scheduler_address)
    first, last = spans.min(), spans.max()
    middle = first + 0.25 * (last - first), first + 0.75 * (last - first)
    for name, (start, end) in (("over the whole run", (first, last)), ("over its middle half", middle)):
        busy = np.diff(spans.clip(start, end)).sum() / SLOTS / (end - start)
        show(f"simulation: share of {SLOTS} slots at work, {name}", busy, target="at least 0.9")
