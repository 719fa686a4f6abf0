"""A permutation test of whether two samples have one distribution.

With s = 1/n on X's rows and −1/n′ on Y's, the statistic is MMD² = sᵀKs.

MMD-FUSE (Biggs, Schrab and Gretton, 2023) takes the soft maximum ln mean exp(z) over several
widths. A width's z is its MMD², less the mean over all permutations, in units of ‖s‖² √(mean k²).
That mean is over pairs of pooled rows, so the unit does not depend on the split.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from shiftmatch.base.frames import is_lazy
from shiftmatch.base.rows import stack_rows, take_rows
from shiftmatch.base.types import Array, Rows, RowsLike, Seed
from shiftmatch.base.validation import (
    check_choice,
    check_count,
    check_number,
    check_pair,
    check_shares,
    check_weights,
    seeded_generator,
)
from shiftmatch.discrepancy import permutations
from shiftmatch.discrepancy.lazy_sample import lazy_pair
from shiftmatch.kernels.engine import quadratic_forms
from shiftmatch.kernels.gaussian import median_gamma, squared_distances
from shiftmatch.kernels.landmarks import check_landmarks
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.partitions.arguments import sampled_rows

_MAX_PERMUTATIONS = 1_000_000
_WIDTHS = 10
_WIDTH_ROWS = 500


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
    gamma: float | str | None = None,
    weights: ArrayLike | None = None,
    n_landmarks: int | None = None,
) -> MMDTestResult:
    """Test whether the rows of X and Y come from one distribution, by permutations of MMD².

    The time grows as rows² × (features + permutations × widths), or with ``n_landmarks`` as rows ×
    landmarks × features. The kernel matrix is never stored.

    Parameters
    ----------
    X, Y : array, sparse matrix or data frame
        Two samples of independent rows, with the same columns.
    n_permutations : int, default=999
        The smallest possible p-value is 1 / (n_permutations + 1). At most 1,000,000.
    random_state : int or RandomState, optional
    gamma : float or "fuse", optional
        Of the Gaussian kernel. Default: from the median distance between the pooled rows.
        "fuse" tries ten widths in one test, and so also finds a change that is local.
    weights : array of shape (n_rows of X,), optional
        Compare the weighted X with Y. They are scaled to mean 1. The test is exact for weights
        that do not depend on the rows, and approximate for true importance weights. With weights
        fitted to these same rows, as by `match_weights`, the p-value is too large.
    n_landmarks : int, optional
        Approximate the kernel through so many random rows, at most 4,000. The level stays exact,
        and the statistic is a lower bound. A thousand keep nearly all the power. Dask collections
        are then never gathered: all their rows are used, or with ``weights`` a sample.

    Returns
    -------
    MMDTestResult
        With ``statistic`` (the biased MMD², as from `mmd2`), ``pvalue``, ``gamma``, and
        ``null_distribution``, the statistic of each permutation. With "fuse", the statistic is
        the fused one, and ``gamma`` is that of the width at which the samples differ most.
    """
    if check_count(n_permutations, "n_permutations") > _MAX_PERMUTATIONS:
        raise ValueError(f"n_permutations is at most {_MAX_PERMUTATIONS:,}; got {n_permutations}.")
    n_landmarks, rng = check_landmarks(n_landmarks), seeded_generator(random_state)
    X, Y, shares = _checked_sides(X, Y, weights, n_landmarks, random_state)
    n, m = X.shape[0], Y.shape[0]
    exact = n_landmarks is None or n_landmarks >= n + m
    # Equal weights need no vector over the rows, which may be too many for one.
    is_binned = not exact and shares is None
    signs = None if is_binned else np.r_[check_shares(shares, n), np.full(m, -1 / m)]

    with single_threaded_blas():
        if exact and signs is not None:
            points = stack_rows(X, Y)
            gammas = _widths(median_gamma(points) if gamma is None else gamma, X, Y, rng)
            forms = permutations.exact_forms(points, signs, gammas, n_permutations, rng)
        else:
            gammas = _widths(gamma, X, Y, rng)
            points = permutations.draw_pooled(X, Y, n_landmarks or 0, rng)
            options = points, gammas, n_permutations, rng
            if signs is None:
                forms = permutations.binned_forms(X, Y, *options)
            else:
                forms = permutations.landmark_forms(stack_rows(X, Y), signs, *options)

    # A permutation that ties with the observed split must count, whichever way it was rounded.
    eps = float(np.finfo(X.dtype).eps)
    size = (1 / n + 1 / m) ** 0.5 if signs is None else float(np.linalg.norm(signs))
    if isinstance(gamma, str):
        z = _standardised(forms / size**2, points, gammas, exact)
        statistics, loudest = special.logsumexp(z, axis=0, b=1 / len(z)), int(z[:, 0].argmax())
        threshold = statistics[0] - eps * (1000 + 16 / size)
    else:
        statistics, loudest = np.maximum(forms[0] + exact * size**2, 0), 0
        threshold = statistics[0] - 16 * eps * size
    pvalue = float(np.mean(statistics >= threshold))
    return MMDTestResult(float(statistics[0]), pvalue, float(gammas[loudest]), statistics[1:])


def _checked_sides(
    X: RowsLike, Y: RowsLike, weights: ArrayLike | None, n_landmarks: int | None, seed: Seed
) -> tuple[Rows, Rows, Array | None]:
    """Return the rows that have weight, and X's weights unless they are equal.

    With landmarks, a Dask collection stays in its partitions, or with weights is sampled.
    """
    if n_landmarks is not None and weights is None:
        sides = lazy_pair(X, Y)
        if sides[0].shape[0] + sides[1].shape[0] > n_landmarks:
            return sides[0], sides[1], None
    elif n_landmarks is not None:
        if is_lazy(X):
            sample = sampled_rows(X, seed, "X", weights=weights)[0]
            X, weights = sample.X, sample.others["weights"]
        Y = sampled_rows(Y, seed, "Y")[0].X if is_lazy(Y) else Y
    X, Y = check_pair(X, Y)
    shares = check_weights(weights, X.shape[0], "weights")
    X, shares = take_rows(X, shares > 0), shares[shares > 0]
    return X, Y, shares if np.ptp(shares) else None


def _widths(gamma: float | str | None, X: Rows, Y: Rows, rng: np.random.Generator) -> Array:
    """Return the γ to test at. They must not depend on which side a row is on."""
    if isinstance(gamma, str):
        check_choice(gamma, "gamma, if not a number,", ("fuse",))
    elif gamma is not None:
        return np.array([check_number(gamma, "gamma", above=True)])
    distances = squared_distances(permutations.draw_pooled(X, Y, _WIDTH_ROWS, rng))
    if gamma is None:
        return 1 / np.median(distances, keepdims=True)
    # For k = exp(−d² / 2σ²), σ runs from half the distances' 5% quantile to twice their 95% one.
    near, far = np.quantile(distances, [0.05, 0.95])
    return np.geomspace(2 / near, 1 / 8 / far, _WIDTHS)


def _standardised(forms: Array, points: Rows, gammas: Array, exact: bool) -> Array:
    """Return z, from the forms of a unit s. ``points`` is all the rows, or else the landmarks."""
    n = points.shape[0]
    totals = quadratic_forms(points, np.ones((1, n)), np.r_[gammas, 2 * gammas])
    sums, squares = np.split(totals, 2)
    pairs = max(n * (n - 1), 1)
    if exact:
        return (forms + sums / pairs) / np.sqrt(np.maximum(squares, 1e-20) / pairs)
    # One near pair is added, as the landmarks may have none where all the rows have many.
    return (forms - forms.mean(axis=1, keepdims=True)) / np.sqrt((squares + 1) / pairs)
