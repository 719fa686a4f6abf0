"""What a case is: our side of one piece of work, and the peers that do the same."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np


class Absent(Exception):
    """The data of a case is not on this machine."""


@dataclass(frozen=True)
class Peer:
    """Another way to do a case's work.

    ``prepare(threads)`` does all that is not timed (imports, compiling, calibration), and returns
    the call that is. A call that returns None has no result to compare.
    """

    name: str
    prepare: Callable[[int], Callable[[], Any]]
    target: float | None = None  # the least ratio of the peer's time to ours
    needs: str | None = None  # a module that may be absent
    threads: int | None = None  # if not the run's

    @property
    def installed(self):
        return self.needs is None or find_spec(self.needs) is not None


class Case(ABC):
    """Holds only its settings until `setup` is called; call that on a copy."""

    name: str
    threads = None  # if not the run's
    measure = "relative error"  # what `difference` returns
    tolerance: float

    @abstractmethod
    def setup(self, small):
        """Make the data, at full size or small enough to take a moment."""

    @abstractmethod
    def run(self):
        """Do our side, and return the result."""

    @abstractmethod
    def peers(self):
        """Return the peers."""

    def quality(self, result):
        """Return a result's accuracy, where the sides are different models."""
        return None

    def difference(self, ours, theirs):
        """Say how far two results are apart. They count as equal up to ``tolerance``."""
        return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


class TwoThreads(Case):
    """Another case's work on two threads, with the same on one thread as its peer."""

    threads = 2

    def __init__(self, case, target):
        self.case, self.target = case, target
        self.name = f"threads/{case.name}"
        self.measure, self.tolerance = case.measure, case.tolerance

    def setup(self, small):
        self.case.setup(small)

    def run(self):
        return self.case.run()

    def peers(self):
        return [Peer("one thread", lambda _: self.case.run, self.target, threads=1)]

    def difference(self, ours, theirs):
        return self.case.difference(ours, theirs)
