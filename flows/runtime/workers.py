"""Starts the Dask cluster on this machine.

Each worker preloads this module, and Dask then calls its `dask_setup` and `dask_teardown` by those names.
"""

import gc
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module

from odcore.errors import OdscreenError

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
LESS_MONITORING = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
}
"""Dask's own monitoring costs a few hundredths of a core in each process, even an idle one."""

# A process reads these as it starts. glibc reuses freed memory well only in its first arena.
_ENVIRONMENT_AT_START = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}
_DASK_SETTINGS = LESS_MONITORING | {
    "distributed.scheduler.allowed-failures": 0,  # `Cluster.run` tries a dead worker's task again itself.
    # A nanny restarts its worker. Dask would close it for good if that worker is absent 15 s after a death.
    "distributed.deploy.lost-worker-timeout": "365d",
    "distributed.worker.multiprocessing-method": "loky",  # It neither forks nor runs the caller's script again.
    "distributed.nanny.pre-spawn-environ": _ENVIRONMENT_AT_START,
}
_started_early: list["LocalWorkers"] = []
"""The cluster that `one_worker_early` started, until a flow takes it over."""


class LocalWorkers(ExitStack):
    """A scheduler on loopback with at least one worker. Closing it, or this process's death, ends the workers."""

    def __init__(self) -> None:
        import dask
        import distributed
        import loky  # noqa: F401  Importing it registers its start method.

        super().__init__()
        for name in {*_ENVIRONMENT_AT_START, "PYTHONHASHSEED"} - os.environ.keys():  # Dask leaves them set.
            self.callback(os.environ.pop, name, None)
        self.enter_context(dask.config.set(_DASK_SETTINGS))
        level = logging.INFO if os.environ.get("ODSCREEN_VERBOSE") else logging.CRITICAL + 1
        logger = logging.getLogger("distributed")  # `silence_logs` does not stop its lines reaching Prefect's handler.
        self.callback(logger.setLevel, logger.level)
        logger.setLevel(level)
        self.cluster = distributed.LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            security=True,  # Throwaway keys, so that other users of this machine cannot run code in it.
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=level,
            env=ONE_THREAD,
            preload=[__name__],
        )
        self.callback(self.cluster.close)
        self.cluster.scale(1)

    def grow_to(self, count: int) -> None:
        """Start workers until there are at least `count`, and wait for them."""
        self.cluster.scale(max(count, len(self.cluster.worker_spec)))
        with suppress(Exception):  # A worker that failed before this call raises nothing, so their states are read.
            self.cluster.sync(lambda: self.cluster)  # Awaiting a cluster waits until its workers have started.
        if any(nanny.status.name != "running" for nanny in self.cluster.workers.values()):
            raise OdscreenError("A worker process cannot start. Run with --verbose to see why.")


def local_workers() -> LocalWorkers:
    """Return the workers that `one_worker_early` started, or else new ones."""
    return _started_early.pop() if _started_early else LocalWorkers()


@contextmanager
def one_worker_early() -> Iterator[None]:
    """Let the first worker load its libraries while the flow and Prefect's server load theirs."""
    with LocalWorkers() as workers:
        _started_early[:] = [workers]
        try:
            yield
        finally:
            _started_early.clear()


def load_libraries(*names: str) -> None:
    """Import modules with the garbage collector off, since loading builds much and frees little."""
    gc.disable()
    for name in names:
        import_module(name)
    gc.freeze()
    gc.enable()


def dask_setup(worker: object) -> None:
    """Prepare a worker's process. Ctrl-C reaches it too, but it is the flow that stops it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    load_libraries("odscreen.flows.screening", "zarr", "onnxruntime")


def dask_teardown(worker: object) -> None:
    """End a worker's process at once, without waiting for a task that nobody wants any more."""
    os._exit(0)
