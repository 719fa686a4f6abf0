"""The encoded rows of the sources and of the target, as two samples."""

import numpy as np

from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.discrepancy.two_sample import mmd_test
from shiftmatch.tables.inputs import Inputs

SIZED_ROWS = 5000  # of each file; ζ grows with the rows, so it needs a fixed number
_EXACT_ROWS, _LANDMARKS = 2000, 1024
_PERMUTATIONS = 1999  # so that half of the least --level can be reached


def sample_rows(n_rows: int, limit: int | None, seed: int) -> Array:
    """Return the rising indices of all rows, or of a random ``limit`` of them."""
    if limit is None or n_rows <= limit:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, limit, replace=False))


def two_samples(inputs: Inputs, limit: int | None = None, seed: int = 0) -> list[Rows]:
    """Return encoded rows of the pooled sources, and of the target."""
    sides = [stack_rows(*inputs.rows[:-1]), inputs.rows[-1]]
    for rows, table in zip(sides, (inputs.tables[0], inputs.tables[-1]), strict=True):
        if rows.shape[0] < 2:
            raise ValueError(f"{table.origin} has one row, which is too few to measure a shift.")
    if limit is None:
        return sides
    return [X[sample_rows(X.shape[0], limit, seed + side)] for side, X in enumerate(sides)]


def rows_pvalue(
    inputs: Inputs, limit: int | None, seed: int, landmarks: int | None = None
) -> float:
    """Return the p-value of MMD-FUSE. By default, only a large table has landmarks."""
    X, Y = two_samples(inputs, limit, seed)
    if landmarks is None and X.shape[0] + Y.shape[0] > _EXACT_ROWS:
        landmarks = _LANDMARKS
    return mmd_test(X, Y, _PERMUTATIONS, seed, gamma="fuse", n_landmarks=landmarks).pvalue
