"""The leading solutions of S·w = ν·(D + ggᵀ)·w, for a scatter matrix S and a diagonal D > 0.

With u = D^(-1/2)·g, the matrix T = D^(-1/2)·(I − c·uuᵀ) has Tᵀ(D + ggᵀ)T = I for one number c. So
w = T·v, where v is an ordinary eigenvector of TᵀST. Large problems use Lanczos iteration, which
stops at a relative residual of 1e-9; small ones, and any on which it fails, use LAPACK.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import blas, eigh
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from shiftmatch.base.types import Array

_TOLERANCE = 1e-9
_NOISE_LEVEL = 1e-11  # of the largest ν; a smaller ν is rounding error


def leading_directions(
    scatter: Array, count: int, diagonal: Array, gap: Array | None = None
) -> tuple[Array, Array]:
    """Return at most ``count`` values ν, falling, and their w as columns with wᵀ(D + ggᵀ)w = 1.

    Reads the upper triangle of ``scatter``. Directions in which it has no variance are left out.
    """
    size = len(scatter)
    count = min(count, size)
    scale = 1 / np.sqrt(diagonal)[:, None]
    u = np.zeros((size, 1)) if gap is None else scale * gap[:, None]
    root = np.hypot(1, np.linalg.norm(u))
    c = 1 / (root * (root + 1))

    def shrink(V: Array) -> Array:
        return V - c * u * (u.T @ V)

    def multiply(v: Array) -> Array:
        w = scale * shrink(v.reshape(-1, 1))
        return shrink(scale * blas.dsymv(1.0, scatter, w.ravel())[:, None])

    values = None
    if size > 200 + 5 * count:
        start = np.random.default_rng(0).standard_normal(size)
        operator = LinearOperator(scatter.shape, multiply, dtype=np.float64)
        with suppress(ArpackError):
            values, V = eigsh(operator, count, which="LA", v0=start, tol=_TOLERANCE, maxiter=100)
    if values is None:
        whitened = shrink(shrink(scale * (scatter + np.triu(scatter, 1).T) * scale.T).T)
        values, V = eigh(whitened, subset_by_index=(size - count, size - 1), overwrite_a=True)

    order = np.argsort(-values)
    order = order[values[order] > _NOISE_LEVEL * max(values.max(), 0)]
    if len(order) == 0:
        raise ValueError(
            "The rows' kernel values do not vary, so there are no components to find. "
            "All rows of a domain are equal, or gamma is far too small."
        )
    W = scale * shrink(V[:, order])
    # A solution's sign is arbitrary. Fix it by S·w, which does not depend on the rows' order.
    loadings = blas.dsymm(1.0, scatter, W)
    return values[order], W * np.sign(loadings[abs(loadings).argmax(axis=0), range(len(order))])
