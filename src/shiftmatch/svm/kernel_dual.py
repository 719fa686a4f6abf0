"""One kernel SVM for each class against the rest, solved by the core's SMO.

Machine m has labels y = ±1 and maximises yᵀβ − ½ βᵀKβ, with Σβ = 0 and 0 ≤ yᵢβᵢ ≤ capᵢ. It scores
a row by Σ βᵢ k(xᵢ, x) + b, and stops when no pair of rows violates optimality by more than ``tol``.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base.outcomes import NEVER
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.warn import warn
from shiftmatch.kernels.engine import solve_duals

# So few rows are solved to rounding in microseconds, and then a weight of 2 is a repeated row.
_TINY_ROWS, _TINY_TOLERANCE = 64, 1e-11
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
    goal = min(tol, _TINY_TOLERANCE) if len(caps) <= _TINY_ROWS else tol
    beta, gradient, outcomes = solve_duals(
        X, gamma, signs, caps, start, goal, step_limit(max_steps, len(caps)), cache_mb * 2**20
    )
    return certified(beta, gradient, outcomes, signs, caps, tol)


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
