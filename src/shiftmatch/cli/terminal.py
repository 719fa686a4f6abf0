"""Results go to standard output; notes, warnings, progress and errors to standard error."""

import functools
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from shiftmatch.base.progress import showing_progress
from shiftmatch.base.signals import unwinding_on_sigterm
from shiftmatch.tables.options import Notes

EXIT_BAD_INPUT = 1
EXIT_SHIFT_FOUND = 3
EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141  # as a shell reports SIGPIPE

_NO_THREAD = "No thread could be started. Raise the limit on memory or on processes (ulimit)."
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command report warnings, and a user's mistakes, in a line and without a traceback."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with unwinding_on_sigterm(), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: tell("Warning", [str(message)])
                command(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # as under `| head`; Python would complain again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(EXIT_PIPE_CLOSED) from None
        except KeyboardInterrupt:
            raise typer.Exit(EXIT_INTERRUPTED) from None
        except (ValueError, OSError, MemoryError, ImportError) as error:
            tell("Error", [_describe(error)])
            raise typer.Exit(EXIT_BAD_INPUT) from None
        except RuntimeError as error:
            if "can't start new thread" not in str(error):
                raise
            tell("Error", [_NO_THREAD])
            raise typer.Exit(EXIT_BAD_INPUT) from None

    return run


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return f"Out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def _printable(text: str, stream: Any) -> str:
    """A file's text must not steer the terminal, nor fail in its encoding."""
    text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def tell(kind: str, sentences: Iterable[str]) -> None:
    for sentence in sentences:
        print(_printable(f"{kind}: {sentence}", sys.stderr), file=sys.stderr)


@contextmanager
def noting() -> Iterator[Notes]:
    """Collect notes and print them at the end, also before an error, which they may explain."""
    notes = Notes()
    try:
        yield notes
    except ValueError:
        tell("Note", notes.sentences())
        raise
    tell("Note", notes.sentences())


def say(text: str = "") -> None:
    print(_printable(text, sys.stdout))


def say_json(facts: dict[str, Any]) -> None:
    print(json.dumps(facts, indent=2, allow_nan=False, default=lambda value: value.tolist()))


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> None:
    """Print a table. ``align`` has "l" or "r" for each column."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title, side in zip(header, align, strict=True):
        table.add_column(title, justify="left" if side == "l" else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_printable(cell, sys.stdout)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def fitting(estimator: Any, is_large: bool = False) -> Iterator[None]:
    """Show the estimator's own progress bars if it has some, and else a spinner."""
    if is_large or not sys.stderr.isatty() or estimator.get_params().get("verbose") is not False:
        with working("Fitting", is_large):
            yield
        return
    estimator.set_params(verbose=True)
    yield
    estimator.set_params(verbose=False)


@contextmanager
def working(activity: str, is_large: bool = False) -> Iterator[None]:
    """Show a spinner where someone is watching. Large work gets bars, also in a log."""
    if is_large:
        with showing_progress(activity, True):
            yield
        return
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), activity, TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        progress.add_task(activity)
        yield
