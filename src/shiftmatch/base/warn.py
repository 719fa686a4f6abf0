"""Warning the caller, and silencing the warnings of an inner step."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_OWN_FRAMES = ("shiftmatch.", "contextlib")  # which calls the methods that it decorates
_categories: ContextVar[tuple[type, ...]] = ContextVar("shiftmatch_silenced", default=())


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning, on the line that called shiftmatch."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_OWN_FRAMES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class _MatchesSilenced(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return issubclass(category, _categories.get())


class _Silenced(Warning, metaclass=_MatchesSilenced):
    """As a filter's category, it matches whatever the thread that warns has silenced."""


@contextmanager
def silenced(category: type[Warning] = Warning) -> Iterator[None]:
    """Ignore this thread's warnings of a category.

    ``warnings.catch_warnings`` would swap the filters of the whole process. That hides the warnings
    of other threads, and two calls that overlap can leave every warning off for good.
    """
    filters: Any = warnings.filters
    entry = ("ignore", None, _Silenced, None, 0)
    token = _categories.set((*_categories.get(), category))
    filters.insert(0, entry)
    try:
        yield
    finally:
        _categories.reset(token)
        with suppress(ValueError):  # the program has reset its filters meanwhile
            filters.remove(entry)
