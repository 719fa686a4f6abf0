"""Rows described by their kernel values to landmarks: Φ = K(rows, landmarks), block by block."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas
from sklearn.utils.extmath import safe_sparse_dot

from shiftmatch.base.rows import row_blocks
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import align_rows
from shiftmatch.kernels.gaussian import gaussian_matrix, gaussian_sum

# A block of Φ has about 16 times the values of a usual one, to keep the BLAS updates efficient.
_BLOCK_SCALE = 16


def kernel_blocks(
    rows: Rows, landmarks: Rows, gamma: float | None
) -> Iterator[tuple[slice, Array]]:
    """Yield slices of the rows and their part of Φ in float64. No γ means the linear kernel."""
    for block in row_blocks(rows.shape[0], landmarks.shape[0] // _BLOCK_SCALE + _BLOCK_SCALE):
        if gamma is None:
            first, second = (M.astype(np.float64, copy=False) for M in (rows[block], landmarks))
            yield block, safe_sparse_dot(first, second.T, dense_output=True)
        else:
            values = gaussian_matrix(rows[block], landmarks, gamma=gamma)
            yield block, values.astype(np.float64, copy=False)


def kernel_moments(
    rows: Rows, landmarks: Rows, gamma: float | None, weights: Array, contrast: Array
) -> tuple[Array, Array, Array]:
    """Return Φ's weighted column means, its scatter about them, and Φᵀ·contrast, in one pass.

    Only the upper triangle of the scatter is filled. ``contrast`` must sum to zero.
    """
    size = landmarks.shape[0]
    scatter = np.zeros((size, size), order="F")
    total, gap, origin = np.zeros(size), np.zeros(size), None
    for block, values in kernel_blocks(rows, landmarks, gamma):
        # Summing about one row of Φ, not about 0, keeps the digits that centring would cancel.
        origin = values[0].copy() if origin is None else origin
        values -= origin
        total += weights[block] @ values
        gap += contrast[block] @ values
        values *= np.sqrt(weights[block])[:, None]
        scatter = blas.dsyrk(1.0, values.T, beta=1.0, c=scatter, overwrite_c=True)
    offset = total / weights.sum()
    scatter = blas.dsyr(-weights.sum(), offset, a=scatter, overwrite_a=True)
    if not np.isfinite(scatter.diagonal()).all():
        raise ValueError("X has values so large that its kernel overflows. Scale it first.")
    return origin + offset, scatter, gap


def combine_columns(rows: Rows, landmarks: Rows, gamma: float | None, W: Array) -> Array:
    """Return ΦW in float64, without forming Φ."""
    if gamma is None:
        return np.asarray(rows @ (landmarks.T @ W))
    # W has large entries that cancel, which float32 sums would not survive.
    rows, landmarks = (M.astype(np.float64, copy=False) for M in align_rows(rows, landmarks))
    return gaussian_sum(rows, landmarks, W, gamma=gamma)
