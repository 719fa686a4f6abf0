"""Kernel SVMs on a Dask collection: the cells of svm/kernel_cells.py, in a model of bounded size.

The cells are placed on a sample, a shuffle brings each its rows, and a worker solves it. While the
support vectors fit in ``model_values``, that is all. Past that, the cells grow in place of their
number. A large cell deals its rows into b bags of the usual size, solves each with its caps times
√b, and takes the mean of their functions. That mean is then moved onto the centres of small groups
of its support vectors (kernels/moving.py). The solver stops as a cell's does, or where cells
have several bags, at a violation of ``bag_tolerance``.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.grouping import group_means, small_groups
from shiftmatch.base.rows import align_like, spaced_rows, stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.warn import silenced, warn
from shiftmatch.kernels.moving import MOST_CENTRES, moved
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.partitions.population import AllRows
from shiftmatch.partitions.shuffle import map_cells
from shiftmatch.svm.cells import Partition, places_by_cell
from shiftmatch.svm.kernel_cells import CellMachines, CellRecord
from shiftmatch.svm.kernel_dual import ROUGH_TOLERANCE, class_signs, solve_machines

_CELL_VALUES = 1 << 24  # a cell with more keeps a random part of its rows, to fit any worker
_TASK_VALUES, _TASK_BAGS = 1 << 23, 16
_ROW_EXTRAS = 6  # a row's class, weight and position, in values of four bytes
_PLACING_ROWS = 50  # of the sample, at least, for each cell
_GROUPING_DIRECTIONS = 32


def solve_on_partitions(
    sample: Dataset,
    rows: AllRows,
    n_classes: int,
    C: float,
    gamma: float,
    *,
    tol: float,
    max_steps: int | None,
    cache_mb: float,
    rng: np.random.Generator,
) -> tuple[CellMachines, Rows]:
    """Return the machines and their points. ``sample`` has some of the rows, all with weight."""
    tuned, X = defaults.current, sample.X
    signs = class_signs(sample.y, n_classes)
    width = 2 * X.nnz / len(sample) if sparse.issparse(X) else X.shape[1]
    # A point also has two indices, and two coefficients for each machine.
    most_points = tuned.model_values / (width + 4 + 4 * len(signs))
    limits = (
        rows.count / tuned.cell_rows,
        most_points / tuned.cell_centres,
        len(sample) / _PLACING_ROWS,
    )
    order, caps = rng.permutation(len(sample)), C * sample.weight
    partition = Partition.of(
        X, order, signs, caps, gamma, count=int(np.ceil(min(limits))), cache_mb=cache_mb, rng=rng
    )

    n_cells, bag_rows = len(partition.centres), tuned.cell_overlap * tuned.cell_rows
    ids = partition.nearest(X, np.arange(len(sample)), tuned.cell_overlap)[0]
    sizes = (np.bincount(ids.ravel(), minlength=n_cells) + 1) * rows.count / len(sample)
    largest = max(_CELL_VALUES / (width + _ROW_EXTRAS), bag_rows)
    shares = np.bincount(sample.y, sample.weight, n_classes) / sample.weight.sum()
    seed = int(rng.integers(2**31))
    assignment = _Assignment(
        partition,
        ids.shape[1],
        X[:0].copy(),
        np.minimum(largest / sizes, 1),
        np.maximum(1 / (4 * n_classes * np.maximum(shares, 1e-12)), 1),
        float(np.median(sample.weight)),
        seed,
    )
    tol = max(tol, tuned.bag_tolerance if sizes.mean() > 2 * bag_rows else ROUGH_TOLERANCE)
    options = {"tol": tol, "max_steps": max_steps, "cache_mb": cache_mb}
    solver = _CellSolver(
        partition,
        n_classes,
        C,
        gamma,
        options,
        bag_rows,
        tuned.bag_power,
        int(most_points / n_cells),
        seed,
    )
    task_rows = min(_TASK_VALUES / (width + _ROW_EXTRAS), _TASK_BAGS * bag_rows)
    firsts = np.unique(np.cumsum(np.minimum(sizes, largest)) // task_rows, return_index=True)[1]
    title = f"cells of {X.shape[1]:,} columns"
    solved = map_cells(rows, assignment.split, solver.solve, [*firsts.tolist(), n_cells], title)
    partition = replace(partition, centres=partition.centres[[*solved]])  # of those that have rows
    return _joined(partition, [*solved.values()], ids.shape[1], tol)


@dataclass(frozen=True)
class _Assignment:
    partition: Partition
    overlap: int
    like: Rows  # the sample's format and precision
    kept: Array  # the part of each cell's rows
    class_boosts: Array  # by which a rare class's rows are likelier to be kept, as heavy rows are
    usual_weight: float
    seed: int

    def split(self, data: Dataset) -> Iterator[tuple[int, Dataset]]:
        data = replace(data, X=align_like(data.X, self.like))
        with single_threaded_blas():
            ids = self.partition.nearest(data.X, np.arange(len(data)), self.overlap)[0]
        rng = np.random.default_rng([self.seed, abs(int(data.index[0]))])
        boosts = self.class_boosts[data.y] * np.maximum(data.weight / self.usual_weight, 1)
        for cell, places in enumerate(places_by_cell(ids, len(self.kept))):
            members = places // self.overlap
            chances = np.minimum(self.kept[cell] * boosts[members], 1)
            is_kept = rng.random(len(members)) < chances
            if len(own := data.take(members[is_kept])):
                yield cell, replace(own, weight=own.weight * self.kept[cell] / chances[is_kept])


class _Solution(NamedTuple):
    points: Rows
    positions: Array  # of a row behind each point
    coefficients: Array
    record: CellRecord


@dataclass(frozen=True)
class _CellSolver:
    partition: Partition
    n_classes: int
    C: float
    gamma: float
    options: dict[str, Any]
    bag_rows: int
    bag_power: float
    most_points: int
    seed: int

    def solve(self, cell: int, data: Dataset) -> _Solution:
        n_bags = max(round(len(data) / self.bag_rows), 1)
        rng = np.random.default_rng([self.seed, cell])
        dealt = np.lexsort((rng.random(len(data)), data.y))  # so each bag has its part of a class
        signs = class_signs(data.y, self.n_classes)
        caps = self.C * n_bags**self.bag_power * data.weight
        beta, records = np.zeros(signs.shape), []
        for bag in (dealt[first::n_bags] for first in range(n_bags)):
            with silenced(ConvergenceWarning):  # the client gives it
                fit = solve_machines(
                    data.X[bag], signs.take(bag, axis=1), caps[bag], self.gamma, **self.options
                )
            beta[:, bag] = fit.beta / n_bags
            records.append(CellRecord.of(fit))
        support = np.flatnonzero(beta.any(axis=0))
        bounded = self._bounded(data.take(support), beta.T[support])
        return _Solution(*bounded, CellRecord.pooled(records))

    def _bounded(self, support: Dataset, coefficients: Array) -> tuple[Rows, Array, Array]:
        """Return nearly the same function on few enough points. Sparse means would fill up."""
        if len(support) <= self.most_points:
            return support.X, support.index, coefficients
        most, everyone = min(self.most_points, MOST_CENTRES), np.arange(len(support))
        with single_threaded_blas():
            if sparse.issparse(support.X):
                firsts = spaced_rows(everyone, most)
                points = support.X[firsts]
            else:
                places = np.concatenate(list(self.partition.places(support.X, everyone)))
                size = -(-len(support) // most)
                groups = small_groups(places[:, :_GROUPING_DIRECTIONS], support.y, size)
                firsts = np.unique(groups, return_index=True)[1]
                points = group_means(support.X, groups)
        moved_coefficients = moved(support.X, coefficients, points, self.gamma, "f4")
        return points, support.index[firsts], moved_coefficients


def _joined(
    partition: Partition, solutions: list[_Solution], overlap: int, tol: float
) -> tuple[CellMachines, Rows]:
    points, positions, coefficients, records = zip(*solutions, strict=True)
    if (violation := max(record.violation.max() for record in records)) > tol:
        message = f"The SVM solver stopped at a violation of {violation:.2g}, above {tol:g}."
        warn(f"{message} Scale the features, lower C, or raise max_iter.", ConvergenceWarning)
    support = np.concatenate(positions)
    places = np.arange(len(support))
    machines = CellMachines.of(partition, support, places, coefficients, records, overlap)
    return machines, stack_rows(*points)
