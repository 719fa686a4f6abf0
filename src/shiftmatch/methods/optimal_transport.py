"""Optimal transport: move the source onto the target, by as little as possible."""

from typing import Any

import numpy as np

from shiftmatch.base.domains import Domains
from shiftmatch.base.rows import column_moments
from shiftmatch.base.types import Array
from shiftmatch.base.validation import check_choice, check_number
from shiftmatch.base.wrapped import Weighting
from shiftmatch.discrepancy.transport import sinkhorn
from shiftmatch.kernels.engine import soft_minima
from shiftmatch.kernels.threads import blas_for_width
from shiftmatch.methods.mapper import SourceMover, both_domains
from shiftmatch.methods.moments import Moments, move_linearly, roots

_TOLERANCE = 0.01  # of the mass; the sampling error of either domain is larger


class OptimalTransport(SourceMover):
    """Fits ``estimator`` on source rows that were moved to the target at least squared distance.

    Parameters
    ----------
    estimator : classifier or regressor, default=WeightedSVC()
    method : {"linear", "entropic"}, default="linear"
        "linear" is the best map between Gaussians with the domains' means and covariances
        (Flamary, Lounici and Ferrari, 2019). "entropic" moves a row to the mean of the target rows
        that `sinkhorn`'s plan sends it to (Courty, Flamary, Tuia and Rakotomamonjy, 2017). It can
        bend, and takes time in proportion to source rows times target rows.
    shrinkage : float in [0, 1] or "auto", default="auto"
        For "linear", as in `CORAL`.
    epsilon : float, default=0.02
        For "entropic", the weight of the entropy as a part of the two domains' total variance. A
        larger one is faster, and draws the moved rows towards the target's mean.
    max_iter : int, default=1000
        For "entropic".

    Attributes
    ----------
    means_, matrix_ : ndarray or None
        For "linear", as in `CORAL`.
    target_, potential_ : ndarray or None
        For "entropic", the target's rows and their potentials.
    epsilon_ : float or None
        For "entropic", ε in units of squared distance.
    n_iter_ : int
    estimator_ : estimator
    """

    means_: Any
    matrix_: Any
    target_: Any
    potential_: Any
    epsilon_: Any

    def __init__(
        self,
        estimator: Any = None,
        method: str = "linear",
        *,
        shrinkage: float | str = "auto",
        epsilon: float = 0.02,
        max_iter: int = 1000,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.shrinkage = shrinkage
        self.epsilon = epsilon
        self.max_iter = max_iter

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Find the map, without fitting ``estimator``."""
        check_choice(self.method, "method", ("linear", "entropic"))
        check_number(self.epsilon, "epsilon", above=True)
        self._dense(domains.X)
        source, target = both_domains(domains)
        self.means_ = self.matrix_ = self.target_ = self.potential_ = self.epsilon_ = None
        self.n_iter_ = 1
        if self.method == "linear":
            with blas_for_width(domains.X.shape[1]):
                self._fit_linear(Moments.of(source, target, self.shrinkage))
        elif domains.n_unlabeled:
            self._fit_entropic(domains.X, domains.sample_weight, target[0])
        return Weighting.as_given(domains.sample_weight)

    def _fit_linear(self, moments: Moments) -> None:
        """With Σ = FFᵀ and FₛᵀFₜ = USVᵀ, the map is Fₛ⁻ᵀ U Vᵀ Fₜᵀ.

        The usual formula has fourth powers of the columns' units, which raw tables do not survive.
        """
        (source, inverse), (target, _) = map(roots, moments.covariances)
        spreads = moments.spreads
        left, _, right = np.linalg.svd(source * (spreads / spreads.max()) ** 2 @ target)
        self.means_ = moments.means
        self.matrix_ = inverse @ left @ right @ target * spreads / spreads[:, None]

    def _fit_entropic(self, source: Array, weights: Array, target: Array) -> None:
        variance = column_moments(source, weights)[1].sum() + column_moments(target)[1].sum()
        epsilon = self.epsilon * variance if variance > 1e-290 else None
        plan = sinkhorn(source, target, epsilon, self.max_iter, _TOLERANCE, weights=weights)
        self.target_, self.potential_ = np.array(target), plan.potentials[1]
        self.epsilon_, self.n_iter_ = plan.epsilon, plan.n_iter

    def _move(self, rows: Array) -> Array:
        if self.matrix_ is not None:
            return move_linearly(rows, self.means_, self.matrix_)
        if self.target_ is None:
            return rows.copy()
        return soft_minima(rows, self.target_, self.potential_, self.epsilon_, self.target_)[1]
