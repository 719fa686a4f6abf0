"""Both domains' means and shrunk covariances, which CORAL and linear transport match."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shiftmatch.base.rows import CACHED_VALUES, as_dense, row_blocks
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_choice, check_number
from shiftmatch.kernels.threads import blas_for_width
from shiftmatch.methods.columns import ColumnChanges
from shiftmatch.methods.evidence import Weighted, belief_in_correlations

MOST_COLUMNS = 5000


@dataclass(frozen=True)
class Moments:
    """The arrays have the source first. The covariances are in units of ``spreads``."""

    means: Array
    covariances: Array
    spreads: Array  # each column's, over both domains

    @classmethod
    def of(cls, source: Weighted, target: Weighted, shrinkage: Any) -> Self:
        """Each covariance moves towards a multiple of the identity: by default, as far as Ledoit
        and Wolf (2004) find best."""
        width = source[0].shape[1]
        domains = [(X, np.ones(len(X)) if w is None else w) for X, w in (source, target)]
        means, covariances = map(
            np.array, zip(*(mean_and_covariance(*each) for each in domains), strict=True)
        )
        spreads = np.sqrt(covariances.mean(axis=0).diagonal())
        spreads = np.where(spreads > 0, spreads, 1)
        covariances /= np.outer(spreads, spreads)
        for (X, weights), mean, covariance in zip(domains, means, covariances, strict=True):
            ball = np.eye(width) * covariance.trace() / width
            part = shrinkage
            if isinstance(shrinkage, str):
                noise = _fourth_moment(X, weights, mean, spreads) - np.sum(covariance**2)
                distance = np.sum((covariance - ball) ** 2)
                part = np.clip(noise / weights.sum() / distance, 0, 1) if distance else 0
            covariance += part * (ball - covariance)
        return cls(means, covariances, spreads)


def fit_linear_map(
    source: Weighted,
    target: Weighted,
    shrinkage: Any,
    backwards: bool,
    solve: Callable[[Array, Array], Array],
) -> tuple[Array, Array]:
    """Return both means, and the matrix that moves the source, or if ``backwards`` the target.

    ``solve`` finds it from two covariances and their units. With "auto", it works on standardised
    columns, and is mixed with the map of each column alone by the belief in new correlations.
    """
    if (width := source[0].shape[1]) > MOST_COLUMNS:
        raise ValueError(
            f"A covariance is taken of at most {MOST_COLUMNS:,} columns; X has {width:,}. "
            "Reduce them first, or use SubspaceAlignment."
        )
    order = slice(None, None, -1 if backwards else 1)
    with blas_for_width(width):
        if not is_auto(shrinkage):
            if target is not source and len(target[0]) == 1:
                raise ValueError("One target row has no covariance. Leave shrinkage at 'auto'.")
            moments = Moments.of(source, target, shrinkage)
            return moments.means, solve(moments.covariances[order], moments.spreads)
        columns = ColumnChanges.of(source, target)
        old, new = columns.scales[order]
        belief = belief_in_correlations(columns.remainder)
        matrix = np.diag((1 - belief) * new / old)
        if belief:
            moments = Moments.of(source, target, shrinkage)
            full = solve(moments.covariances[order], np.ones(width))
            matrix += belief * full * moments.spreads / moments.spreads[:, None]
    return columns.means, matrix


def is_auto(shrinkage: Any) -> bool:
    """Check ``shrinkage``, and tell whether it is left to the data."""
    if isinstance(shrinkage, str):
        check_choice(shrinkage, "shrinkage, if not a number,", ["auto"])
        return True
    check_number(shrinkage, "shrinkage", 0, 1)
    return False


def roots(matrix: Array) -> tuple[Array, Array]:
    """Return a covariance's square root, and its inverse in the directions that vary."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-15 * len(values) * max(values[-1], 1e-290)
    lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return vectors * lengths @ vectors.T, vectors / lengths @ vectors.T


def move_linearly(rows: Array, means: Array, matrix: Array) -> Array:
    """Centre the rows on the first mean, multiply them, and add the second."""
    with blas_for_width(len(matrix)):
        moved = rows @ matrix
    moved += means[1] - means[0] @ matrix  # in this order, the identity changes no bit
    return moved


def mean_and_covariance(X: Rows, weights: Array) -> tuple[Array, Array]:
    """Measuring from one of the rows keeps a constant column's variance exactly zero."""
    shares, width = weights / weights.sum(), X.shape[1]
    origin = as_dense(X[[weights.argmax()]])[0].astype(np.float64)
    offset, scatter = np.zeros(width), np.zeros((width, width))
    for block in row_blocks(X.shape[0], width, max(CACHED_VALUES, width**2)):
        rows = as_dense(X[block]) - origin
        offset += shares[block] @ rows
        rows *= np.sqrt(shares[block, None])
        scatter += rows.T @ rows
    return origin + offset, scatter - np.outer(offset, offset)


def _fourth_moment(X: Array, weights: Array, mean: Array, spreads: Array) -> float:
    blocks = (X[block] - mean for block in row_blocks(len(X), X.shape[1], CACHED_VALUES))
    squares = [np.square(rows, out=rows) @ spreads**-2 for rows in blocks]
    return float(np.average(np.concatenate(squares) ** 2, weights=weights))
