"""Weights that let text and vectors stand beside a table's plain columns.

Kernels and projections see the directions in which the rows vary most. Text spreads its variance
over thousands of them, so at equal total variance any numeric column would still outweigh every
word. Each block is therefore scaled by the variance of its own leading direction.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from shiftmatch.base.rows import column_moments
from shiftmatch.base.types import Rows
from shiftmatch.tables.columns.column import Column
from shiftmatch.tables.columns.layout import others

_STEPS = 30


def balanced(columns: list[Column], numbers: Rows, blocks: list[Rows]) -> list[Column]:
    """Weigh each column of text or vectors against the plain columns, taken as one block.

    The features are those of a sample, with a block for each of `others`.
    """
    plain, spreads = numbers, {}
    for column, block in zip(others(columns), blocks, strict=True):
        if column.kind == "categorical":
            plain = sparse.hstack([sparse.csr_matrix(plain), block], format="csr")
        else:
            spreads[column] = _leading_spread(block)
    goal = (_leading_spread(plain) if plain.shape[1] else 0) or 1
    return [replace(c, weight=goal / spreads[c]) if spreads.get(c) else c for c in columns]


def _leading_spread(X: Rows) -> float:
    """Return the standard deviation along X's first principal direction, by power iteration."""
    mean, variances = column_moments(X)
    direction, spread = np.sqrt(variances) * np.random.default_rng(0).uniform(-1, 2, len(mean)), 0.0
    for _ in range(_STEPS if variances.any() else 0):
        direction /= np.linalg.norm(direction)
        scores = X @ direction - mean @ direction
        spread = float(scores.std())
        direction = (X.T @ scores - mean * scores.sum()) / (spread**2 or 1)
    return spread
