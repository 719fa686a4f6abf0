"""Operations on checked rows that work alike for dense and sparse matrices, in little memory."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from shiftmatch.base.types import Array, Rows

_BLOCK_VALUES = 1 << 20
CACHED_VALUES = 1 << 16  # for passes that do little with each value


def row_blocks(n_rows: int, width: int, values: int = _BLOCK_VALUES) -> Iterator[slice]:
    """Cut rows into slices whose temporary arrays of ``width`` columns stay small."""
    # A power of two, so that one more column seldom changes how sums round.
    step = 1 << max(1, values // max(1, width)).bit_length() - 1
    return (slice(start, start + step) for start in range(0, n_rows, step))


def take_rows(X: Rows, mask: Array) -> Rows:
    """Select rows by a mask. An unbroken run is a view, so a memory map is not copied."""
    rows = np.flatnonzero(mask)
    if len(rows) == X.shape[0]:
        return X
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        return X[rows[0] : rows[-1] + 1]
    return X[rows]


def take_columns(X: Rows, columns: Array) -> Rows:
    """The columns are rising. Dense rows keep their layout, so that sums round as they did."""
    if len(columns) == X.shape[1]:
        return X
    return X[:, columns] if sparse.issparse(X) else X.take(columns, axis=1)


def spaced_rows(X: Rows, count: int) -> Rows:
    """Return at most ``count`` evenly spaced rows, which also represent a sorted table."""
    if X.shape[0] <= count:
        return X
    return X[np.linspace(0, X.shape[0] - 1, count).astype(np.intp)]


def stack_rows(*matrices: Rows) -> Rows:
    """Put aligned matrices one under another."""
    if len(matrices) == 1:
        return matrices[0]
    if sparse.issparse(matrices[0]):
        return sparse.vstack(matrices, format="csr")
    return np.concatenate(matrices)


def align_like(X: Rows, like: Rows) -> Rows:
    """Return X in the other's format and precision."""
    X = sparse.csr_matrix(X) if sparse.issparse(like) else as_dense(X)
    return X.astype(like.dtype, copy=False)


def product_in_blocks(X: Rows, matrix: Array) -> Array:
    """Return X @ matrix. NumPy would first copy all of a float32 X to the matrix's precision."""
    if sparse.issparse(X) or X.dtype == matrix.dtype:
        return np.asarray(X @ matrix)
    return np.concatenate([X[rows] @ matrix for rows in row_blocks(*X.shape)])


def column_moments(X: Rows, weights: Array | None = None) -> tuple[Array, Array]:
    """Return the (weighted) mean and variance of each column, in float64."""
    n_rows, n_columns = X.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    if sparse.issparse(X):
        entry_shares = np.repeat(shares, np.diff(X.indptr))
        mean = np.bincount(X.indices, entry_shares * X.data, n_columns)
        stored = np.bincount(X.indices, entry_shares * (X.data - mean[X.indices]) ** 2, n_columns)
        zero_share = np.maximum(1 - np.bincount(X.indices, entry_shares, n_columns), 0)
        return mean, stored + zero_share * mean**2
    # Measuring from one of the rows keeps a constant column's variance exactly zero.
    origin = X[shares.argmax()].astype(np.float64)
    mean, variance = origin.copy(), np.zeros(n_columns)
    for block in row_blocks(n_rows, n_columns, CACHED_VALUES):
        mean += shares[block] @ (X[block] - origin)
    for block in row_blocks(n_rows, n_columns, CACHED_VALUES):
        deviations = X[block] - mean
        variance += shares[block] @ np.square(deviations, out=deviations)
    return mean, variance


def effective_size(weights: Array) -> float:
    """Return (Σw)² / Σw²: how many equal rows would be as informative."""
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / (relative @ relative))


def content_keys(X: Rows) -> Array:
    """Return a number for each row that depends on its values alone, not on its place."""
    direction = np.random.default_rng(0).standard_normal(X.shape[1])
    if sparse.issparse(X) or not len(X):
        return X @ direction
    # BLAS may round two equal rows differently.
    return np.concatenate(
        [np.einsum("ij,j->i", X[rows], direction) for rows in row_blocks(*X.shape)]
    )


def has_middle_values(X: Array) -> Array:
    """Mark the columns that have more than two values."""
    return np.any((X.min(axis=0) < X) & (X.max(axis=0) > X), axis=0)


def distances_between(points: Array, others: Array) -> Array:
    """Return the Euclidean distances of dense points, in their own precision."""
    squares = points @ (-2 * others.T)
    squares += np.einsum("ij,ij->i", others, others)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def as_dense(X: Rows) -> Array:
    return X.toarray() if sparse.issparse(X) else X
