"""One side of a test with landmarks, left in the partitions of a Dask collection."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shiftmatch.base.frames import is_lazy
from shiftmatch.base.given import take_given
from shiftmatch.base.rows import align_like, stack_rows
from shiftmatch.base.types import Array, Rows, RowsLike
from shiftmatch.base.validation import check_pair, check_rows
from shiftmatch.kernels import engine
from shiftmatch.partitions.collection import Partitions, Piece, pieces_of
from shiftmatch.partitions.graph import results_of


@dataclass(frozen=True)
class LazySample:
    """It has as much of a matrix as the test needs."""

    pieces: Partitions
    name: str
    like: Rows  # one row, of the format and precision that both sides share

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.pieces.lengths), self.like.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.like.dtype

    def __getitem__(self, positions: Array) -> Rows:
        """Fetch the rows at these rising positions."""
        starts = np.cumsum([0, *self.pieces.lengths])
        places = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        takes = [partial(_at, own - start) for own, start in zip(places, starts, strict=False)]
        tasks = [
            task for task, own in zip(self._rows().tasks(takes), places, strict=True) if len(own)
        ]
        return stack_rows(self.like[:0], *results_of(tasks, f"drawing rows of {self.name}"))

    def bin_sums(
        self, landmarks: Rows, gammas: Array, sizes: Array, rng: np.random.Generator
    ) -> Array:
        """Deal the rows at random into bins of these sizes, and return `engine.group_sums`."""
        import dask.array

        left, steps = sizes.copy(), []
        for length in self.pieces.lengths:
            left -= (own := rng.multivariate_hypergeometric(left, length))
            steps.append(partial(_bin_sums, own, int(rng.integers(2**31))))
        tasks = self._rows().map(partial(_with_kernel, landmarks, gammas)).tasks(steps)
        shape = len(gammas), len(sizes), landmarks.shape[0]
        sums = [dask.array.from_delayed(task, shape, np.float64) for task in tasks]
        total = dask.array.stack(sums).sum(axis=0, split_every=2)
        return results_of([total.to_delayed().item()], f"summing over {self.name}")[0]

    def _rows(self) -> Partitions:
        return self.pieces.map(partial(_checked, self.name, self.like))


def lazy_pair(X: RowsLike, Y: RowsLike) -> list[Any]:
    """Return each side as a `LazySample` if it is a Dask collection, and else as checked rows."""
    given = {"X": X, "Y": Y}
    pieces = {name: pieces_of(rows, {}) for name, rows in given.items() if is_lazy(rows)}
    pieces = {name: own for name, own in pieces.items() if len(own)}
    for name, own in pieces.items():
        given[name] = results_of(own.map(_first_row).tasks()[:1], None)[0]
    checked = dict(zip(given, check_pair(given["X"], given["Y"]), strict=True))
    return [
        LazySample(pieces[name], name, rows) if name in pieces else rows
        for name, rows in checked.items()
    ]


def _first_row(piece: Piece) -> RowsLike:
    return take_given(piece.X, np.arange(1))


def _checked(name: str, like: Rows, piece: Piece) -> Rows:
    return align_like(check_rows(piece.X, name), like)


def _at(places: Array, rows: Rows) -> Rows:
    return rows[places]


def _with_kernel(landmarks: Rows, gammas: Array, rows: Rows) -> tuple[Rows, Array, Rows]:
    return landmarks, gammas, rows


def _bin_sums(sizes: Array, seed: int, given: tuple[Rows, Array, Rows]) -> Array:
    landmarks, gammas, rows = given
    order = np.random.default_rng(seed).permutation(rows.shape[0])
    groups = [np.sort(own) for own in np.split(order, np.cumsum(sizes)[:-1]) if len(own)]
    sums = np.zeros((len(gammas), len(sizes), landmarks.shape[0]))
    sums[:, sizes > 0] = engine.group_sums(landmarks, rows, groups, gammas)
    return sums
