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
    """Cut the cells, and return the rest of the work, which does not call the core.

    The rows are float32, with a total variance near 1. ``graph`` is over the target's.
    """
    tuned = defaults.current
    graph, smoothing = graph.astype(np.float32), float(tuned.smoothing * purity)
    cuts = [_cut(source, tuned.fewest_cells * 2**step, rng) for step in range(tuned.cell_sizes)]

    @cache
    def register() -> Registration:
        runs = [_run(cells, source, target, graph, smoothing) for cells in cuts]
        moves, proba = (np.mean(part, axis=0) for part in zip(*runs, strict=True))
        return Registration(moves, smoothed_over(graph, proba, smoothing, _SMOOTHING_STEPS))

    return register


def _cut(source: Dataset, count: int, rng: np.random.Generator) -> _Cells:
    """Return about so many cells, of which each class has its share."""
    of_rows = np.full(len(source), -1)
    for code in range(source.n_classes):
        rows = source.X[source.y == code]
        size = min(round(count * len(rows) / len(source)), len(rows) // _CELL_ROWS)
        centres = cluster_centres(rng.permutation(rows)[: max(size, 1)], rows)
        nearest = np.unique(nearest_centres(rows, centres, 1)[0][:, 0], return_inverse=True)[1]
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


def _run(
    cells: _Cells, source: Dataset, target: Dataset, graph: Rows, smoothing: float
) -> Registration:
    tuned, X, means = defaults.current, target.X, cells.means
    residuals, centred = source.X - means[cells.of_rows], means - source.X.mean(axis=0)
    covariance, moments = residuals.T @ residuals / len(source), X.T @ X / len(X)
    prior = 1 + tuned.affine_variance * centred @ centred.T / (source.X.var(axis=0).sum() or 1)
    is_known = target.codes != UNLABELLED
    votes, factors = np.ones((len(X), source.n_classes), np.float32), np.ones_like(cells.masses)
    for _ in range(tuned.registration_steps):
        votes[is_known] = np.eye(source.n_classes)[target.codes[is_known]] + 1e-6
        ridge = (np.trace(covariance) / 4 + 1e-4 * np.trace(moments) + 1e-12) / X.shape[1]
        odds = _odds(X, means, 2 * (covariance + ridge * np.eye(X.shape[1])), votes, cells)
        for _ in range(_SCALINGS):
            matched = (1 / (odds @ factors)) @ odds / len(X)
            factors = (cells.masses / (matched + 1e-12)) ** tuned.mass_pull
        odds *= factors
        odds /= odds.sum(axis=1, keepdims=True)
        proba = odds @ cells.classes
        votes = (graph @ smoothed_over(graph, proba, smoothing, _SMOOTHING_STEPS) + 1e-3) ** 2

        shares, sums = (odds.sum(axis=0, dtype=np.float64) + 1e-6) / len(X), odds.T @ X / len(X)
        noise = np.diag(tuned.cell_noise / shares)
        moves = prior @ np.linalg.solve(prior + noise, sums / shares[:, None] - cells.means)
        means = cells.means + moves
        covariance = moments - sums.T @ means - means.T @ sums + (means.T * shares) @ means
    return Registration(moves[cells.of_rows].astype(np.float32), proba)


def _odds(X: Array, means: Array, covariance: Array, votes: Array, cells: _Cells) -> Array:
    """Return each row's odds for each cell, up to a factor for the row."""
    slopes = np.linalg.solve(covariance, means.T)
    offsets = np.log(cells.masses + 1e-30) - np.sum(means * slopes.T, axis=1) / 2
    inputs = np.column_stack([X, np.log(votes), np.ones(len(X), np.float32)])
    logs = inputs @ np.vstack([slopes, cells.classes.T, offsets]).astype(np.float32)
    logs -= logs.max(axis=1, keepdims=True)
    return np.exp(np.maximum(logs, -30, out=logs), out=logs)  # denormal numbers are slow
