"""Cutting rows into small groups of like ones, whose means can stand for them in a model file."""

import numpy as np
from scipy import sparse

from shiftmatch.base.types import Array, Rows

FEWEST_ROWS = 5  # behind anything that a model file or a report shows; the manual promises it
_POWER_STEPS = 2


def small_groups(points: Array, strata: Array, size: int = FEWEST_ROWS) -> Array:
    """Return each point's group, of ``size`` to 2·``size`` − 1 points from one stratum.

    All parts are halved at once, each along its own leading direction, until they are so small. A
    smaller stratum is one group. The groups are numbered in the order of the strata.
    """
    order, sizes = np.argsort(strata, kind="stable"), np.unique(strata, return_counts=True)[1]
    points = (points / (np.abs(points).max(initial=0) or 1)).astype(np.float32)
    while np.any((counts := sizes // size) > 1):
        parts = np.repeat(np.arange(len(sizes)), sizes)
        order = order[np.argsort(parts + _positions(points[order], parts, sizes), kind="stable")]
        firsts = sizes * (counts // 2) // np.maximum(counts, 1)
        sizes = np.column_stack([firsts, sizes - firsts]).ravel()
        sizes = sizes[sizes > 0]
    groups = np.empty(len(order), np.intp)
    groups[order] = np.repeat(np.arange(len(sizes)), sizes)
    return groups


def large_strata(*keys: Array) -> Array:
    """Give each row a stratum of enough rows, by the first of the keys under which it has one.

    The few rows that are left join the largest.
    """
    strata = np.full(len(keys[0]), -1)
    for key in (*keys, np.zeros(len(strata))):
        free = np.flatnonzero(strata < 0)
        _, places, sizes = np.unique(key[free], return_inverse=True, return_counts=True)
        strata[free] = np.where(sizes[places] >= FEWEST_ROWS, strata.max() + 1 + places, -1)
    return np.where(strata < 0, np.bincount(strata[strata >= 0], minlength=1).argmax(), strata)


def group_means(X: Rows, groups: Array) -> Rows:
    """Return the plain means. Weights could make a mean all but one of its rows."""
    sizes = np.bincount(groups)
    parts = (1 / sizes[groups]).astype(X.dtype), groups, np.arange(len(groups) + 1)
    return sparse.csc_matrix(parts, (len(sizes), len(groups))).tocsr() @ X


def _positions(points: Array, parts: Array, sizes: Array) -> Array:
    """Return each point's place along its part's leading direction, from −0.4 to 0.4."""
    starts = np.r_[0, np.cumsum(sizes)]

    def sums(weights: Array) -> Array:
        return sparse.csr_matrix((weights, np.arange(len(parts)), starts)) @ points

    points -= sums((1 / sizes[parts]).astype(np.float32))[parts]
    places = np.einsum("ij,ij->i", points, points) ** 2  # a start among the remotest points
    for _ in range(_POWER_STEPS + 1):
        places /= np.maximum.reduceat(np.abs(places), starts[:-1])[parts] + np.float32(1e-30)
        places = np.einsum("ij,ij->i", points, sums(places)[parts])
    return 0.4 * places / (np.maximum.reduceat(np.abs(places), starts[:-1])[parts] + 1e-30)
