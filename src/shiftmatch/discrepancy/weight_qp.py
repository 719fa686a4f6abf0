"""The weight problem, and its two solvers.

Source row i has a share pᵢ of the source (Σp = 1) and gets a weight wᵢ. With u = p∘w,

    minimise  ½ uᵀKu − uᵀh + ½ ρ Σ pᵢ(wᵢ − 1)²   with  Σu = 1  and  0 ≤ w ≤ B.

If hᵢ is row i's mean kernel value to the target, this is ½ (MMD² + ridge) up to a constant; DMM
subtracts each row's loss from h. In the inner product that p weighs, the gradient is
g = Ku − h + ρ(w − 1), and the condition number is at most 1 + 1/ρ at any number of rows.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base.types import Array
from shiftmatch.base.warn import warn

_MAX_PRODUCTS = 3000
_MEMORY = 10
# Below this ridge the weights are barely determined, and the tolerance bounds the gradient instead.
_LEAST_TOLERANCE_RIDGE = 0.01


@dataclass(frozen=True)
class WeightProblem:
    """The symbols p, h, B and ρ above."""

    shares: Array
    pull: Array
    max_weight: float
    ridge: float

    def project(self, point: Array) -> Array:
        """Return the nearest feasible weights: shifted by one constant, then clipped."""
        cap = min(self.max_weight, 1 / self.shares.min())

        # SciPy ties the function into a reference cycle, so a closure would keep every point alive.
        def excess(shift: float, point: Array) -> float:
            return float(self.shares @ np.clip(point - shift, 0, cap)) - 1

        lowest = point.min() - 1
        if excess(lowest, point) <= 0:  # only by rounding, when all weights must be 1
            return np.ones_like(point)
        shift = optimize.brentq(excess, lowest, point.max(), (point,), xtol=1e-14, maxiter=500)
        return np.clip(point - shift, 0, cap)


def suits_osqp(n_rows: int, ridge: float) -> bool:
    """Whether a problem is small and ill-conditioned. docs/performance.md has the measurements."""
    return n_rows <= 1000 and ridge < 1e-4


def solve_matrix_free(
    problem: WeightProblem,
    product: Callable[[Array], Array],
    start: Array | None = None,
    tol: float = 1e-4,
) -> Array:
    """Solve by spectral projected gradient (Birgin, Martínez and Raydan, 2000), given u ↦ Ku.

    Each iteration takes one product. It stops when a projected step of length 1/ρ, about the
    distance to the optimum, moves no weight by more than ``tol``.
    """
    p, ridge = problem.shares, problem.ridge
    weights = np.ones(len(p)) if start is None else start
    gradient = product(p * weights) - problem.pull + ridge * (weights - 1)
    probe = 1 / max(ridge, _LEAST_TOLERANCE_RIDGE)
    step = 1 / (ridge + 0.1)
    objective, recent = 0.0, deque([0.0], maxlen=_MEMORY)
    for _ in range(_MAX_PRODUCTS):
        gradient -= p @ gradient  # the constraint absorbs a constant
        distance = np.abs(problem.project(weights - probe * gradient) - weights).max()
        if distance <= tol:
            return weights
        direction = problem.project(weights - step * gradient) - weights
        change = product(p * direction) + ridge * direction
        slope, curvature = float((p * direction) @ gradient), float((p * direction) @ change)
        if slope >= 0:
            break
        # The objective may rise for a while: forcing it down each time makes the method crawl.
        acceptable = objective + slope + curvature / 2 <= max(recent) + 1e-4 * slope
        length = 1.0 if acceptable else -slope / curvature
        weights = np.clip(weights + length * direction, 0, problem.max_weight)
        gradient += length * change
        objective += length * slope + length**2 * curvature / 2
        recent.append(objective)
        step = min(float((p * direction) @ direction) / max(curvature, 1e-300), 1e8)
    warn(
        f"The weight solver stopped before it converged: the weights may be off by {distance:.2g}. "
        "A larger ridge helps.",
        ConvergenceWarning,
    )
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
    weights = problem.project(result.x if np.isfinite(result.x).all() else np.ones(n))
    if result.info.status == "solved":
        return weights
    return solve_matrix_free(problem, K.dot, weights, tol)
