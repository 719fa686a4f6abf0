"""How many threads to use, decided afresh on each call."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from shiftmatch import _core

_First = TypeVar("_First")
_Second = TypeVar("_Second")


@cache
def _cores() -> int:
    return int(joblib.cpu_count(only_physical_cores=False))


def thread_count() -> int:
    """Return OpenMP's current limit, capped at the usable cores unless the user set it."""
    limit = _core.max_threads()
    return limit if os.environ.get("OMP_NUM_THREADS") else min(limit, _cores())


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
