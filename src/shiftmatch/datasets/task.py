"""What the loaders return."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows


class Domain(NamedTuple):
    """One domain's rows (or texts) and their labels."""

    X: Rows
    y: Array


@dataclass(frozen=True, eq=False)
class Task:
    """A labelled source and a target. ``y_target`` is for scoring only: never fit or tune on it."""

    name: str
    X_source: Rows = field(repr=False)
    y_source: Array = field(repr=False)
    X_target: Rows = field(repr=False)
    y_target: Array = field(repr=False)

    def stacked(self) -> tuple[Rows, Array, Array]:
        """Return ``X, y, sample_domain`` for a pipeline or a search, without the target's labels.

        Source rows come first, with domain 1. Target rows have domain -1, and hold the first
        source label as a placeholder.
        """
        n_source, n_target = len(self.y_source), len(self.y_target)
        y = np.concatenate([self.y_source, np.repeat(self.y_source[:1], n_target)])
        return stack_rows(self.X_source, self.X_target), y, np.repeat([1, -1], [n_source, n_target])
