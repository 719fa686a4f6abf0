"""Progress bars on standard error, which any step of a fit may add to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_bars: ContextVar[Any] = ContextVar("shiftmatch_bars", default=None)


@contextmanager
def showing_progress(title: str, shown: bool) -> Iterator[None]:
    """Show the stages that start within. Bars that are open already stay in use."""
    if not shown or _bars.get() is not None:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    name = TextColumn("{task.description}", markup=False)  # it may be a file's
    columns = name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        token, whole = _bars.set(bars), bars.add_task(title, total=None)
        try:
            yield
        finally:
            _bars.reset(token)
        bars.update(whole, completed=1, total=1)


def stage(title: str) -> Callable[[int, int], None]:
    """Add a bar, if bars are shown. Returns a function that is told the steps done, and of all."""
    if (bars := _bars.get()) is None:
        return lambda done, total: None
    task = bars.add_task(f"  {title}", total=None)
    return lambda done, total: bars.update(task, completed=done, total=total)
