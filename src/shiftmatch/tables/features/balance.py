"""Weights that let text and vectors stand beside a table's plain columns.

Kernels and projections see the directions in which the rows vary most. Text spreads its variance
over thousands of them, so at equal total variance any numeric column would still outweigh every
word. Each block is therefore scaled by the variance of its own leading direction.
"""

import numpy as np

from shiftmatch.base.rows import column_moments
from shiftmatch.base.types import Rows

_STEPS = 30


def leading_spread(X: Rows) -> float:
    """Return the standard deviation along X's first principal direction, by power iteration."""
    mean, variances = column_moments(X)
    direction, spread = np.sqrt(variances) * np.random.default_rng(0).uniform(-1, 2, len(mean)), 0.0
    for _ in range(_STEPS if variances.any() else 0):
        direction /= np.linalg.norm(direction)
        scores = X @ direction - mean @ direction
        spread = float(scores.std())
        direction = (X.T @ scores - mean * scores.sum()) / (spread**2 or 1)
    return spread
