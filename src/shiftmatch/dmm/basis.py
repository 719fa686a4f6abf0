"""The directions in which the projection lives: the target's principal ones, then the source's."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from shiftmatch.base.rows import row_blocks
from shiftmatch.base.types import Array, Rows

_DIRECTIONS = 40  # from each domain
_POWER_STEPS = 4
_TABLE_COLUMNS = 64
_TABLE_VARIANCE_KEPT = 0.9


@dataclass(frozen=True)
class Basis:
    """An origin, and orthonormal columns."""

    mean: Array
    directions: Array

    def coordinates(self, X: Rows) -> Array:
        """Return (X − mean) @ directions, without a centred copy of X."""
        if sparse.issparse(X):
            return X @ self.directions - self.mean @ self.directions
        out = np.empty((len(X), self.directions.shape[1]), np.result_type(X, self.directions))
        for rows in row_blocks(*X.shape):
            out[rows] = (X[rows] - self.mean) @ self.directions
        return out

    def leading(self, count: int) -> "Basis":
        return Basis(self.mean, self.directions[:, :count])

    def turned(self, A: Array) -> "Basis":
        return Basis(self.mean, self.directions @ A)


def is_table(n_features: int) -> bool:
    """With few columns, each may matter, and so may a row's distance from the mean."""
    return n_features <= _TABLE_COLUMNS


def find_basis(source: Rows, target: Rows, at_least: int, rng: np.random.Generator) -> Basis:
    """Return all directions if there are few, and otherwise the leading ones of each domain."""
    count = max(_DIRECTIONS, at_least)
    if sparse.issparse(source) and source.shape[1] > 2 * (source.nnz + target.nnz + count):
        # Hashed features leave most columns empty. A few spare ones keep the basis at full size.
        used = np.unique(np.r_[source.indices, target.indices, : 2 * count])
        compact = find_basis(source[:, used], target[:, used], at_least, rng)
        mean = np.zeros(source.shape[1], source.dtype)
        directions = np.zeros((len(mean), compact.directions.shape[1]), source.dtype)
        mean[used], directions[used] = compact.mean, compact.directions
        return Basis(mean, directions)
    means = [np.asarray(X.mean(axis=0, dtype=np.float64)).ravel() for X in (source, target)]
    mean = np.average(means, axis=0, weights=[source.shape[0], target.shape[0]])
    if source.shape[1] <= 2 * count:
        # The source only orders the directions in which the target does not vary.
        scatter = _scatter(target, means[1]) + 1e-6 * _scatter(source, means[0])
        directions = linalg.eigh(scatter)[1][:, ::-1]
    else:
        leading = [
            _leading(target, means[1], min(count, max(1, target.shape[0] - 1)), rng),
            _leading(source, means[0], count, rng),
        ]
        directions = linalg.qr(np.hstack(leading), mode="economic", check_finite=False)[0]
    return Basis(mean.astype(source.dtype), np.ascontiguousarray(directions, source.dtype))


def default_components(n_classes: int) -> int:
    """Return three directions for each class, from 8 to 64."""
    return min(64, max(8, 3 * n_classes))


def components_for_a_table(target: Array) -> int:
    """Return how many of the leading coordinates hold most of the variance."""
    held = np.cumsum(target.var(axis=0, dtype=np.float64))
    return 1 + int(np.searchsorted(held, _TABLE_VARIANCE_KEPT * held[-1]))


def _scatter(X: Rows, mean: Array) -> Array:
    if sparse.issparse(X):
        X = X.astype(np.float64)
        return (X.T @ X).toarray() / X.shape[0] - np.outer(mean, mean)
    centred = X - mean
    return centred.T @ centred / len(X)


def _leading(X: Rows, mean: Array, count: int, rng: np.random.Generator) -> Array:
    """Principal directions by subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    mean = mean.astype(X.dtype)
    if not sparse.issparse(X):
        X, mean = X - mean, np.zeros_like(mean)
    scores = rng.standard_normal((X.shape[0], count), dtype=np.float32).astype(X.dtype)
    for _ in range(_POWER_STEPS + 1):
        directions = _orthonormal(X.T @ scores - np.outer(mean, scores.sum(axis=0)))
        scores = X @ directions - mean @ directions
        scores /= np.abs(scores).max() or 1
    return directions @ linalg.eigh(scores.T @ scores)[1][:, ::-1]


def _orthonormal(columns: Array) -> Array:
    """Several times as fast as QR. Columns that depend on the others shrink towards zero."""
    precise = columns.astype(np.float64, copy=False) / (np.abs(columns).max() or 1)
    gram = precise.T @ precise
    gram.flat[:: len(gram) + 1] += 1e-12 * (gram.trace() or 1)
    return (precise @ np.linalg.inv(np.linalg.cholesky(gram)).T).astype(columns.dtype, copy=False)
