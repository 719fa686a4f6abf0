"""One kernel SVM for each class against the rest, solved by the core's SMO.

Machine m has labels y = ±1 and maximises yᵀβ − ½ βᵀKβ, with Σβ = 0 and 0 ≤ yᵢβᵢ ≤ capᵢ. It scores
a row by Σ βᵢ k(xᵢ, x) + b, and stops when no pair of rows violates optimality by more than ``tol``.
Many float64 rows are first solved in float32, which is twice as fast, and then finished in float64.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base.outcomes import NEVER
from shiftmatch.base.rows import CACHED_VALUES, row_blocks
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.warn import warn
from shiftmatch.kernels.engine import solve_duals

# So few rows are solved to rounding in microseconds, and then a weight of 2 is a repeated row.
_TINY_ROWS, _TINY_TOLERANCE = 64, 1e-11
_TWO_STAGE_ROWS = 5000  # from which a first stage in float32 pays for its copy
_FLOAT32_REACH = 1000  # the largest value that it takes, in widths of the kernel
_FLOAT32_STEPS, _FLOAT32_TOLERANCE = 20, 1e-4  # the most steps for each row, and the least tol
ROUGH_TOLERANCE = 0.1  # of the margin; it changes hardly any prediction


@dataclass(frozen=True)
class Machines:
    """Solved duals and their certificates. The first axis runs over the machines."""

    beta: Array
    intercept: Array
    caps: Array
    slack: Array  # 1 − y·score for each row; its positive part is the hinge loss
    objective: Array  # the dual's value
    violation: Array
    steps: Array

    @property
    def duality_gap(self) -> Array:
        """The primal objective minus the dual one."""
        return np.maximum(self.slack, 0) @ self.caps - np.sum(
            np.abs(self.beta) * self.slack, axis=1
        )


def class_signs(codes: Array, n_classes: int) -> Array:
    """Return each machine's labels. Two classes share one machine, positive for the second."""
    positives = np.arange(1 if n_classes == 2 else 0, n_classes)
    return np.where(codes == positives[:, None], 1, -1).astype(np.int8)


def solve_machines(
    X: Rows,
    signs: Array,
    caps: Array,
    gamma: float | None,
    *,
    tol: float = 1e-3,
    max_steps: int | None = None,
    cache_mb: float = 256,
    start: Array | None = None,
) -> Machines:
    """Solve every machine, from zero or from the duals ``start`` of a similar problem."""
    start = np.zeros(signs.shape) if start is None else _make_feasible(start, signs, caps)
    limit, first_steps = step_limit(max_steps, len(caps)), np.zeros(len(signs), int)
    if len(caps) >= _TWO_STAGE_ROWS and (single := _in_float32(X, gamma)) is not None:
        most = min(limit // 2, _FLOAT32_STEPS * len(caps))
        start, _, outcomes = solve_duals(
            single, 1.0, signs, caps, start, max(tol, _FLOAT32_TOLERANCE), most, cache_mb * 2**20
        )
        first_steps += [steps for _, steps, *_ in outcomes]
        del single
    goal, left = _goal(tol, len(caps)), limit - int(first_steps.max())
    solved = solve_duals(X, gamma, signs, caps, start, goal, left, cache_mb * 2**20)
    machines = certified(*solved, signs, caps, tol)
    return replace(machines, steps=machines.steps + first_steps)


def solve_for_each(
    X: Rows,
    signs: Array,
    all_caps: Array,
    gamma: float,
    *,
    tol: float,
    cache_mb: float,
    is_rough: bool,
) -> list[Machines]:
    """Solve every machine under each row of caps. They share the kernel's values.

    With ``is_rough`` those may be computed in float32, and the certificates are then of them.
    """
    m, n = signs.shape
    if is_rough and (single := _in_float32(X, gamma)) is not None:
        X, gamma = single, 1.0
    signed, capped = np.tile(signs, (len(all_caps), 1)), np.repeat(all_caps, m, axis=0)
    limits = _goal(tol, n), step_limit(None, n), cache_mb * 2**20
    beta, gradient, outcomes = solve_duals(X, gamma, signed, capped, 0 * capped, *limits)
    parts = [slice(first, first + m) for first in range(0, len(signed), m)]
    return [
        certified(beta[part], gradient[part], outcomes[part], signs, caps, tol)
        for part, caps in zip(parts, all_caps, strict=True)
    ]


def _goal(tol: float, n_rows: int) -> float:
    return min(tol, _TINY_TOLERANCE) if n_rows <= _TINY_ROWS else tol


def _in_float32(X: Rows, gamma: float | None) -> Array | None:
    """Return float64 rows in the kernel's own unit, if float32 has digits enough for them."""
    if gamma is None or sparse.issparse(X) or X.dtype == np.float32:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        mean, blocks = X.mean(axis=0), row_blocks(len(X), X.shape[1], CACHED_VALUES)
        single = np.concatenate([((X[rows] - mean) * gamma**0.5).astype("f4") for rows in blocks])
    return single if max(single.max(), -single.min()) < _FLOAT32_REACH else None


def step_limit(max_steps: int | None, n_rows: int) -> int:
    """Return the given limit, or one that only a solver in trouble reaches."""
    return max_steps or max(10_000_000, 1000 * n_rows)


def certified(
    beta: Array,
    gradient: Array,
    outcomes: list[tuple[str, int, float, float]],
    signs: Array,
    caps: Array,
    tol: float,
) -> Machines:
    """Return the core's solution with its certificates, and warn if it stopped short."""
    status, steps, violation, intercept = map(np.array, zip(*outcomes, strict=True))
    if not (np.isfinite(gradient).all() and np.isfinite(intercept).all()):
        raise ValueError("The SVM overflowed: the features, C or the weights are too large.")
    if violation.max() > tol:
        cause = "stalled" if status[violation.argmax()] == "stalled" else "reached its step limit"
        warn(
            f"The SVM solver {cause} at a violation of {violation.max():.2g}, above tol={tol:g}. "
            "Scale the features, lower C, or raise tol or max_iter.",
            ConvergenceWarning,
        )
    slack = signs * (gradient - intercept[:, None])
    objective = np.sum(beta * (signs + gradient), axis=1) / 2
    intercept[(signs > 0) @ caps == 0] = NEVER
    return Machines(beta, intercept, caps, slack, objective, violation, steps)


def _make_feasible(beta: Array, signs: Array, caps: Array) -> Array:
    """Clip to the box, then take the imbalance off the heavier side, sparing rows at a bound."""
    size = np.clip(signs * beta, 0, caps)
    for spared in (size >= caps, False):
        imbalance = np.sum(signs * size, axis=1, keepdims=True)
        giving = np.where((signs * imbalance > 0) & ~np.asarray(spared), size, 0)
        available = np.maximum(giving.sum(axis=1, keepdims=True), np.abs(imbalance))
        size = size - giving * np.abs(imbalance) / np.where(available > 0, available, 1)
    return signs * np.maximum(size, 0)
