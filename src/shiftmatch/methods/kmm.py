"""Kernel mean matching: reweight the source rows, and leave the features alone."""

from typing import Annotated, Any

import numpy as np

from shiftmatch.base.domains import Domains
from shiftmatch.base.outcomes import shown_classes
from shiftmatch.base.rows import take_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_choice, check_number
from shiftmatch.base.warn import warn
from shiftmatch.base.wrapped import Weighting, refuse_frozen
from shiftmatch.base.wrapper import WrapperClassifier
from shiftmatch.discrepancy.weight_qp import WeightProblem, solve_matrix_free, solve_with_osqp
from shiftmatch.discrepancy.weights import check_max_weight
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.gaussian import resolve_gamma
from shiftmatch.methods.evidence import Samples, belief_in_any_change
from shiftmatch.svm.kernel import WeightedSVC

# Without a ridge the problem is ill-conditioned. A small one is best factorised; a larger one
# takes hundreds of products with K, which is worth storing while it fits in 128 MB.
_FACTORISED_ROWS = 300
_STORED_ROWS = 4000
# Holds the gradient to 1e-4, far under the sampling error of the target's kernel mean.
_TOLERANCE = 0.01
_LEAST_WEIGHT = 0.01  # for a class that would have none


class KMM(WrapperClassifier):
    """Kernel mean matching (Huang, Smola, Gretton, Borgwardt and Schölkopf, 2006).

    Minimises the squared MMD between the w-weighted source and the target, with 0 ≤ w ≤ B and
    mean(w) = 1, then fits ``estimator`` with the weights w.

    Parameters
    ----------
    estimator : classifier, default=WeightedSVC()
        If its ``fit`` takes no ``sample_weight``, rows are repeated.
    gamma : float, optional
        Of the Gaussian kernel. Default: from the median distance, as in `match_weights`.
    max_weight : float, default=1000
        B.
    ridge : float or "auto", default="auto"
        Pulls the weights towards 1. The published method has 0. 0.01 spreads the weight over more
        rows, and solves much faster on large data. "auto" is 0, but takes the weights only as far
        from 1 as the domains differ by more than sampling error.

    Attributes
    ----------
    weights_ : ndarray of shape (n_source,)
        w times ``sample_weight``, for each source row in the caller's order.
    estimator_ : classifier
    classes_ : ndarray
    """

    classes_: Annotated[Array, "labels[k]"]
    weights_: Annotated[Array, "floats[n]"]
    estimator_: Annotated[Any, "model[d,k]"]

    def __init__(
        self,
        estimator: Any = None,
        *,
        gamma: float | None = None,
        max_weight: float = 1000.0,
        ridge: float | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.gamma = gamma
        self.max_weight = max_weight
        self.ridge = ridge

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Find ``weights_``, without fitting ``estimator``."""
        check_max_weight(self.max_weight)
        if isinstance(self.ridge, str):
            check_choice(self.ridge, "ridge, if not a number,", ["auto"])
        else:
            check_number(self.ridge, "ridge")
        if self.gamma is not None:
            check_number(self.gamma, "gamma", above=True)
        refuse_frozen(self, self._template(), "to weighted rows")
        used = domains.sample_weight > 0
        weights = domains.sample_weight[used]
        if domains.X_unlabeled is not None:
            source = take_rows(domains.X, used)
            matched = self._match(source, domains.X_unlabeled, weights / weights.sum())
            weights = weights * _with_every_class(matched, domains.y[used])
        self.weights_ = np.zeros(len(used))
        self.weights_[used] = weights
        return Weighting.unless_ones(used, weights)

    def _default_estimator(self) -> WeightedSVC:
        return WeightedSVC()

    def _match(self, source: Rows, target: Rows, shares: Array) -> Array:
        source, target = (X.astype(np.float64, copy=False) for X in (source, target))
        if not isinstance(self.ridge, str):
            return self._solve(source, target, shares, self.ridge)
        belief = belief_in_any_change(Samples.of((source, shares), (target, None)))
        if not belief:
            return np.ones(len(shares))
        return 1 - belief + belief * self._solve(source, target, shares, 0.0)

    def _solve(self, source: Rows, target: Rows, shares: Array, ridge: float) -> Array:
        gamma = resolve_gamma(self.gamma, source, target)
        pull = kernel_sum(source, target, np.full(target.shape[0], 1 / target.shape[0]), gamma)
        problem = WeightProblem(shares, pull, self.max_weight, ridge)
        if len(shares) > _STORED_ROWS:
            return solve_matrix_free(
                problem, lambda u: kernel_sum(source, source, u, gamma), tol=_TOLERANCE
            )
        K = kernel_matrix(source, source, gamma)
        if len(shares) > _FACTORISED_ROWS:
            return solve_matrix_free(problem, K.dot, tol=_TOLERANCE)
        return solve_with_osqp(problem, K, tol=_TOLERANCE)


def _with_every_class(weights: Array, y: Array) -> Array:
    classes, codes = np.unique(y, return_inverse=True)
    lost = np.bincount(codes, weights) == 0
    if not lost.any():
        return weights
    warn(
        f"Matching left no weight on these classes, which the target does not resemble: "
        f"{shown_classes(classes[lost])}. Their rows keep {_LEAST_WEIGHT:.0%} of their own. Lower "
        "max_weight or raise ridge to spread the weight.",
    )
    return np.where(lost[codes], _LEAST_WEIGHT, weights)
