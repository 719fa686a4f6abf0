"""k-means centres, and each row's nearest ones."""

import numpy as np
from scipy import sparse

from shiftmatch.base.rows import row_blocks
from shiftmatch.base.types import Array, Rows


def cluster_centres(seeds: Rows, sample: Rows, steps: int = 3) -> Rows:
    """Move the seeds by a few steps of k-means; sparse ones stay, or they would fill up.

    A centre averages out its rows' noise, and so represents far more of the kernel than a row.
    """
    if sparse.issparse(seeds):
        return seeds
    origin, n = sample.mean(axis=0), len(sample)
    centres, points = seeds - origin, sample - origin
    for _ in range(steps):
        nearest = nearest_centres(points, centres, 1)[0][:, 0]
        members = sparse.csc_matrix((np.ones(n), nearest, np.arange(n + 1)), (len(centres), n))
        sizes, sums = np.bincount(nearest, minlength=len(centres)), members @ points
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres + origin


def nearest_centres(points: Array, centres: Array, count: int) -> tuple[Array, Array]:
    """Return each point's nearest centres, the nearest first, and their nearness.

    That is minus half the squared distance, plus a constant for each point.
    """
    halved_norms = np.sum(centres**2, axis=1) / 2
    ids, nearness = np.empty((len(points), count), np.intp), np.empty((len(points), count))
    room = None  # one for all blocks, as a Dask worker returns freed memory to the system at once
    for block in row_blocks(len(points), len(centres)):
        own = points[block]
        room = scores = np.matmul(own, centres.T, out=None if room is None else room[: len(own)])
        scores -= halved_norms
        rows = np.arange(len(scores))
        for place in range(count):  # for so few, faster than a partition
            ids[block, place] = best = scores.argmax(axis=1)
            nearness[block, place], scores[rows, best] = scores[rows, best], -np.inf
    return ids, nearness
