"""Dual coordinate descent for the problem in ``linear_problem.py``.

The method is that of Hsieh, Chang, Lin, Keerthi and Sundararajan (2008): maximise D over one aᵢ at
a time, in random order, keeping w = Σ aᵢzᵢ. Sweeps visit only the rows near the margin. Between
runs of sweeps, one pass over all rows measures the gap and picks those rows afresh.

The constant column is shared by all rows, so it would shorten every step: by half, for unit rows.
The intercept therefore follows the duals only in part, and catches up between sweeps. This is the
proximal point method on that one coordinate, and has the same optimum.

It stops when the relative duality gap is at most ``tol``, or after ``max_passes`` passes' worth of
work. Once the sweeps have cost as much as the interior-point solver would, that takes over.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from typing import TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from shiftmatch.base.types import Array, Seed
from shiftmatch.base.warn import warn
from shiftmatch.kernels.threads import single_threaded_blas, thread_count
from shiftmatch.svm import _dual_sweep
from shiftmatch.svm.linear_interior import interior_work, solve_interior
from shiftmatch.svm.linear_problem import LinearProblem, Solution

MAX_PASSES = 10_000
_PASSES_BETWEEN_CHECKS = 8  # also bounds the wait for Ctrl-C
_NEGLIGIBLE_WORK = 1e6  # entries read; below this an exact answer is free
# Rows within this many typical violations of the margin stay active. A miss costs only time.
_REACH = 1.5
_INTERCEPT_SHARE = 0.05  # less for a constant that outweighs the rows
_GOAL_SHARE = 0.7  # of the allowed gap, since a sweep only estimates it

# The duals, which are clipped to their bounds, and the last entry of w.
Start: TypeAlias = tuple[Array, float] | None


def solve_all(
    problems: Sequence[LinearProblem],
    starts: Sequence[Start],
    *,
    tol: float,
    seed: int,
    max_passes: int = MAX_PASSES,
) -> list[Solution]:
    """Solve problems side by side, each from its start. Warns if any stops short."""
    cancelled = Event()

    def solve_one(problem: LinearProblem, start: Start) -> Solution:
        return _solve(problem, start, tol, max_passes, seed, cancelled)

    n_threads = min(thread_count(), len(problems))
    with single_threaded_blas(), ThreadPoolExecutor(n_threads) as pool:
        try:
            solutions = list((pool.map if n_threads > 1 else map)(solve_one, problems, starts))
        finally:
            cancelled.set()  # Ctrl-C reaches only this thread

    worst = max(solutions, key=lambda solution: solution.gap)
    if worst.gap > tol:
        warn(
            f"The linear SVM stopped at a relative duality gap of {worst.gap:.2g}, above "
            f"tol={tol:g}, after {worst.passes:.0f} passes. Scale the features, lower C, or raise "
            "tol or max_iter.",
            ConvergenceWarning,
        )
    return solutions


def draw_seed(random_state: Seed) -> int:
    """Return a seed for `solve_all`."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def carry_over(duals: Array, old_bounds: Array, bounds: Array) -> Array:
    """Return a start for new bounds: rows that were on their bound move with it."""
    return np.where((duals >= old_bounds) & (duals > 0), bounds, np.minimum(duals, bounds))


def _solve(
    problem: LinearProblem, start: Start, tol: float, max_passes: int, seed: int, cancelled: Event
) -> Solution:
    newton_work = interior_work(problem)
    newton_passes = newton_work / problem.rows.pass_work if newton_work > _NEGLIGIBLE_WORK else 0
    swept = descend(problem, start, tol, min(newton_passes, max_passes), seed, cancelled)
    if swept.gap <= tol or newton_passes >= max_passes or cancelled.is_set():
        return swept
    exact = solve_interior(problem, cancelled)
    return replace(exact if exact.gap < swept.gap else swept, passes=swept.passes + exact.passes)


def descend(
    problem: LinearProblem,
    start: Start,
    tol: float,
    max_passes: float,
    seed: int,
    cancelled: Event,
) -> Solution:
    """Run coordinate descent alone."""
    rows, bounds = problem.rows, problem.bounds
    duals = np.zeros(rows.n_rows) if start is None else np.clip(start[0], 0, bounds)
    coef = problem.coef(duals)
    coef[-1] = 0.0 if start is None else start[1]
    seeds = np.random.default_rng(seed)
    share = _INTERCEPT_SHARE / max(1.0, rows.bias**2 / max(1.0, rows.norms.mean()))
    passes, last_gap = 0.0, np.inf
    while True:
        excess = problem.excess(coef) if coef.any() else np.full(rows.n_rows, -1.0)
        dual_offset = rows.bias * (duals * problem.signs).sum()
        objective, gap = problem.objectives(coef, excess, duals, np.append(coef[:-1], dual_offset))
        if gap <= tol or passes >= max_passes or cancelled.is_set():
            return Solution(coef, duals, objective, gap, passes)
        if gap >= last_gap:
            share = min(2 * share, 1.0)  # towards plain descent, which always converges
        last_gap = gap

        active, slack = _rows_near_margin(excess, duals, bounds)
        work = _dual_sweep.sweep(
            *rows.arguments,
            *(rows.norms, problem.signs, bounds, duals, coef, active),
            dual_offset=dual_offset,
            share=share,
            slack=slack,
            reach=_REACH,
            goal=_GOAL_SHARE * tol * objective,
            budget=min(_PASSES_BETWEEN_CHECKS, max_passes - passes) * rows.pass_work,
            seed=int(seeds.integers(2**63)),
        )
        passes += 1 + work / rows.pass_work


def _rows_near_margin(excess: Array, duals: Array, bounds: Array) -> tuple[Array, float]:
    """Return the rows that violate the optimality conditions or nearly do, and how nearly."""
    safety = np.where(duals == 0, excess, np.where(duals == bounds, -excess, -np.abs(excess)))
    safety[bounds == 0] = np.inf
    violations = safety[safety <= 0]
    slack = _REACH * float(np.sqrt(np.square(violations).sum() / max(len(violations), 1)))
    return np.flatnonzero(safety <= slack).astype(np.int64, copy=False), slack
