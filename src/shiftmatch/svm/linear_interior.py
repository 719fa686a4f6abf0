"""An interior-point solver for linear SVMs with few rows or few features.

Coordinate descent crawls on rows that are long or far from the origin, as in an unscaled table.
Newton steps do not mind. With the symbols of ``linear_problem.py``, losses ξ, surpluses s and
room r = U − a, all positive, Mehrotra's predictor and corrector follow

    w = Zᵀa,    Zw + ξ − s = 1,    a∘s = r∘ξ = μ

as μ falls to 0. A step solves one system I + ZᵀD⁻¹Z, with D = s/a + ξ/r, whose side is the smaller
of Z's two. It stops at a relative gap of 1e-13, or when rounding ends its progress.
"""

from threading import Event

import numpy as np
from scipy import linalg, sparse

from shiftmatch.base.rows import row_blocks, take_rows
from shiftmatch.base.types import Array
from shiftmatch.svm.linear_problem import LinearProblem, LinearRows, Solution

_MAX_SIDE = 3000
_MAX_STEPS = 200
_USUAL_STEPS = 25
_ROUNDING_GAP = 1e-13
_STEP_SHARE = 0.99  # of the way to the boundary


def interior_work(problem: LinearProblem) -> float:
    """Estimate the time to solve, as the entries that a sweep reads in that time."""
    n_rows = np.count_nonzero(problem.bounds)
    side = min(n_rows, problem.rows.n_coefs)
    # A matrix product is about 8 times as quick, and a row's vector updates cost about 200.
    return _USUAL_STEPS * float(n_rows) * (side**2 / 8 + 200) if side <= _MAX_SIDE else np.inf


def solve_interior(problem: LinearProblem, cancelled: Event) -> Solution:
    """Solve as exactly as rounding allows."""
    used = problem.bounds > 0
    rows = problem.rows
    if not used.all():
        rows = LinearRows(take_rows(rows.X, used), rows.bias)
    wide = rows.n_coefs > rows.n_rows
    reduced = LinearProblem(
        _in_row_space(rows) if wide else rows, problem.signs[used], problem.bounds[used]
    )
    found = _follow_path(reduced, cancelled)

    duals = np.zeros(len(used))
    duals[used] = found.duals
    dual_coef = problem.coef(duals)
    coef = dual_coef if wide else found.coef
    objective, gap = problem.objectives(coef, problem.excess(coef), duals, dual_coef)
    return Solution(coef, duals, objective, gap, found.passes)


def _in_row_space(rows: LinearRows) -> LinearRows:
    """Return rows with the same inner products, and no more features than rows."""
    X = rows.X.astype(np.float64, copy=False)
    products = X @ X.T
    values, vectors = linalg.eigh(products.toarray() if sparse.issparse(X) else products)
    return LinearRows(vectors * np.sqrt(np.maximum(values, 0)), rows.bias)


def _follow_path(problem: LinearProblem, cancelled: Event) -> Solution:
    coef = np.zeros(problem.rows.n_coefs)
    ones = np.ones_like(problem.bounds)
    point = np.array([problem.bounds / 2, problem.bounds / 2, ones, 2 * ones])  # a, r, s, ξ
    best = Solution(coef, 0 * ones, float(problem.bounds.sum()), 1.0, 0)
    for step in range(1, _MAX_STEPS + 1):
        duals = np.minimum(point[0], problem.bounds)
        excess, dual_coef = problem.excess(coef), problem.coef(duals)
        objective, gap = problem.objectives(coef, excess, duals, dual_coef)
        if gap < best.gap:
            best = Solution(coef, duals, objective, gap, step)
        path_ended = (point[:2] * point[2:]).sum() < _ROUNDING_GAP * objective / 100
        if gap <= _ROUNDING_GAP or path_ended or cancelled.is_set():
            break
        try:
            coef_change, change = _newton_step(problem, point, excess, dual_coef - coef)
        except linalg.LinAlgError:
            break
        length = min(1.0, _STEP_SHARE * _longest_step(point, change))
        coef, point = coef + length * coef_change, point + length * change
    return best


def _newton_step(
    problem: LinearProblem, point: Array, excess: Array, coef_residual: Array
) -> tuple[Array, Array]:
    """Return the corrected changes of w and of (a, r, s, ξ)."""
    boxes, multipliers = point[:2], point[2:]
    ratios = multipliers / boxes
    scale = 1 / ratios.sum(axis=0)
    factor = linalg.cho_factor(_normal_matrix(problem.rows, scale), check_finite=False)

    def direction(products: Array) -> tuple[Array, Array]:
        """The step after which a∘s and r∘ξ equal ``products``, to first order."""
        aims = products / boxes
        right = aims[0] - aims[1] - excess
        coef_right = problem.coef(scale * right) + coef_residual
        coef_change = linalg.cho_solve(factor, coef_right, check_finite=False)
        dual_change = scale * (right - problem.signs * problem.rows.scores(coef_change))
        box_change = np.array([dual_change, -dual_change])
        return coef_change, np.vstack([box_change, aims - multipliers - ratios * box_change])

    _, change = direction(np.zeros_like(boxes))
    ahead = point + min(1.0, _longest_step(point, change)) * change
    now, predicted = (boxes * multipliers).mean(), (ahead[:2] * ahead[2:]).mean()
    return direction(now * (predicted / now) ** 3 - change[:2] * change[2:])


def _normal_matrix(rows: LinearRows, scale: Array) -> Array:
    """Return I + Zᵀ·diag(scale)·Z, a block of rows at a time."""
    matrix = np.eye(rows.n_coefs)
    for block in row_blocks(rows.n_rows, rows.n_coefs):
        X = rows.X[block].toarray() if sparse.issparse(rows.X) else rows.X[block]
        Z = np.column_stack([X, np.full(len(X), rows.bias)])
        Z *= np.sqrt(scale[block, None])
        matrix += Z.T @ Z
    return matrix


def _longest_step(point: Array, change: Array) -> float:
    """How far ``point`` can move along ``change`` and stay positive."""
    fastest_fall = float(-(change / point).min())
    return 1 / fastest_fall if fastest_fall > 0 else np.inf
