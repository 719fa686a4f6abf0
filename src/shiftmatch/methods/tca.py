"""Transfer component analysis.

Φ holds the kernel values of all N rows to the landmarks, and is K when every row is one. With
e = 1/n on source rows and −1/n′ on target rows, and the centring matrix H:

    minimise tr(WᵀΦᵀeeᵀΦW) + μ·tr(WᵀW)   subject to   WᵀΦᵀHΦW = I

W is the leading solutions of ΦᵀHΦ·w = ν·(ΦᵀeeᵀΦ + μI)·w. A landmark that stands for k rows carries
their k equal coefficients as one, so its penalty is μ/k: μ then means the same at any number of
landmarks, and an integer weight equals repetition.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from shiftmatch.base.types import Array, Rows, Seed
from shiftmatch.base.validation import check_choice, check_number
from shiftmatch.kernels.gaussian import median_gamma
from shiftmatch.methods.eigen import leading_directions
from shiftmatch.methods.kernel_columns import combine_columns, kernel_moments
from shiftmatch.methods.mapper import most_components
from shiftmatch.methods.subspace import Pool, SubspaceMethod


class KernelMoments(NamedTuple):
    """All that the eigenproblem needs to know about the rows."""

    pool: Pool
    mean: Array  # of Φ's columns
    scatter: Array  # ΦᵀHΦ
    gap: Array  # Φᵀe


class TCA(SubspaceMethod):
    """Transfer component analysis (Pan, Tsang, Kwok and Yang, 2011).

    Finds kernel components of large variance on which the domains' means agree, then fits
    ``estimator`` on them.

    Parameters
    ----------
    estimator : classifier, default=WeightedSVC()
    n_components : int or "auto", default="auto"
        A number is reduced to the rank of the kernel where that is lower. "auto" takes 30, and
        first evens out dense columns in very different units. But if the domains differ only by
        sampling error, and the components do not clearly help on held-out source rows, the rows
        stay as they are. The map's attributes are then None.
    kernel : {"linear", "rbf"}, default="linear"
    gamma : float, optional
        Of the Gaussian kernel. Default: from the median distance.
    penalty : float, default=1
        μ. A smaller value matches the means more strictly.
    unit_rows : bool, default=False
        Scale each row of features to length 1, as the usual MATLAB code does. It helps on images
        and text, and discards information where there are few components.
    n_landmarks : int or None, default=4000
        Up to this many rows, source and target together, the method is exact. Past it, components
        combine this many random rows. None takes every row. The limit is 10,000.
    random_state : int or RandomState, optional
        Draws the landmarks.

    Attributes
    ----------
    scales_ : ndarray of shape (n_features,) or None
        What "auto" divides the columns by, before anything else.
    landmarks_ : array or CSR matrix of shape (n_landmarks, n_features)
    components_ : ndarray of shape (n_components, n_landmarks)
        Wᵀ times √N, so that each feature has variance 1 over the rows of ``fit``.
    offset_ : ndarray of shape (n_components,)
        Before ``unit_rows``, the features are ``K(X, landmarks_) @ components_.T - offset_``.
    gamma_ : float or None
    estimator_ : classifier
    classes_ : ndarray
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_components: int | str = "auto",
        kernel: str = "linear",
        gamma: float | None = None,
        penalty: float = 1.0,
        unit_rows: bool = False,
        n_landmarks: int | None = 4000,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.penalty = penalty
        self.unit_rows = unit_rows
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self.kernel, "kernel", ("linear", "rbf"))
        check_choice(self.unit_rows, "unit_rows", (True, False))
        check_number(self.penalty, "penalty", above=True)
        if self.gamma is not None:
            check_number(self.gamma, "gamma", above=True)

    def _measure(self, pool: Pool) -> KernelMoments:
        is_linear = self.kernel == "linear"
        self.gamma_ = None if is_linear else float(self.gamma or median_gamma(pool.rows))
        self.landmarks_ = pool.rows[pool.landmarks]
        contrast = pool.weights * mean_contrast(pool)
        return KernelMoments(
            pool, *kernel_moments(pool.rows, self.landmarks_, self.gamma_, pool.weights, contrast)
        )

    def _solve(self, moments: KernelMoments) -> None:
        W = self._coefficients(moments) * np.sqrt(moments.pool.weights.sum())
        self.components_, self.offset_ = W.T, moments.mean @ W

    def _coefficients(self, moments: KernelMoments) -> Array:
        return self._best_coefficients(moments, 1 / moments.pool.multiplicity())

    def _best_coefficients(self, moments: KernelMoments, row_penalties: Array) -> Array:
        """Return the W that is best under the penalty μ·tr(Wᵀ·diag(row_penalties)·W)."""
        values, W = leading_directions(
            moments.scatter,
            most_components(self.n_components),
            self.penalty * row_penalties,
            moments.gap,
        )
        return W / np.sqrt(values)

    def _project(self, rows: Rows, in_source: Array) -> Array:
        """Both domains have the same map."""
        features = combine_columns(rows, self.landmarks_, self.gamma_, self.components_.T)
        features -= self.offset_
        return normalize(features, copy=False) if self.unit_rows else features


def mean_contrast(pool: Pool) -> Array:
    """Return e for each unit of the rows' weight. With no target there is nothing to match."""
    if pool.in_source.all():
        return np.zeros(len(pool.weights))
    n_target, n_source = np.bincount(pool.in_source, pool.weights)
    return np.where(pool.in_source, 1 / n_source, -1 / n_target)
