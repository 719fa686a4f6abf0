"""Tidying up when the process is told to end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Terminated(BaseException):
    pass


def _unwind(*_: object) -> None:
    raise _Terminated


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Let ``finally`` blocks remove their scratch files before SIGTERM ends the process.

    A program that handles the signal itself is left to do so.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _unwind)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM) from None  # a container's first process ignores it
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
