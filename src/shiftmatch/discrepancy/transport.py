"""Entropic optimal transport between two samples. scaling.py has the problem and its symbols."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base.rows import column_moments, row_blocks
from shiftmatch.base.types import Array, RowsLike
from shiftmatch.base.validation import (
    check_count,
    check_flag,
    check_magnitude,
    check_number,
    check_pair,
    check_shares,
)
from shiftmatch.base.warn import warn
from shiftmatch.discrepancy.scaling import Scaling
from shiftmatch.kernels.engine import soft_minima

_DEFAULT_EPSILON = 0.05  # of the mean cost of the centred rows
_HOTTEST = 0.1  # likewise
_COOLING = 0.9  # halving outruns the potentials, and saves few iterations


@dataclass(frozen=True, eq=False)
class Transport:
    """The result of `sinkhorn`.

    Attributes
    ----------
    potentials : tuple of two ndarrays
        u for X's rows and v for Y's, in units of the cost.
    cost : float
        ⟨P, C⟩: the mean squared distance that mass moves, without the entropy.
    marginal_error : float
        The total by which P's columns miss Y's masses, from 0 to 2. Its rows sum to X's.
    epsilon : float
        The ε in use, in units of the cost.
    n_iter : int
    converged : bool
        Whether ``marginal_error`` is within ``tol``.
    """

    potentials: tuple[Array, Array] = field(repr=False)
    cost: float
    marginal_error: float
    epsilon: float
    n_iter: int
    converged: bool
    _means: tuple[Array, Array] = field(repr=False)
    _target: Array = field(repr=False)  # centred
    _offsets: Array = field(repr=False)  # v + ε ln b, for centred rows

    def transform(self, X: RowsLike) -> Array:
        """Move rows, seen or new, to the mean of the rows of Y that the plan sends them to."""
        rows, y = _check_dense(X, self._target)
        sent = soft_minima(_centred(rows, self._means[0]), y, self._offsets, self.epsilon, y)[1]
        return (sent + self._means[1]).astype(rows.dtype)


def sinkhorn(
    X: RowsLike,
    Y: RowsLike,
    epsilon: float | None = None,
    max_iter: int = 1000,
    tol: float = 1e-3,
    *,
    weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
    anneal: bool = True,
) -> Transport:
    """Transport the rows of X to those of Y at squared Euclidean cost, with entropic smoothing.

    Neither the costs nor the plan are stored. An iteration's time grows as n × m × d.

    Parameters
    ----------
    X, Y : array-like of shape (n, d) and (m, d)
        Dense rows. If both are float32, so is the computation.
    epsilon : float, optional
        The weight of the entropy, in units of the cost, as POT's ``reg``. By default a twentieth of
        the mean cost between the centred samples, so that moving either changes no plan. A smaller
        one blurs less, and takes more iterations.
    max_iter : int, default 1000
    tol : float, default 1e-3
        The marginal error to stop at. With 0, all ``max_iter`` iterations are run.
    weights, target_weights : array-like of shape (n,) and (m,), optional
        The masses of X's and of Y's rows. Each is scaled to sum to 1.
    anneal : bool, default True
        Start from a large ε and lower it in each iteration, which saves many at a small one.

    Returns
    -------
    Transport
        With ``potentials``, ``cost``, ``marginal_error``, and ``transform`` for new rows.
    """
    X, Y = _check_dense(X, Y)
    a, b = check_shares(weights, len(X)), check_shares(target_weights, len(Y), "target_weights")
    max_iter, tol = check_count(max_iter, "max_iter"), check_number(tol, "tol")
    (mean_x, variances_x), (mean_y, variances_y) = column_moments(X, a), column_moments(Y, b)
    spread, offset = float(variances_x.sum() + variances_y.sum()), mean_y - mean_x
    epsilon = _check_epsilon(epsilon, spread, X.dtype)

    # Moving a sample changes the potentials but not the plan, and centred rows round far less.
    x, y = _centred(X, mean_x), _centred(Y, mean_y)
    schedule = _schedule(spread, epsilon, max_iter) if check_flag(anneal, "anneal") else []
    problem = Scaling(x, y, a, b, epsilon)
    u, v, error, n_iter = problem.solve(schedule, max_iter, tol)
    if error > tol > 0:
        remedy = "max_iter" if n_iter == max_iter else "the rows' precision"
        warn(
            f"sinkhorn stopped after {n_iter:,} iterations at a marginal error of {error:.2g}, "
            f"above tol={tol:g}. Raise epsilon, tol or {remedy}.",
            ConvergenceWarning,
        )

    squares = np.einsum("ij,ij->i", y, y)[:, None]
    offsets = v + epsilon * problem.log_b
    means = soft_minima(x, y, offsets, epsilon, np.hstack([y, squares]))[1]
    costs = np.einsum("ij,ij->i", x, x - 2 * means[:, :-1]) + means[:, -1]
    cost = a @ costs + 2 * (a @ means[:, :-1]) @ offset + offset @ offset
    u, v = u - 2 * (x @ offset) + offset @ offset / 2, v + 2 * (y @ offset) + offset @ offset / 2
    cost = max(float(cost), 0.0)
    return Transport(
        (u, v), cost, error, epsilon, n_iter, error <= tol, (mean_x, mean_y), y, offsets
    )


def _schedule(spread: float, epsilon: float, max_iter: int) -> list[float]:
    """Return the larger ε to pass through, in at most half of the iterations."""
    hottest = max(_HOTTEST * spread, epsilon)
    steps = min(int(np.log(epsilon / hottest) / np.log(_COOLING)), max_iter // 2)
    return np.geomspace(hottest, epsilon, steps + 1)[:-1].tolist()


def _check_dense(X: RowsLike, Y: RowsLike) -> list[Array]:
    pair = check_pair(X, Y)
    if sparse.issparse(pair[0]):
        raise TypeError("Transport needs dense rows. Reduce sparse ones first, as by TruncatedSVD.")
    for rows, name in zip(pair, "XY", strict=True):
        check_magnitude(rows, name)
    return pair


def _check_epsilon(epsilon: float | None, mean_cost: float, dtype: np.dtype) -> float:
    if epsilon is None:
        return _DEFAULT_EPSILON * mean_cost if mean_cost > 1e-290 else 1.0
    least = max(float(np.finfo(dtype).eps) * mean_cost, 1e-300)
    if check_number(epsilon, "epsilon", above=True) < least:
        raise ValueError(
            f"epsilon={epsilon:g} is lost in the rounding of {dtype} at a mean cost of "
            f"{mean_cost:.3g}; it must be at least {least:.2g}."
        )
    return float(epsilon)


def _centred(X: Array, mean: Array) -> Array:
    return np.concatenate([(X[rows] - mean).astype(X.dtype) for rows in row_blocks(*X.shape)])
