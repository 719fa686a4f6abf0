"""The record of a fit: one entry for each round's SVM, and one for the final SVM."""

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.dmm.rounds import Rounds


class History:
    """Collects the objective's parts, and how many target labels each SVM changed."""

    def __init__(self) -> None:
        self.entries: list[dict[str, float]] = []
        self._codes: Array | None = None

    def record(self, rounds: Rounds, target_rows: Array | slice = slice(None)) -> None:
        """``target_rows`` picks, out of a wider target, the rows of the earlier entries."""
        codes = rounds.target_scores[target_rows].argmax(axis=1)
        change = 0.0 if self._codes is None else float(np.mean(codes != self._codes))
        entry = {"round": len(self.entries), **rounds.measure(), "label_change": change}
        self.entries.append(entry)
        self._codes = codes
