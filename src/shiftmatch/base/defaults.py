"""Sizes that were chosen by measurement. A test lowers them, to reach large paths with few rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Defaults:
    exact_rows: int = 12_000  # up to here, an SVM in cells would save no time
    cell_rows: int = 3500  # of its own, in each such cell
    sample_rows: int = 3000  # of each domain: ample to place the few directions of a projection
    trial_rows: int = 15_000  # enough for DMM to fit all its members, before it gets twice as many
    boosting_rounds: int = 100  # scikit-learn's own, as is the next
    learning_rate: float = 0.1


current = Defaults()


@contextmanager
def changed(**values: Any) -> Iterator[None]:
    """Use other values in this process. It is for tests and ablations, and not thread-safe."""
    global current
    before, current = current, replace(current, **values)
    try:
        yield
    finally:
        current = before
