"""Cells of space, each with a kernel SVM of its own, and how they answer for a row together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.basis import principal_span
from shiftmatch.base.rows import column_moments, row_blocks, take_columns
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.centres import cluster_centres, nearest_centres
from shiftmatch.kernels.engine import kernel_sum
from shiftmatch.svm.relevance import pilot_gradients, stretch_for

_DIRECTIONS = 96
_ROWS_PER_CENTRE, _LLOYD_STEPS = 150, 10
_ANSWERING = 3


@dataclass(frozen=True, eq=False)
class Partition:
    """k-means centres of x[columns] @ directions − origin.

    The directions are stretched where the classes differ, so that the cuts run across those. A cut
    across noise would only part rows that have the same to teach.
    """

    columns: Annotated[Array, "ints[u]"]
    directions: Annotated[Array, "floats[u,r]"]
    origin: Annotated[Array, "floats[r]"]
    centres: Annotated[Array, "floats[c,r]"]

    @classmethod
    def of(
        cls,
        X: Rows,
        shuffled: Array,
        signs: Array,
        caps: Array,
        gamma: float,
        *,
        count: int,
        cache_mb: float,
        rng: np.random.Generator,
    ) -> Self:
        """Place at most ``count`` centres among the rows whose indices are in ``shuffled``."""
        few = shuffled[: defaults.current.pilot_rows]
        pilot = X[few]
        mean, variances = column_moments(pilot)
        columns = np.flatnonzero(variances) if variances.any() else np.arange(1)
        pilot, mean = take_columns(pilot, columns), mean[columns].astype(X.dtype)
        span = principal_span([pilot], mean[None], _DIRECTIONS, rng)
        points = pilot @ span - mean @ span
        scatter = pilot_gradients(points, signs.take(few, axis=1), caps[few], gamma, cache_mb)
        # In units of the points' own size, their squares can neither overflow nor vanish.
        directions = (span @ stretch_for(scatter) / (np.abs(points).max() or 1)).astype(X.dtype)
        frame = cls(columns, directions, mean @ directions, np.empty(0))
        sample = np.concatenate(list(frame.places(X, shuffled[: count * _ROWS_PER_CENTRE])))
        centres = cluster_centres(sample[:count], sample, _LLOYD_STEPS)
        return cls(columns, directions, frame.origin, np.unique(centres, axis=0))

    def nearest(self, X: Rows, rows: Array, count: int) -> tuple[Array, Array]:
        """Return `nearest_centres` for these rows of X; fewer, if there are fewer centres."""
        count = min(count, len(self.centres))
        found = [nearest_centres(places, self.centres, count) for places in self.places(X, rows)]
        ids, nearness = map(np.concatenate, zip(*found, strict=True))
        return ids, nearness

    def places(self, X: Rows, rows: Array) -> Iterator[Array]:
        """Yield the coordinates of these rows of X, a block at a time."""
        width = X.shape[1] if isinstance(X, np.ndarray) else self.directions.shape[1]
        for block in row_blocks(len(rows), width):
            yield take_columns(X[rows[block]], self.columns) @ self.directions - self.origin


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell c has the entries of ``support`` and ``coefficients`` from ``starts[c]`` on."""

    partition: Annotated[Partition, "Partition"]
    starts: Annotated[Array, "ints[e]"]
    support: Annotated[Array, "ints[s]"]
    coefficients: Annotated[Array, "floats[s,m]"]  # a column for each machine
    intercepts: Annotated[Array, "floats[c,m]"]

    def check_sizes(self, n_machines: int, n_support: int, width: int) -> None:
        """Hold stored cells to the SVM that they belong to."""
        starts, count = self.starts.tolist(), len(self.partition.centres)
        is_whole = self.intercepts.shape == (count, n_machines) and 0 < count == len(starts) - 1
        require(is_whole, "Each cell must have a centre, a start and its intercepts.")
        are_rising = starts == sorted(starts) and (starts[0], starts[-1]) == (0, len(self.support))
        require(are_rising, "The cells' starts must be rising places among their support vectors.")
        for indices, limit in ((self.support, n_support), (self.partition.columns, width)):
            are_known = np.all((indices >= 0) & (indices < limit))
            require(are_known, "The cells must be of support vectors and columns that the SVM has.")

    def scores(self, X: Rows, support_vectors: Rows, gamma: float) -> Array:
        """Return the mean of the nearest cells' scores.

        A cell counts by how much nearer it is than the first one left out, so no score jumps.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            ids, nearness = self.partition.nearest(X, np.arange(X.shape[0]), _ANSWERING + 1)
            if ids.shape[1] > 1:
                ids, nearness = ids[:, :-1], nearness[:, :-1] - nearness[:, -1:]
            # For ties, and for rows so remote that their nearness overflowed.
            shares = np.where(np.isfinite(nearness) & (nearness > 0), nearness, 1e-30)
        shares /= shares.max(axis=1, keepdims=True)
        shares /= shares.sum(axis=1, keepdims=True)
        total = np.zeros((X.shape[0], self.intercepts.shape[1]))
        for cell, places in enumerate(places_by_cell(ids, len(self.intercepts))):
            own = slice(*self.starts[cell : cell + 2])
            vectors = support_vectors[self.support[own]] if len(places) else None
            for block in row_blocks(len(places), 64):
                rows = places[block] // ids.shape[1]
                sums = kernel_sum(X[rows], vectors, self.coefficients[own], gamma)
                total[rows] += shares.ravel()[places[block], None] * (sums + self.intercepts[cell])
        return total


def places_by_cell(ids: Array, n_cells: int) -> list[Array]:
    """Return, for each cell, the rising places in ``ids.ravel()`` that name it."""
    small = ids.ravel().astype(np.min_scalar_type(n_cells))  # which NumPy sorts in linear time
    ends = np.cumsum(np.bincount(small, minlength=n_cells))
    return np.split(np.argsort(small, kind="stable"), ends[:-1])
