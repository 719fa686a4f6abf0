"""How many threads to use, decided afresh on each call."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import joblib
from threadpoolctl import OpenBLASController, ThreadpoolController

from shiftmatch import _core
from shiftmatch.base.task_context import call_as_task, is_in_task

_First = TypeVar("_First")
_Second = TypeVar("_Second")
_NARROW = 128


@cache
def _cores() -> int:
    return int(joblib.cpu_count(only_physical_cores=False))


def thread_count() -> int:
    """Return OpenMP's current limit, capped at the usable cores unless the user set it."""
    if is_in_task():
        return 1
    limit = _core.max_threads()
    return limit if os.environ.get("OMP_NUM_THREADS") else min(limit, _cores())


def side_by_side(
    first: Callable[[], _First], second: Callable[[], _Second]
) -> tuple[_First, _Second]:
    """Return both results. ``second`` may run as a task, on a thread of its own."""
    if thread_count() == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(call_as_task, second, ())
        return first(), pending.result()


@cache
def _pools() -> list[Any]:
    """A BLAS that OpenMP threads is left alone: it shares the core's threads, and their limit."""
    return list(ThreadpoolController().select(threading_layer="pthreads").lib_controllers)


def _swap_limits(limits: list[int]) -> list[int]:
    """Set each pool's limit, and return the earlier ones.

    threadpoolctl heeds only the thread that last set a limit, until that one is made to let go.
    """
    before = [pool.num_threads for pool in _pools()]
    OpenBLASController.clear_controlling_thread(force=True)
    for pool, limit in zip(_pools(), limits, strict=True):
        pool.set_num_threads(limit)
    OpenBLASController.clear_controlling_thread()
    return before


class _BlasHold:
    """BLAS has one limit for the whole process: the first caller sets it, and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.holders = Lock(), 0
        self.limits: list[int] = []

    def renew_lock(self) -> None:
        self.lock = Lock()


_blas = _BlasHold()
if hasattr(os, "register_at_fork"):  # another thread may have held the lock
    os.register_at_fork(after_in_child=_blas.renew_lock)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, or its pool and ours spin against each other."""
    with _blas.lock:
        if not _blas.holders:
            _blas.limits = _swap_limits([1] * len(_pools()))
        _blas.holders += 1
    try:
        yield
    finally:
        with _blas.lock:
            _blas.holders -= 1
            if not _blas.holders:
                _swap_limits(_blas.limits)


def blas_for_width(width: int) -> AbstractContextManager[None]:
    """On rows of few columns, waking BLAS's other threads costs more than they save."""
    return single_threaded_blas() if width <= _NARROW else nullcontext()
