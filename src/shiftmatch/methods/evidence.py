"""How far a difference between two samples is more than their sampling error.

The rows are pooled, and w is each row's share of the source, or minus its share of the target. For
a kernel K, the difference is S = wᵀKw. If all rows have one distribution, the first three cumulants
of S follow from the pooled rows, and a shifted gamma distribution with these gives a p-value. The
belief is 0 down to p = 0.001, and rises with −ln p to 1 at 0.001². So chance moves nothing, and a
clear change is corrected in full.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, special
from sklearn.utils.extmath import row_norms

from shiftmatch.base import defaults
from shiftmatch.base.rows import column_moments, content_keys, spaced_rows, stack_rows, take_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import kernel_matrix
from shiftmatch.kernels.gaussian import resolve_gamma

# Rows, and their weights or None
Weighted = tuple[Rows, Array | None]

# Of each domain, so many rows are read: more if they hold few values, and fewer if very many.
_ROWS, _LEAST_ROWS = 1000, 200
_LEAST_VALUES, _MOST_VALUES = 1 << 16, 1 << 21
_PAIRED_ROWS = 64  # of the longest rows, and as many of the others
_FEW_VALUES = 30  # distinct rows
_WIDTHS = 3  # of Gaussian kernels: the median distance, and each next one half the last


class Samples(NamedTuple):
    """Source rows and then target rows, in float64, and w."""

    rows: Rows
    contrast: Array

    @classmethod
    def of(cls, source: Weighted, target: Weighted, most: int | None = None) -> Self:
        parts, masses = [], []
        if most is None:
            first = source[0]
            width = first.nnz // first.shape[0] + 1 if sparse.issparse(first) else first.shape[1]
            most = max(_LEAST_VALUES // width, min(_ROWS, _MOST_VALUES // width), _LEAST_ROWS)
        for X, weights in (source, target):
            weights = np.ones(X.shape[0]) if weights is None else weights
            chosen = spaced_rows(np.flatnonzero(weights), most)
            parts.append(X[chosen])
            masses.append(weights[chosen] / weights[chosen].sum())
        rows = stack_rows(*parts).astype(np.float64, copy=False)
        contrast = merge_repeats(rows, np.r_[masses[0], -masses[1]])
        return cls(take_rows(rows, contrast != 0), contrast[contrast != 0])

    def sides(self) -> list[tuple[Rows, Array]]:
        """Return views of the source's rows and the target's, with their shares."""
        count, shares = np.count_nonzero(self.contrast > 0), np.abs(self.contrast)
        return [(self.rows[side], shares[side]) for side in (slice(count), slice(count, None))]


def belief_in_means(samples: Samples) -> Array:
    """Return for each column the belief in its own change, or in that of all if it is greater."""
    Z, w = standardised(samples.rows), samples.contrast
    gaps, variances = np.square(w @ Z), 0.0
    if sparse.issparse(Z):
        mean = np.asarray(Z.mean(axis=0)).ravel()
        lengths = row_norms(Z, squared=True) - 2 * (Z @ mean) + mean @ mean
    else:
        squares = np.square(Z)
        lengths = squares.sum(axis=1)
        variances = np.maximum(np.einsum("ij,ij->j", squares, squares) / len(Z) - 1, 0)
    of_all = _p_value(gaps.sum(), w, lengths, lambda at: _dots(Z[at]))
    if sparse.issparse(Z):
        return np.full(len(gaps), _belief(of_all))
    chance = w @ w
    variance = 2 * chance**2 + np.sum(w**4) * np.maximum(variances - 2, 0)
    own = special.gammaincc(chance**2 / variance, gaps * chance / variance)
    return _belief(np.minimum(of_all, own * len(gaps)))


def belief_in_correlations(samples: Samples) -> float:
    """The kernel is that of the products of distinct columns."""
    Z, w = standardised(samples.rows), samples.contrast
    if Z.shape[1] < 2:
        return 0.0
    squares = np.square(Z)
    if len(Z) < Z.shape[1]:
        gap = w @ np.square(_dots(Z)) @ w
    else:
        source, target = (
            _dots((X * np.sqrt(shares)[:, None]).T) for X, shares in Samples(Z, w).sides()
        )
        gap = np.sum(np.square(source - target))
    p_value = _p_value(
        gap - np.sum(np.square(w @ squares)),
        w,
        np.square(squares.sum(axis=1)) - row_norms(squares, squared=True),
        lambda at: np.square(_dots(Z[at])) - _dots(squares[at]),
    )
    return float(_belief(p_value))


def belief_in_shapes(samples: Samples) -> float:
    """The kernels are Gaussian, so any change may show."""
    source, target = samples.sides()
    rows, w = Samples.of(source, target, _ROWS)
    K, p_values = gaussian_gram(rows), []
    for _ in range(_WIDTHS):
        means = K.mean(axis=0)
        lengths = K.diagonal() - 2 * means + means.mean()
        p_values.append(_p_value(w @ K @ w, w, lengths, lambda at: K[np.ix_(at, at)]))
        np.square(np.square(K, out=K), out=K)
    return float(_belief(_WIDTHS * min(p_values)))


def belief_in_any_change(samples: Samples) -> float:
    """The means come first, as their test is the cheapest."""
    belief = float(belief_in_means(samples).max())
    return belief if belief == 1 else max(belief, belief_in_shapes(samples))


def merge_repeats(rows: Rows, contrast: Array, labels: Array | int = 0) -> Array:
    """Give the first of equal rows the mass of all, as copies are no further evidence.

    Rows that both domains hold, or that take only a few values, are equal by nature and stay apart.
    """
    keys = content_keys(rows)
    _, first, kinds = np.unique(keys + 1j * labels, return_index=True, return_inverse=True)
    if not _FEW_VALUES < len(first) < len(keys):
        return contrast
    is_shared = np.isin(keys, np.intersect1d(keys[contrast > 0], keys[contrast < 0]))
    places = np.where(is_shared, np.arange(len(keys)), first[kinds])
    return np.bincount(places, contrast, len(keys))


def gaussian_gram(rows: Rows, dtype: type = np.float64) -> Array:
    """Return the Gaussian kernel of standardised rows, at their median distance."""
    Z = rows if sparse.issparse(rows) else standardised(rows).astype(dtype, copy=False)
    return kernel_matrix(Z, Z, resolve_gamma(None, spaced_rows(Z, 4 * _PAIRED_ROWS)))


def standardised(rows: Rows) -> Rows:
    """Return a copy whose columns have variance 1 or 0. Sparse ones are not centred."""
    if sparse.issparse(rows):
        mean, variance = column_moments(rows)
        varies = variance > 1e-12 * mean**2
        return rows @ sparse.diags(varies / np.sqrt(np.where(varies, variance, 1)))
    Z = rows - rows[0]  # so that a constant column is exactly zero
    Z -= Z.mean(axis=0)
    variance = np.einsum("ij,ij->j", Z, Z) / len(Z)
    Z *= np.where(variance > 0, variance, 1) ** -0.5
    return Z


def _p_value(gap: float, w: Array, lengths: Array, gram: Callable[[Array], Array]) -> float:
    """``lengths`` is K's diagonal, and ``gram`` gives K among some rows.

    A few long rows can hold most of the sampling error, so they are all among those.
    """
    order = np.argsort(-lengths)
    longest, others = order[:_PAIRED_ROWS], spaced_rows(order[_PAIRED_ROWS:], _PAIRED_ROWS)
    shares = np.ones(len(longest) + len(others))
    shares[len(longest) :] = (len(w) - len(longest)) / max(len(others), 1)
    shares /= len(w)
    K = gram(np.r_[longest, others])
    means = K @ shares
    K = K - means - means[:, None] + means @ shares
    np.fill_diagonal(K, 0)
    cubes = shares @ (K * K * K) @ shares
    K *= shares
    second, fourth, sixth = (np.sum(w**power) for power in (2, 4, 6))
    mean, deviations = second * lengths.mean() * len(w) / (len(w) - 1), lengths - lengths.mean()
    variance = 2 * second**2 * np.sum(K * K.T) + fourth * np.mean(deviations**2)
    if gap <= mean or min(mean, variance) < 1e-24:
        return 1.0
    third = 8 * second**3 * np.sum(K @ K * K.T) + sixth * np.mean(deviations**3)
    third += 4 * np.sum(w**3) ** 2 * cubes  # in a tiny sample, one close pair can make S large
    scale = max(third / (2 * variance), variance / mean)
    shape = variance / scale**2
    return float(special.gammaincc(shape, shape + (gap - mean) / scale))


def _belief(p_values: Array | float) -> Array:
    level = defaults.current.evidence_level
    return np.log(np.clip(p_values, level**2, level) / level) / np.log(level)


def _dots(Z: Rows) -> Array:
    dots = Z @ Z.T
    return dots.toarray() if sparse.issparse(dots) else dots
