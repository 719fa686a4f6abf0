"""Rows that repeat each other, or nearly do, such as the visits of one patient.

Where rows are spread evenly in D dimensions, j·ln(rⱼ₊₁/rⱼ) is exponential with mean 1/D, for the
distance rⱼ to a row's j-th neighbour. A gap far beyond that parts a row's repeats from other rows.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import content_keys, distances_between, row_blocks, spaced_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import nearest_neighbours

_NEIGHBOURS = _WIDTH = 32
_LEAST_GAP = np.log(_NEIGHBOURS / 0.03)  # times its mean; 3% of rows have one by chance
_PROBED_ROWS, _COMPARED_ROWS = 64, 500
_EXACT_ROWS, _TREES = 10_000, 2
_MOST_ROWS = 200_000  # past this, only equal rows are sought
_FEWEST_GROUPS = 5  # of a class; a larger part of one is a cluster, not a row's repeats


def with_repeats_grouped(data: Dataset) -> Dataset:
    """Make a group of each row's repeats, if no groups are named and many rows have repeats."""
    if data.group is not None or (found := _repeat_groups(data.numbers().labelled)) is None:
        return data
    group = found.max() + 1 + np.arange(len(data))
    group[data.weight > 0] = found
    return replace(data, group=group)


def _repeat_groups(data: Dataset) -> Array | None:
    _, firsts, equals = np.unique(content_keys(data.X), return_index=True, return_inverse=True)
    group = equals
    if 2 * _FEWEST_GROUPS <= len(firsts) <= _MOST_ROWS:
        group = _near_repeats(_narrowed(data.X)[firsts])[equals]
    sizes = np.bincount(group)[group]
    is_repeat = (sizes > 1) & (_FEWEST_GROUPS * sizes <= np.bincount(data.codes)[data.codes])
    if is_repeat.mean() < defaults.current.repeated_share:
        return None
    if not _share_labels(data, group, is_repeat, np.lexsort((equals, group))):
        return None
    return np.where(is_repeat, group, len(data) + equals)


def _share_labels(data: Dataset, group: Array, is_repeat: Array, order: Array) -> bool:
    """Whether a row's repeats tell much more of its label than the nearest other row does.

    Rows that only have the same few categories do not, however well those foretell the label.
    ``order`` has each group's rows in a run.
    """
    is_pair = np.diff(group[order]) == 0
    is_pair &= is_repeat[order[1:]]
    within = _variance_between(data, order[:-1][is_pair], order[1:][is_pair])

    rows = spaced_rows(order, _EXACT_ROWS)
    probes = spaced_rows(np.flatnonzero(is_repeat[rows]), _COMPARED_ROWS)
    points = _narrowed(data.X[rows])
    distances = distances_between(points[probes], points)
    distances[group[rows[probes], None] == group[rows]] = np.inf
    beside = _variance_between(data, rows[probes], rows[distances.argmin(axis=1)])
    return within <= defaults.current.repeat_variance * beside + defaults.current.repeat_noise


def _variance_between(data: Dataset, rows: Array, others: Array) -> float:
    """Return the labels' variance within these pairs of rows, over that within random pairs."""
    steps = data.y[rows] - data.y[others]
    if data.has_classes:
        chance = 1 - np.sum((np.bincount(data.y) / len(data)) ** 2)
        return float(np.mean(steps != 0) / (chance or 1))
    return float(np.mean(steps**2) / (2 * data.y.var() or 1))


def _near_repeats(points: Array) -> Array:
    """Return a group for each of some distinct points. A few are probed first, to save time."""
    n, count = len(points), min(_NEIGHBOURS, len(points) // _FEWEST_GROUPS)
    probes, halved_norms = spaced_rows(points, _PROBED_ROWS), np.sum(points**2, axis=1) / 2
    nearest = np.array(
        [np.argpartition(halved_norms - points @ x, count)[: count + 1] for x in probes]
    )
    distances = np.sort(np.linalg.norm(points[nearest] - probes[:, None], axis=2))[:, 1:]
    if np.mean(_repeat_counts(distances) > 0) < defaults.current.repeated_share:
        return np.arange(n)
    nearest = nearest_neighbours(points, count, _TREES * (n > _EXACT_ROWS))
    distances = np.concatenate(
        [
            np.linalg.norm(points[nearest[rows]] - points[rows, None], axis=2)
            for rows in row_blocks(n, count * _WIDTH)
        ]
    )
    rows, ranks = np.nonzero(np.arange(count) < _repeat_counts(distances)[:, None])
    links = sparse.csr_matrix((np.ones(len(rows)), (rows, nearest[rows, ranks])), (n, n))
    return connected_components(links, directed=False)[1]


def _repeat_counts(distances: Array) -> Array:
    """Return how many of each row's neighbours come before its last clear gap."""
    steps = np.diff(np.log(distances + 1e-30), axis=1)
    ranks = np.arange(1, distances.shape[1])
    mean = np.median(ranks * steps) / np.log(2)
    is_gap = (ranks * steps > _LEAST_GAP * mean) & (steps > np.log(defaults.current.repeat_gap))
    return np.max(ranks * is_gap, axis=1)


def _narrowed(X: Rows) -> Array:
    """Return centred rows of few columns, whose distances are about in proportion to X's."""
    n, width = X.shape
    signs = np.random.default_rng(0).choice([-1.0, 1.0], width)
    sketch = sparse.csr_matrix((signs, np.arange(width) % _WIDTH, np.arange(width + 1)))
    if sparse.issparse(X):
        points = (X @ sketch).toarray()
    else:
        points = np.concatenate([X[rows] @ sketch for rows in row_blocks(n, width)])
    points -= points.mean(axis=0)
    return np.ascontiguousarray(points / (np.abs(points).max() or 1), np.float32)
