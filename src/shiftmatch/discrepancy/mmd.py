"""The maximum mean discrepancy between two samples, and its gradient under a projection.

With s = w/n on X's rows and −1/m on Y's, the squared MMD is the quadratic form sᵀKs.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array, RowsLike
from shiftmatch.base.validation import check_number, check_pair, check_rows, check_shares
from shiftmatch.kernels.engine import kernel_sum
from shiftmatch.kernels.gaussian import resolve_gamma
from shiftmatch.kernels.landmarks import check_landmarks, kernel_product
from shiftmatch.kernels.threads import single_threaded_blas


def mmd2(
    X: RowsLike,
    Y: RowsLike,
    gamma: float | None = None,
    weights: ArrayLike | None = None,
    unbiased: bool = False,
    *,
    n_landmarks: int | None = None,
) -> float:
    """Return the squared maximum mean discrepancy, in memory linear in the rows.

    Parameters
    ----------
    X, Y : array-like or sparse matrix of shape (n, d) and (m, d)
        The two samples.
    gamma : float, optional
        The Gaussian kernel's γ. By default, 1 / the median squared distance.
    weights : array-like of shape (n,), optional
        Weights of X's rows. Only their ratios matter: they are taken to have mean 1.
    unbiased : bool, default False
        Leave out each row's pair with itself. This estimate may be negative; the other is not.
    n_landmarks : int, optional
        Approximate the kernel through so many rows, in time linear in the rows. The result is then
        a lower bound. Not with ``unbiased``.
    """
    X, Y = check_pair(X, Y)
    p, q = check_shares(weights, X.shape[0]), check_shares(None, Y.shape[0])
    if unbiased and min(int(np.count_nonzero(p)), len(q)) < 2:
        raise ValueError(
            "unbiased=True needs at least two rows (of positive weight) in X and in Y."
        )
    if (n_landmarks := check_landmarks(n_landmarks)) and unbiased:
        raise ValueError("unbiased=True needs the exact kernel; leave n_landmarks out.")
    product = kernel_product(resolve_gamma(gamma, X, Y), n_landmarks, X, Y)
    total = -2 * (p @ product(X, Y, q))
    for points, shares in ((X, p), (Y, q)):
        self_pairs = shares @ shares if unbiased else 0.0
        within = shares @ product(points, points, shares)
        total += (within - self_pairs) / (1 - self_pairs)
    return float(total if unbiased else max(total, 0.0))


def mmd2_gradient(
    X: RowsLike, Y: RowsLike, A: ArrayLike, *, gamma: float, weights: ArrayLike | None = None
) -> tuple[float, Array]:
    """Return the squared MMD of ``X @ A`` against ``Y @ A``, and its gradient with respect to A.

    Parameters
    ----------
    X, Y : array-like or sparse matrix of shape (n, d) and (m, d)
        The two samples. Their precision is that of the computation.
    A : array-like of shape (d, r)
        The projection.
    gamma : float
        The Gaussian kernel's γ on the projected rows.
    weights : array-like of shape (n,), optional
        Weights of X's rows, as in `mmd2`.

    Returns
    -------
    value : float
    gradient : ndarray of shape (d, r)
    """
    X, Y = check_pair(X, Y)
    gamma = check_number(gamma, "gamma", above=True)
    projection = check_rows(A, "A").astype(X.dtype, copy=False)
    if sparse.issparse(projection):
        projection = projection.toarray()
    if len(projection) != X.shape[1]:
        raise ValueError(f"A has {len(projection)} rows, but X has {X.shape[1]} columns.")
    n = X.shape[0]
    shares = np.r_[check_shares(weights, X.shape[0]), -check_shares(None, Y.shape[0])]
    if not sparse.issparse(X):
        # MMD ignores a common offset, which would only cost the products below their digits.
        origin = spaced_rows(X, 100).mean(axis=0)
        X, Y = X - origin, Y - origin
    with single_threaded_blas():
        Z = np.concatenate([X @ projection, Y @ projection])
        if not np.isfinite(Z).all():
            raise ValueError(f"X @ A or Y @ A overflows {X.dtype}.")
        value, slope = _kernel_form(Z, shares[:, None], gamma)
        slope = slope.astype(X.dtype, copy=False)
        return max(value, 0.0), X.T @ slope[:n] + Y.T @ slope[n:]


def _kernel_form(Z: Array, s: Array, gamma: float) -> tuple[float, Array]:
    """Return sᵀKs for a column s, and its gradient with respect to Z.

    Row i's gradient is −4γ Σ_j W_ij (z_i − z_j), where W_ij = s_i K_ij s_j. One pass over the tiles
    gives both W·1 and W·Z.
    """
    values = np.ones((len(Z), Z.shape[1] + 1), Z.dtype)
    centred = np.subtract(Z, Z.mean(axis=0), out=values[:, :-1])
    sums = s * kernel_sum(Z, Z, values * s.astype(Z.dtype), gamma)
    totals, slope = sums[:, -1:], sums[:, :-1]
    slope -= totals * centred
    slope *= 4 * gamma
    return float(totals.sum()), slope
