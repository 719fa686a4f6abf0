"""Putting work into Dask's graph, and running it on whichever scheduler is in use."""

import sys
from contextlib import AbstractContextManager
from functools import partial
from itertools import count
from typing import Any

from shiftmatch.base import progress


def current_client() -> Any:
    """Return the `distributed.Client` that Dask would compute on, or None."""
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__self__", None)


def shared(value: Any) -> Any:
    """Return a task whose result is the value, so that many tasks need only one copy of it.

    Dask restores a result when its worker dies, whereas scattered data would be lost for good.
    """
    from dask import delayed

    return delayed(partial(itself, value))()  # Dask would search and copy anything but a partial


def sent(task: Any) -> Any:
    """Put a `shared` value on the cluster now, if there is one, and not with each later graph."""
    if (client := current_client()) is None:
        return task
    with data_in_the_graph():
        return client.persist(task)


def itself(value: Any) -> Any:
    return value


def data_in_the_graph() -> AbstractContextManager[Any]:
    """Dask would warn of it, but it is there on purpose: see `shared`."""
    import dask.config

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize})


def results_of(tasks: list[Any], title: str | None) -> list[Any]:
    """Compute the tasks, under a bar with this title. An error or Ctrl-C cancels the others."""
    report = progress.stage(title) if title else lambda done, total: None
    if (client := current_client()) is None:
        from dask import compute

        keys, done = {task.key for task in tasks}, count(1)

        def after(key: Any, *_: Any) -> None:
            if key in keys:
                report(next(done), len(keys))

        return list(compute(*tasks, callbacks=[(None, None, None, after, None)]))

    from distributed import as_completed

    with data_in_the_graph():
        futures = client.compute(tasks)
    try:
        found = {}
        for future, result in as_completed(futures, with_results=True):
            if isinstance(result, BaseException):  # a cancelled task gives its error
                raise result
            found[future.key] = result
            report(len(found), len(futures))
        return [found[future.key] for future in futures]
    finally:
        for future in futures:
            future.release()
