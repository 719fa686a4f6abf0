"""Independent calls into the core, side by side: on this machine's threads, or on a cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Event
from typing import Any

from shiftmatch.base.task_context import call_as_task
from shiftmatch.kernels.engine import active_cluster
from shiftmatch.kernels.threads import thread_count

# Tasks differ in length, so some must wait ready while the oldest is still running.
TASKS_PER_THREAD = 3


def map_tasks(
    function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
) -> Generator[Any, None, None]:
    """Yield ``function(*task)`` in order. Only a few tasks are drawn ahead, to bound the memory.

    Close the iterator to stop the tasks that are still running.
    """
    if (cluster := active_cluster()) is not None:
        yield from cluster.map_tasks(function, tasks)
    else:
        yield from map_on_threads(function, tasks)


def map_on_threads(
    function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
) -> Generator[Any, None, None]:
    """`map_tasks` on this machine alone."""
    threads, stop = thread_count(), Event()
    pending: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        try:
            for task in tasks:
                pending.append(pool.submit(call_as_task, function, task, stop))
                if len(pending) == TASKS_PER_THREAD * threads:
                    yield _result_of(pending.popleft())
            while pending:
                yield _result_of(pending.popleft())
        finally:
            stop.set()


def _result_of(future: Future[Any]) -> Any:
    """Wait in short spells, as Ctrl-C does not end a wait on every system."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()


def map_small_tasks(function: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> list[Any]:
    """`map_on_threads`, for calls that are each too small to keep all threads busy."""
    if len(tasks) < 2 or thread_count() == 1:
        return [function(*task) for task in tasks]
    return list(map_on_threads(function, tasks))
