"""The caller's side of a pass on a cluster: sends the points, submits blocks, adds their sums."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
from scipy import sparse

from shiftmatch.base.task_context import call_as_task
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_count, check_number
from shiftmatch.kernels import engine
from shiftmatch.kernels.cluster import tiling
from shiftmatch.kernels.cluster.worker import Operands, sum_block
from shiftmatch.kernels.tasks import TASKS_PER_THREAD
from shiftmatch.partitions.graph import data_in_the_graph, itself

try:
    from distributed import Client, Future, wait
except ImportError as error:
    raise ImportError(
        "shiftmatch.distributed needs Dask: install shiftmatch with its 'dask' extra."
    ) from error

_KEPT_POINT_SETS = 4
_MOST_RESTARTS = 3


@dataclass
class Traffic:
    """What has gone to the cluster and back so far.

    Attributes
    ----------
    passes, blocks : int
        The passes that ran on the workers, and the tasks they were cut into.
    point_bytes, value_bytes, result_bytes : int
        The size of the points and of the values that were sent, and of the sums that came back.
    tasks : int
        The cells and committee members that were sent. Their bytes are not counted.
    """

    passes: int = 0
    blocks: int = 0
    point_bytes: int = 0
    value_bytes: int = 0
    result_bytes: int = 0
    tasks: int = 0


@contextmanager
def on_cluster(
    client: Client, *, block_rows: int = 16_384, timeout: float = 60
) -> Iterator[Traffic]:
    """Run this thread's large kernel passes, cells and committee members on a Dask cluster.

    Parameters
    ----------
    client : dask.distributed.Client
        Its scheduler and workers must have shiftmatch installed.
    block_rows : int, default 16384
        The rows on each side of a block. A pass stays on this machine if it has fewer pairs than
        four blocks, or fewer rows on one side than a quarter of a block. At least 128.
    timeout : float, default 60
        Seconds after which a pass gives up if the cluster has no worker.

    Yields
    ------
    Traffic
        Running counts of the passes and their bytes.
    """
    if not isinstance(client, Client) or client.asynchronous:
        raise TypeError(f"client must be a synchronous dask.distributed.Client; got {client!r}.")
    if client.status != "running":
        raise ValueError(f"client must be running, but it is {client.status}.")
    cluster = _Cluster(
        client,
        check_count(block_rows, "block_rows", low=128),
        check_number(timeout, "timeout", above=True),
    )
    token = engine.remote.set(cluster)
    try:
        yield cluster.traffic
    finally:
        engine.remote.reset(token)
        cluster.release_points()


class _Cluster:
    """An `engine.Remote` that keeps the last few point sets on the workers."""

    def __init__(self, client: Client, block_rows: int, timeout: float) -> None:
        self.traffic = Traffic()
        self._client, self._block_rows, self._timeout = client, block_rows, timeout
        self.process = os.getpid()
        self._point_sets: dict[bytes, list[Future]] = {}  # the least recently used first

    def takes(self, n_rows: int, n_others: int) -> bool:
        size = self._block_rows
        return n_rows * n_others >= 4 * size**2 and 4 * min(n_rows, n_others) >= size

    def map_tasks(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
    ) -> Iterator[Any]:
        """`kernels.tasks.map_tasks`. A task's arguments stay here until its result is back."""
        pending: deque[tuple[Future, tuple[Any, ...]]] = deque()

        def submit(task: tuple[Any, ...]) -> tuple[Future, tuple[Any, ...]]:
            self.traffic.tasks += 1
            with data_in_the_graph():
                key = _new_keys("task", 1)[0]
                return self._client.submit(partial(call_as_task, function, task), key=key), task

        def oldest_result() -> Any:
            for place, (future, task) in enumerate(list(pending)):
                if future.cancelled():
                    pending[place] = submit(task)
            (result,) = self._gather([pending[0][0]])
            pending.popleft()[0].release()
            return result

        ahead = TASKS_PER_THREAD * max(1, sum(self._client.nthreads().values()))
        try:
            for task in tasks:
                pending.append(submit(task))
                if len(pending) == ahead:
                    yield self._despite_restarts(oldest_result)
            while pending:
                yield self._despite_restarts(oldest_result)
        finally:
            _release([future for future, _ in pending])

    def kernel_sum(self, X: Rows, Y: Rows, values: Array, gamma: float | None) -> Array:
        return self._despite_restarts(lambda: self._sum_blocks(X, Y, values, gamma))

    def _despite_restarts(self, work: Callable[[], Any]) -> Any:
        """``client.restart()`` cancels every future, so the work must be sent again."""
        for _ in range(_MOST_RESTARTS):
            try:
                return work()
            except CancelledError:
                self.release_points()
                if self._client.status != "running":
                    raise
        return work()

    def _sum_blocks(self, X: Rows, Y: Rows, values: Array, gamma: float | None) -> Array:
        q, q_others = (tiling.order(M.shape[0], self._block_rows) for M in (X, Y))
        layers = tiling.symmetric_layers(q) if Y is X else tiling.cross_layers(q, q_others)
        dtype = engine.precision(X, Y, gamma)
        operands = Operands(
            np.asarray(values, dtype),
            gamma,
            tiling.cut(X.shape[0], q),
            tiling.cut(Y.shape[0], q_others),
        )
        x = self._points(X, operands.x_cuts)
        y = x if Y is X else self._points(Y, operands.y_cuts)
        (shared,) = self._send([operands], "values")
        self.traffic.value_bytes += operands.__sizeof__()

        blocks = [block for layer in layers for block in layer]
        pending = self._client.map(
            sum_block,
            blocks,
            [[x[i] for i in block.pieces] for block in blocks],
            [[y[i] for i in block.others or ()] for block in blocks],
            [shared] * len(blocks),
            key=_new_keys("block", len(blocks)),
        )
        total = np.zeros((X.shape[0], *values.shape[1:]))
        try:
            # Adding in the plan's order makes the result independent of who finished when.
            for layer in layers:
                for block, sums in zip(layer, self._gather(pending[: len(layer)]), strict=True):
                    _add_pieces(total, [operands.x_cuts[i] for i in block.pieces], sums)
                    self.traffic.result_bytes += sums.nbytes
                del pending[: len(layer)]
        finally:
            _release([*pending, shared])  # after an error or Ctrl-C, this frees the workers
        self.traffic.passes += 1
        self.traffic.blocks += len(blocks)
        return total

    def release_points(self) -> None:
        while self._point_sets:
            _release(self._point_sets.popitem()[1])

    def _points(self, X: Rows, cuts: list[slice]) -> list[Future]:
        """Return X's pieces on the workers, sending them unless the same numbers are there."""
        fingerprint, size = _fingerprint(X, cuts)
        pieces = self._point_sets.pop(fingerprint, None)
        if pieces is None or any(piece.cancelled() for piece in pieces):
            pieces = self._send([X[rows].copy() for rows in cuts], "points")
            self.traffic.point_bytes += size
        self._point_sets[fingerprint] = pieces
        if len(self._point_sets) > _KEPT_POINT_SETS:
            _release(self._point_sets.pop(next(iter(self._point_sets))))
        return pieces

    def _send(self, items: list[Any], kind: str) -> list[Future]:
        with data_in_the_graph():
            # Dask restores a task's result when its worker dies. Scattered data would be lost.
            return self._client.map(itself, items, key=_new_keys(kind, len(items)))

    def _gather(self, futures: list[Future]) -> list[Array]:
        """Wait as long as the work takes, but not for ever for workers that are gone."""
        had_workers = True
        while True:
            try:
                wait(futures, timeout=self._timeout / 2)
            except TimeoutError:
                has_workers = bool(self._client.nthreads())
                if not (has_workers or had_workers):
                    raise RuntimeError(
                        f"The cluster has no workers, and none came within {self._timeout:g} s."
                    ) from None
                had_workers = has_workers
            else:
                return self._client.gather(futures)


def _add_pieces(total: Array, cuts: list[slice], sums: Array) -> None:
    for rows in cuts:
        piece, sums = np.split(sums, [rows.stop - rows.start])
        total[rows] += piece


def _fingerprint(X: Rows, cuts: list[slice]) -> tuple[bytes, int]:
    """Return a digest of X's contents, and their size.

    Identity would not do: checks of the input copy arrays, and callers change them in place.
    """
    digest, size = hashlib.sha256(f"{sparse.issparse(X)} {X.shape} {X.dtype}".encode()), 0
    for rows in cuts:
        piece = X[rows]
        for array in (piece.indptr, piece.indices, piece.data) if sparse.issparse(X) else (piece,):
            digest.update(np.ascontiguousarray(array).data)
            size += array.nbytes
    return digest.digest(), size


def _new_keys(kind: str, count: int) -> list[Any]:
    name = f"shiftmatch-{kind}-{uuid4().hex}"
    return [(name, index) for index in range(count)]


def _release(futures: list[Future]) -> None:
    for future in futures:
        future.release()
