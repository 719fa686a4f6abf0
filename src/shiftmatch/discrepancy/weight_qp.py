"""The weight problem, and its two solvers.

Source row i has a share pᵢ of the source (Σp = 1) and gets a weight wᵢ. With u = p∘w,

    minimise  ½ uᵀKu − uᵀh + ½ ρ Σ pᵢ(wᵢ − 1)²   with  Σu = 1  and  0 ≤ w ≤ B.

If hᵢ is row i's mean kernel value to the target, this is ½ (MMD² + ridge) up to a constant; DMM
subtracts each row's loss from h. In the inner product that p weighs, the gradient is
g = Ku − h + ρ(w − 1), and the condition number is at most 1 + 1/ρ at any number of rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base.types import Array
from shiftmatch.base.warn import warn
from shiftmatch.kernels.engine import solve_weights

_MAX_PRODUCTS = 3000


@dataclass(frozen=True)
class WeightProblem:
    """The symbols p, h, B and ρ above."""

    shares: Array
    pull: Array
    max_weight: float
    ridge: float


def suits_osqp(n_rows: int, ridge: float) -> bool:
    """Whether a problem is small and ill-conditioned. benchmarks/weight_solvers.py measures it."""
    return n_rows <= 1000 and ridge < 1e-4


def solve_matrix_free(
    problem: WeightProblem,
    product: Callable[[Array], Array],
    start: Array | None = None,
    tol: float = 1e-4,
) -> Array:
    """Solve in the core by spectral projected gradient, given u ↦ Ku.

    It stops when a projected step of about the distance to the optimum moves no weight by more than
    ``tol``. ``start`` need not be feasible.
    """
    start = np.ones(len(problem.shares)) if start is None else start
    limits = problem.max_weight, problem.ridge, tol, _MAX_PRODUCTS
    weights, converged = solve_weights(product, (problem.shares, problem.pull, start), *limits)
    if not converged:
        message = "The weight solver stopped before it converged. A larger ridge helps."
        warn(message, ConvergenceWarning)
    return weights


def solve_with_osqp(problem: WeightProblem, K: Array, tol: float = 1e-4) -> Array:
    """Solve with OSQP on the dense K, to residuals of 1e-7, and project onto the constraints.

    A nearly singular K may keep it from that. `solve_matrix_free` then goes on to ``tol``.
    """
    import osqp  # slow to load, and rarely needed

    n = len(K)
    scaled = n * problem.shares  # keeps OSQP's numbers near 1
    hessian = scaled[:, None] * K * (scaled / n) + np.diag(problem.ridge * scaled)
    solver = osqp.OSQP()
    solver.setup(
        P=sparse.csc_matrix(np.triu(hessian)),
        q=-scaled * (problem.pull + problem.ridge),
        A=sparse.vstack([sparse.csc_matrix(scaled), sparse.identity(n)], format="csc"),
        l=np.concatenate([[n], np.zeros(n)]),
        u=np.concatenate([[n], np.full(n, problem.max_weight)]),
        eps_abs=1e-7,
        eps_rel=1e-9,
        max_iter=20_000,
        polishing=True,
        verbose=False,
    )
    result = solver.solve(raise_error=False)
    if result.info.status == "interrupted":
        raise KeyboardInterrupt
    start = result.x if np.isfinite(result.x).all() else None
    return solve_matrix_free(
        problem, K.dot, start, np.inf if result.info.status == "solved" else tol
    )
