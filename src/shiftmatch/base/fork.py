"""GNU OpenMP's threads do not survive a fork, and a child that asks for them waits for ever.

The core, scikit-learn and the boosting libraries may each have a copy of that runtime. Its threads
are ended before a fork, and both processes start new ones when they next need them.
"""

import os

_PAUSE_SOFT = 1  # OpenMP's omp_pause_soft, which keeps every setting


def _end_openmp_threads() -> None:
    from threadpoolctl import ThreadpoolController  # the command's help does without it

    for runtime in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if hasattr(runtime.dynlib, "omp_pause_resource_all"):  # from GCC 9 on
            runtime.dynlib.omp_pause_resource_all(_PAUSE_SOFT)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_openmp_threads)
