"""Whether this thread runs a task beside others, and whether that task is still wanted."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event
from typing import Any

# The event asks the task to stop.
_task: ContextVar[Event | None] = ContextVar("shiftmatch_task", default=None)


def is_in_task() -> bool:
    return _task.get() is not None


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
