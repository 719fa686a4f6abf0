"""The Dask cluster of a command: one that it starts on this machine, or the user's."""

import logging
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from shiftmatch.base.warn import warn
from shiftmatch.kernels.threads import thread_count
from shiftmatch.tables.io.large import TableRuns, are_too_large

_LEAST_MEMORY = 1 << 30  # of the client, and of each worker
_PATIENCE = 30  # seconds, for the scheduler to answer and for a worker to join it


@contextmanager
def local_cluster(n_workers: int | None = None, memory_limit: Any = None) -> Iterator[Any]:
    """Yield a cluster on loopback, without a dashboard. What it spills is removed with it."""
    import dask.config
    from distributed import LocalCluster
    from distributed.system import MEMORY_LIMIT

    spare = max(MEMORY_LIMIT - _LEAST_MEMORY, _LEAST_MEMORY)
    n_workers = n_workers or min(thread_count(), spare // _LEAST_MEMORY)
    with (
        tempfile.TemporaryDirectory(prefix="shiftmatch-") as folder,
        dask.config.set({"temporary-directory": folder}),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=memory_limit or spare // n_workers,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
            preload=[__name__],
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def dask_setup(worker: Any) -> None:
    """Dask calls this in each worker. Ctrl-C reaches those too, but the command ends them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yield a client of the scheduler at this address, or else of a `local_cluster`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("This needs Dask: install shiftmatch with its 'dask' extra.") from error

    if address is None:
        with local_cluster() as cluster, Client(cluster) as client:
            yield client
        return
    with Client(address, timeout=_PATIENCE) as client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise ValueError(f"The scheduler at {address} has no workers.") from None
        yield client


@contextmanager
def cluster_for(
    files: list[str], address: str | None
) -> Iterator[tuple[Any, dict[str, TableRuns | None]]]:
    """Yield a client, and the files that its workers are to read; or neither, if none is needed."""
    tables = {name: TableRuns.of(name) for name in files}
    if address is not None:
        with connected(address) as client:
            from shiftmatch.kernels.cluster.client import on_cluster

            with on_cluster(client):
                yield client, tables
    elif not are_too_large([*tables.values()]):
        yield None, {}
    elif find_spec("distributed") is None:
        warn("These large files are read whole. With the 'dask' extra, they would not be.")
        yield None, {}
    else:
        with connected(None) as client:
            yield client, tables
