"""Kernel SVMs in time near-linear in the rows: the dual of svm/kernel_dual.py, cell by cell.

Each row joins its two nearest cells, and each cell solves the dual on its own rows, with the same γ
and caps. A cell's cost is bounded, and their number grows with the rows. Each stops at a violation
of ``tol``, or of 0.1 if that is larger: leaving out the far rows changes its scores by more.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from shiftmatch.base import defaults, progress
from shiftmatch.base.outcomes import NEVER
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import solve_duals
from shiftmatch.kernels.tasks import map_tasks
from shiftmatch.svm.cells import Cells, Partition, places_by_cell
from shiftmatch.svm.kernel_dual import ROUGH_TOLERANCE, Machines, certified, step_limit


def largest_cell() -> int:
    return 3 * defaults.current.cell_overlap * defaults.current.cell_rows


class CellRecord(NamedTuple):
    """The intercepts and the certificates of one cell's machines."""

    intercept: Array
    objective: Array
    duality_gap: Array
    violation: Array
    steps: Array

    @classmethod
    def of(cls, fit: Machines) -> Self:
        return cls(fit.intercept, fit.objective, fit.duality_gap, fit.violation, fit.steps)

    @classmethod
    def pooled(cls, records: Sequence["CellRecord"]) -> Self:
        """Return the mean intercepts, the worst violations, and the sums of the others."""
        intercepts, objectives, gaps, violations, steps = map(np.array, zip(*records, strict=True))
        mean = np.where((intercepts == NEVER).all(axis=0), NEVER, _mild(intercepts).mean(axis=0))
        sums = objectives.sum(axis=0), gaps.sum(axis=0)
        return cls(mean, *sums, violations.max(axis=0), steps.sum(axis=0))


def _mild(intercepts: Array) -> Array:
    """A class that one cell lacks must not veto its neighbours."""
    return np.where(intercepts == NEVER, -1, intercepts)


@dataclass(frozen=True)
class CellMachines:
    """The cells, and their duals and certificates averaged or summed into one for each machine."""

    cells: Cells
    support: Array
    beta: Array
    record: CellRecord

    @classmethod
    def of(
        cls,
        partition: Partition,
        support: Array,
        places: Array,
        coefficients: Sequence[Array],
        records: Sequence[CellRecord],
        overlap: int,
    ) -> Self:
        """``places`` are in ``support``, and are those of each cell's ``coefficients`` in turn."""
        starts = np.cumsum([0, *map(len, coefficients)])
        intercepts = _mild(np.array([record.intercept for record in records]))
        cells = Cells(partition, starts, places, np.concatenate(coefficients), intercepts)
        sums = [np.bincount(places, column, len(support)) for column in cells.coefficients.T]
        whole = CellRecord.pooled(records)
        whole = whole._replace(
            intercept=np.where(whole.intercept == NEVER, NEVER, 0.0),
            objective=whole.objective / overlap,
            duality_gap=whole.duality_gap / overlap,
        )
        return cls(cells, support, np.array(sums) / overlap, whole)


def solve_in_cells(
    X: Rows,
    signs: Array,
    caps: Array,
    gamma: float,
    *,
    tol: float,
    max_steps: int | None,
    cache_mb: float,
    rng: np.random.Generator,
) -> CellMachines:
    """Solve every machine on the rows of positive cap. X is read a cell at a time."""
    report, tol = progress.stage(f"cells of {X.shape[1]:,} columns"), max(tol, ROUGH_TOLERANCE)
    used = np.flatnonzero(caps)
    count = -(-len(used) // defaults.current.cell_rows)
    partition = Partition.of(
        X, rng.permutation(used), signs, caps, gamma, count=count, cache_mb=cache_mb, rng=rng
    )
    ids = partition.nearest(X, used, defaults.current.cell_overlap)[0]
    members = [used[at // ids.shape[1]] for at in places_by_cell(ids, len(partition.centres))]
    partition = replace(partition, centres=partition.centres[[len(m) > 0 for m in members]])
    problems = [_thinned(rows, caps[rows], rng) for rows in members if len(rows)]

    def tasks() -> Iterator[tuple[Any, ...]]:
        for rows, bounds in problems:
            own, limit = signs.take(rows, axis=1), step_limit(max_steps, len(rows))
            yield X[rows], gamma, own, bounds, np.zeros(own.shape), tol, limit, cache_mb * 2**20

    supports, coefficients, records = [], [], []
    with closing(map_tasks(solve_duals, tasks())) as solutions:
        for (rows, bounds), (beta, gradient, outcomes) in zip(problems, solutions, strict=True):
            fit = certified(beta, gradient, outcomes, signs.take(rows, axis=1), bounds, tol)
            supporting = fit.beta.any(axis=0)
            supports.append(rows[supporting])
            coefficients.append(fit.beta.T[supporting])
            records.append(CellRecord.of(fit))
            report(len(records), len(problems))
    support, places = np.unique(np.concatenate(supports), return_inverse=True)
    return CellMachines.of(partition, support, places, coefficients, records, ids.shape[1])


def _thinned(rows: Array, caps: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Equal rows cannot be cut apart, so a cell that they swell is sampled by priority.

    That keeps every heavy row, and each row's cap in expectation (Duffield, Lund and Thorup, 2007).
    """
    if len(rows) <= largest_cell():
        return rows, caps
    priorities = caps / (1 - rng.random(len(rows)))
    order = np.argsort(-priorities)
    kept = np.sort(order[: largest_cell()])
    return rows[kept], np.maximum(caps[kept], priorities[order[largest_cell()]])
