"""A permutation test of whether two samples have one distribution.

With s = 1/n on X's rows and −1/n′ on Y's, the statistic is MMD² = sᵀKs. Shuffling the rows is
shuffling s, so every permutation is one more column in the same product K·S.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.base.rows import stack_rows, take_rows
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import (
    check_count,
    check_number,
    check_pair,
    check_weights,
    seeded_generator,
)
from shiftmatch.kernels.gaussian import gaussian_sum, median_gamma

_MAX_PERMUTATIONS = 1_000_000
_PASS_VALUES = 1 << 24  # of S in one pass: all of 999 permutations up to 16,000 rows


@dataclass(frozen=True, eq=False)
class MMDTestResult:
    """The result of `mmd_test`."""

    statistic: float
    pvalue: float
    gamma: float
    null_distribution: Array = field(repr=False)


def mmd_test(
    X: RowsLike,
    Y: RowsLike,
    n_permutations: int = 999,
    random_state: Seed = None,
    *,
    gamma: float | None = None,
    weights: ArrayLike | None = None,
) -> MMDTestResult:
    """Test whether the rows of X and Y come from one distribution, by permutations of MMD².

    The time grows as rows² × (features + permutations). The kernel matrix is never stored.

    Parameters
    ----------
    X, Y : array, sparse matrix or data frame
        Two samples of independent rows, with the same columns.
    n_permutations : int, default=999
        The smallest possible p-value is 1 / (n_permutations + 1). At most 1,000,000.
    random_state : int or RandomState, optional
    gamma : float, optional
        Of the Gaussian kernel. Default: from the median distance between the pooled rows.
    weights : array of shape (n_rows of X,), optional
        Compare the weighted X with Y. They are scaled to mean 1. The test is exact for weights
        that do not depend on the rows, and approximate for true importance weights. With weights
        fitted to these same rows, as by `match_weights`, the p-value is too large.

    Returns
    -------
    MMDTestResult
        With ``statistic`` (the biased MMD², as from `mmd2`), ``pvalue``, ``gamma``, and
        ``null_distribution``, the statistic of each permutation.
    """
    X, Y = check_pair(X, Y)
    if check_count(n_permutations, "n_permutations") > _MAX_PERMUTATIONS:
        raise ValueError(f"n_permutations is at most {_MAX_PERMUTATIONS:,}; got {n_permutations}.")
    shares = check_weights(weights, X.shape[0], "weights")
    shares = shares / shares.max()
    rows = stack_rows(take_rows(X, shares > 0), Y)
    signs = np.concatenate(
        [shares[shares > 0] / shares.sum(), np.full(Y.shape[0], -1 / Y.shape[0])]
    )
    signs = signs.astype(rows.dtype)
    gamma = median_gamma(rows) if gamma is None else check_number(gamma, "gamma", above=True)
    rng = seeded_generator(random_state)

    statistics = np.empty(n_permutations + 1)
    width = max(1, _PASS_VALUES // len(signs))
    for start in range(0, len(statistics), width):
        S = np.repeat(signs[:, None], min(width, len(statistics) - start), axis=1)
        shuffled = S[:, 1:] if start == 0 else S  # The very first column is the observed one.
        rng.permuted(shuffled, axis=0, out=shuffled)
        products = gaussian_sum(rows, rows, S, gamma=gamma)
        statistics[start : start + width] = np.einsum("ij,ij->j", S, products, dtype=np.float64)
    statistics = np.maximum(statistics, 0)

    # A permutation that ties with the observed split must count, whichever way it was rounded.
    rounding = 16 * np.finfo(rows.dtype).eps * np.linalg.norm(signs)
    pvalue = np.mean(statistics >= statistics[0] - float(rounding))
    return MMDTestResult(float(statistics[0]), float(pvalue), float(gamma), statistics[1:])
