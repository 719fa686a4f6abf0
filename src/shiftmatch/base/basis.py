"""Principal directions, after which neither the number of features nor sparsity matters."""

import numpy as np
from scipy import linalg, sparse

from shiftmatch.base.types import Array, Rows

_POWER_STEPS = 2


def principal_span(
    parts: list[Rows], origins: Array, count: int, rng: np.random.Generator
) -> Array:
    """Return orthonormal columns that span the leading directions of the parts, pooled.

    Each part is measured from its own row of ``origins``, without making a sparse one dense. The
    method is subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    if parts[0].shape[1] <= count:
        return np.eye(parts[0].shape[1], dtype=parts[0].dtype)
    if not sparse.issparse(parts[0]):
        parts = [X - origin for X, origin in zip(parts, origins, strict=True)]
        origins = np.zeros_like(origins)
    pairs = list(zip(parts, origins, strict=True))

    def gathered(scores: list[Array]) -> Array:
        scale = max(np.abs(S).max() for S in scores) or 1
        terms = zip(pairs, (S / scale for S in scores), strict=True)
        return np.add.reduce([X.T @ S - np.outer(origin, S.sum(0)) for (X, origin), S in terms])

    # A start among the rows, not the columns, so that the order of the columns changes nothing.
    draws = [rng.standard_normal((X.shape[0], count), np.float32).astype(X.dtype) for X in parts]
    span = gathered(draws)
    for _ in range(_POWER_STEPS):
        span = _orthonormal(span)
        span = gathered([X @ span - origin @ span for X, origin in pairs])
    return linalg.qr(span, mode="economic", check_finite=False)[0]


def by_variance(rows: Array, tie_breakers: Array) -> Array:
    """Return the rotation that puts first the directions in which the rows vary most."""
    centred = [X - X.mean(axis=0, dtype=np.float64) for X in (rows, tie_breakers)]
    first, second = (X.T @ X / len(X) for X in centred)
    return linalg.eigh(first + 1e-6 * second)[1][:, ::-1].astype(rows.dtype)


def _orthonormal(columns: Array) -> Array:
    """Several times as fast as QR. Columns that depend on the others shrink towards zero."""
    precise = columns.astype(np.float64, copy=False) / (np.abs(columns).max() or 1)
    gram = precise.T @ precise
    gram.flat[:: len(gram) + 1] += 1e-12 * (gram.trace() or 1)
    return (precise @ np.linalg.inv(np.linalg.cholesky(gram)).T).astype(columns.dtype, copy=False)
