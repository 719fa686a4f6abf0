"""The registration: a map and weights that are learnt together, at the scale of clusters.

Each source class is cut into k-means cells, with means μⱼ and masses wⱼ. The target's rows are
taken to be a mixture of Gaussians, with one covariance W, around the moved means mⱼ. An EM step

1. matches each row to the cells by wⱼ·N(x; mⱼ, 2W), times the squared probability that the row's
   neighbours give the cell's class, without which whole classes can change places;
2. pulls each cell's matched mass a part of the way to wⱼ, so that a cell can lose its mass;
3. sets mⱼ − μⱼ to the posterior mean of a Gaussian process, whose kernel is affine;
4. renews W from the residuals.

The number of steps is fixed. Results are averaged over several numbers of cells.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.dataset import UNLABELLED, Dataset
from shiftmatch.base.types import Array, Rows
from shiftmatch.diagnostics.shift import smoothed_over
from shiftmatch.kernels.centres import cluster_centres, nearest_centres

_SCALINGS, _SMOOTHING_STEPS = 5, 10  # in each step
_CELL_ROWS = 4  # at least, on average


class Registration(NamedTuple):
    moves: Array  # of each source row, with its cells
    proba: Array  # of each target row's class


class _Cells(NamedTuple):
    of_rows: Array
    means: Array
    masses: Array
    classes: Array  # one-hot


def prepare_registration(
    source: Dataset, target: Dataset, graph: Rows, purity: float, rng: np.random.Generator
) -> Callable[[], Registration]:
    """Cut the cells, and return the rest of the work, which draws no random number.

    The rows are float32, with a total variance near 1. ``graph`` is over the target's.
    """
    tuned = defaults.current
    graph, smoothing = graph.astype(np.float32), float(tuned.smoothing * purity)
    cuts = [_cut(source, tuned.fewest_cells * 2**step, rng) for step in range(tuned.cell_sizes)]
    shape, is_known = (len(target), len(cuts), source.n_classes), target.codes != UNLABELLED

    @cache
    def register() -> Registration:
        runs, votes = [_Run(cells, source, target.X) for cells in cuts], np.ones(shape, np.float32)
        for _ in range(tuned.registration_steps):
            votes[is_known] = np.eye(shape[2])[target.codes[is_known], None] + 1e-6
            proba = np.stack([run.step(votes[:, k]) for k, run in enumerate(runs)], axis=1)
            around = smoothed_over(graph, proba.reshape(shape[0], -1), smoothing, _SMOOTHING_STEPS)
            votes = np.reshape((graph @ around + 1e-3) ** 2, shape)
        moves = np.array([run.moves[run.cells.of_rows] for run in runs], np.float32).mean(axis=0)
        proba = proba.mean(axis=1)
        return Registration(moves, smoothed_over(graph, proba, smoothing, _SMOOTHING_STEPS))

    return register


def _cut(source: Dataset, count: int, rng: np.random.Generator) -> _Cells:
    """Return about so many cells, of which each class has its share."""
    of_rows = np.full(len(source), -1)
    for code in range(source.n_classes):
        rows = source.X[source.y == code]
        size = min(round(count * len(rows) / len(source)), len(rows) // _CELL_ROWS)
        seeds, nearest = rng.permutation(rows)[:size], np.zeros(len(rows), int)
        if size > 1:
            nearest = nearest_centres(rows, cluster_centres(seeds, rows), 1)[0][:, 0]
            nearest = np.unique(nearest, return_inverse=True)[1]
        of_rows[source.y == code] = of_rows.max() + 1 + nearest
    members = sparse.csc_matrix((source.weight, of_rows, np.arange(len(source) + 1)))
    masses, codes = np.bincount(of_rows, source.weight), np.zeros(of_rows.max() + 1, int)
    codes[of_rows] = source.y
    parts = (
        members @ source.X / masses[:, None],
        masses / masses.sum(),
        np.eye(source.n_classes)[codes],
    )
    return _Cells(of_rows, *(part.astype(np.float32) for part in parts))


class _Run:
    """The registration for one number of cells. The process's kernel is ``basis`` times itself."""

    def __init__(self, cells: _Cells, source: Dataset, X: Array) -> None:
        residuals, centred = source.X - cells.means[cells.of_rows], cells.means - source.X.mean(0)
        variance = defaults.current.affine_variance / (source.X.var(axis=0).sum() or 1)
        self.cells, self.X, self.moments = cells, X, X.T @ X / len(X)
        self.basis = np.c_[np.ones(len(centred)), np.sqrt(variance) * centred]
        self.covariance = residuals.T @ residuals / len(source)
        self.moves, self.factors = np.zeros(centred.shape), np.ones_like(cells.masses)

    def step(self, votes: Array) -> Array:
        """Return the probability of each target row's class."""
        tuned, X, cells = defaults.current, self.X, self.cells
        ridge = (np.trace(self.covariance) / 4 + 1e-4 * np.trace(self.moments) + 1e-12) / X.shape[1]
        covariance = 2 * (self.covariance + ridge * np.eye(X.shape[1]))
        odds = _odds(X, cells.means + self.moves, covariance, votes, cells)
        for _ in range(_SCALINGS):
            matched = (1 / (odds @ self.factors)) @ odds / len(X)
            self.factors = (cells.masses / (matched + 1e-12)) ** tuned.mass_pull
        # The matches are the odds times a factor for each cell and one for each row. Those go on
        # the other sides of the products, which are smaller.
        of_rows, of_cells = 1 / (odds @ self.factors)[:, None], self.factors[:, None]
        sums = of_cells * (odds.T @ np.hstack([of_rows * X, of_rows])).astype(np.float64) / len(X)
        shares, sums = sums[:, -1:] + 1e-6 / len(X), sums[:, :-1]

        precision = (
            np.eye(self.basis.shape[1]) + self.basis.T @ (shares * self.basis) / tuned.cell_noise
        )
        pull = self.basis.T @ (sums - shares * cells.means) / tuned.cell_noise
        self.moves = self.basis @ np.linalg.solve(precision, pull)
        means = cells.means + self.moves
        self.covariance = (
            self.moments - sums.T @ means - means.T @ sums + means.T @ (shares * means)
        )
        return of_rows * (odds @ (of_cells * cells.classes))


def _odds(X: Array, means: Array, covariance: Array, votes: Array, cells: _Cells) -> Array:
    """Return each row's odds for each cell, up to a factor for the row."""
    slopes = np.linalg.solve(covariance, means.T)
    offsets = np.log(cells.masses + 1e-30) - np.sum(means * slopes.T, axis=1) / 2
    inputs = np.column_stack([X, np.log(votes), np.ones(len(X), np.float32)])
    logs = inputs @ np.vstack([slopes, cells.classes.T, offsets]).astype(np.float32)
    logs -= logs.max(axis=1, keepdims=True)
    return np.exp(np.maximum(logs, -30, out=logs), out=logs)  # denormal numbers are slow
