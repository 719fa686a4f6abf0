"""The Gaussian kernel k(x, y) = exp(−γ‖x − y‖²): its sums, its blocks and its bandwidth."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from shiftmatch import _core
from shiftmatch.base.rows import spaced_rows, stack_rows
from shiftmatch.base.types import Array, Rows, RowsLike
from shiftmatch.base.validation import check_number, check_pair, check_rows
from shiftmatch.kernels import engine

_BANDWIDTH_ROWS = 1000


def gaussian_sum(X: RowsLike, Y: RowsLike, V: ArrayLike, *, gamma: float) -> Array:
    """Return ``K(X, Y) @ V`` without forming K.

    Parameters
    ----------
    X, Y : array-like or sparse matrix of shape (n, d) and (m, d)
        The points. Passing the same object twice halves the work.
    V : array-like of shape (m,) or (m, c)
        The values to sum.
    gamma : float
        The kernel's γ, above 0.

    Returns
    -------
    ndarray of shape (n,) or (n, c)
        float32 if both X and Y are, and otherwise float64. It is computed in that precision.
    """
    X, Y = check_pair(X, Y)
    gamma = check_number(gamma, "gamma", above=True)
    values = V.toarray() if sparse.issparse(V) else np.asarray(V)  # type: ignore[union-attr]
    if values.ndim not in (1, 2) or len(values) != Y.shape[0]:
        raise ValueError(
            f"V has shape {values.shape}, but needs one row for each of Y's {Y.shape[0]}."
        )
    columns = check_rows(values.reshape(len(values), -1), "V")
    sums = engine.kernel_sum(X, Y, columns, gamma).astype(X.dtype, copy=False)
    if not np.isfinite(sums).all():
        raise ValueError(f"V is so large that its sums overflow {X.dtype}.")
    return sums[:, 0] if values.ndim == 1 else sums


def gaussian_matrix(X: RowsLike, Y: RowsLike, *, gamma: float) -> Array:
    """Return the dense matrix K(X, Y), for blocks small enough to hold."""
    X, Y = check_pair(X, Y)
    K = engine.kernel_matrix(X, Y, check_number(gamma, "gamma", above=True))
    return K.astype(X.dtype, copy=False)


def median_gamma(X: RowsLike, Y: RowsLike | None = None) -> float:
    """Return 1 / (the median squared distance between distinct points of X and Y, pooled).

    At most 1,000 evenly spaced rows are looked at. If they are all the same point, γ is 1.
    """
    samples = [check_rows(X, "X")] if Y is None else check_pair(X, Y)
    return resolve_gamma(None, *samples)


def resolve_gamma(gamma: float | None, *samples: Rows) -> float:
    """Check a given γ, or take the median rule's on checked samples."""
    if gamma is not None:
        return check_number(gamma, "gamma", above=True)
    total = sum(X.shape[0] for X in samples)
    points = stack_rows(
        *(spaced_rows(X, -(-_BANDWIDTH_ROWS * X.shape[0] // total)) for X in samples)
    )
    return 1 / float(np.median(squared_distances(points)))


def squared_distances(points: Rows) -> Array:
    """Return the squared distance of each pair of distinct points, or 1 if there is none."""
    points = points.astype(np.float64)
    if not sparse.issparse(points):
        points -= np.median(points[:: len(points) // 16 + 1], axis=0)
    dots = engine.kernel_matrix(points, points, None)
    with np.errstate(over="ignore", invalid="ignore"):
        norms = dots.diagonal()[:, None] + dots.diagonal()
        distances = norms - 2 * dots
    if not np.isfinite(distances).all():
        raise ValueError("The rows are so large that their squared distances overflow float64.")
    distinct = distances[np.triu(distances > 1e-12 * norms, 1)]
    return np.maximum(distinct, 1e-300) if len(distinct) else np.ones(1)


def instruction_set() -> str:
    """Return the vector instructions in use: "avx512", "avx2" or "baseline" (SSE2 or NEON)."""
    return _core.instruction_set()
