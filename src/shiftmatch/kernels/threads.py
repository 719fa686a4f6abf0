"""How many threads to use, decided afresh on each call."""

import os
from contextlib import AbstractContextManager
from functools import cache

import joblib
from threadpoolctl import ThreadpoolController

from shiftmatch import _core


@cache
def _cores() -> int:
    return int(joblib.cpu_count(only_physical_cores=False))


def thread_count() -> int:
    """Return OpenMP's current limit, capped at the usable cores unless the user set it."""
    limit = _core.max_threads()
    return limit if os.environ.get("OMP_NUM_THREADS") else min(limit, _cores())


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, or its pool and ours spin against each other."""
    return _pools().limit(limits=1, user_api="blas")
