"""Markdown tables, printed a row at a time so that a long run shows its progress."""

import platform
from contextlib import suppress
from pathlib import Path

from shiftmatch.kernels.gaussian import instruction_set


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(value):
    if value >= 100:
        return f"{value:,.0f} s"
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def machine():
    """Name the processor, and the vector instructions in use."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line.split(": ")[1] for line in lines if line.startswith("model name"))
    return f"{processor}, {instruction_set()}"
