"""How many threads to use, decided afresh on each call."""

import os
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from shiftmatch import _core

_First = TypeVar("_First")
_Second = TypeVar("_Second")
# Set within a task that runs beside others. The event asks it to stop.
_task: ContextVar[Event | None] = ContextVar("shiftmatch_task", default=None)


@cache
def _cores() -> int:
    return int(joblib.cpu_count(only_physical_cores=False))


def thread_count() -> int:
    """Return OpenMP's current limit, capped at the usable cores unless the user set it."""
    if _task.get() is not None:
        return 1
    limit = _core.max_threads()
    return limit if os.environ.get("OMP_NUM_THREADS") else min(limit, _cores())


def call_as_task(
    function: Callable[..., Any], arguments: tuple[Any, ...], stop: Event | None = None
) -> Any:
    """Call a function with one thread for the core, as other tasks have the other cores."""
    token = _task.set(stop or Event())
    try:
        check_stop()
        return function(*arguments)
    finally:
        _task.reset(token)


def check_stop() -> None:
    """Only the main thread sees Ctrl-C, so a task's long calls ask here whether to go on."""
    if (stop := _task.get()) is not None and stop.is_set():
        raise CancelledError


def side_by_side(
    first: Callable[[], _First], second: Callable[[], _Second]
) -> tuple[_First, _Second]:
    """Return both results. ``second`` may get a thread of its own, so it must not call the core."""
    if thread_count() == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(second)
        return first(), pending.result()


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, or its pool and ours spin against each other."""
    return _pools().limit(limits=1, user_api="blas")
