"""Weights for one sample's rows that make it resemble another."""

import numpy as np

from shiftmatch.base.types import Array, RowsLike
from shiftmatch.base.validation import check_choice, check_number, check_pair
from shiftmatch.discrepancy.weight_qp import (
    WeightProblem,
    solve_matrix_free,
    solve_with_osqp,
    suits_osqp,
)
from shiftmatch.kernels.engine import kernel_matrix
from shiftmatch.kernels.gaussian import resolve_gamma
from shiftmatch.kernels.landmarks import check_landmarks, kernel_product

_OSQP_MOST_ROWS = 5000


def match_weights(
    X: RowsLike,
    Y: RowsLike,
    gamma: float | None = None,
    max_weight: float = 10,
    ridge: float = 0.01,
    solver: str = "auto",
    *,
    n_landmarks: int | None = None,
) -> Array:
    """Return the weights w of X's rows that minimise MMD²(X, Y) + ridge · mean((w − 1)²).

    Parameters
    ----------
    X, Y : array-like or sparse matrix of shape (n, d) and (m, d)
        The sample to weigh, and the sample that it should resemble.
    gamma : float, optional
        The Gaussian kernel's γ. By default, 1 / the median squared distance.
    max_weight : float, default 10
        No weight is larger. At least 1.
    ridge : float, default 0.01
        Pulls the weights towards 1. Near 0 they pile up on few rows, and solving is slow.
    solver : {"auto", "matrix-free", "osqp"}, default "auto"
        "osqp" factorises the dense kernel matrix, and takes at most 5,000 rows. "auto" chooses it
        only for up to 1,000 rows with a ridge under 1e-4.
    n_landmarks : int, optional
        Approximate the kernel through so many rows, in time linear in the rows. Not with "osqp".

    Returns
    -------
    ndarray of shape (n,)
        Weights from 0 to ``max_weight`` that sum to n.
    """
    X, Y = check_pair(X, Y)
    n = X.shape[0]
    max_weight, ridge = check_max_weight(max_weight), check_number(ridge, "ridge")
    check_choice(solver, "solver", ("auto", "matrix-free", "osqp"))
    if solver == "osqp" and n > _OSQP_MOST_ROWS:
        raise ValueError(
            f"solver='osqp' takes at most {_OSQP_MOST_ROWS:,} rows, but X has {n:,}; "
            "use solver='matrix-free'."
        )
    if (n_landmarks := check_landmarks(n_landmarks)) and solver == "osqp":
        raise ValueError("solver='osqp' uses the exact kernel; leave n_landmarks out.")
    gamma = resolve_gamma(gamma, X, Y)
    product = kernel_product(gamma, n_landmarks, X, Y)
    pull = product(X, Y, np.full(Y.shape[0], 1 / Y.shape[0]))
    problem = WeightProblem(np.full(n, 1 / n), pull, max_weight, ridge)
    if solver == "osqp" or (solver == "auto" and suits_osqp(n, ridge) and not n_landmarks):
        return solve_with_osqp(problem, kernel_matrix(X, X, gamma))
    return solve_matrix_free(problem, lambda u: product(X, X, u))


def check_max_weight(max_weight: float) -> float:
    """Refuse a cap under which no weights can have mean 1."""
    if check_number(max_weight, "max_weight", low=-np.inf) < 1:
        raise ValueError(f"max_weight is {max_weight}, but weights with mean 1 need at least 1.")
    return float(max_weight)
