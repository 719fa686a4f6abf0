"""Correlation alignment: give the source the target's mean and covariance."""

from typing import Any

from shiftmatch.base.domains import Domains
from shiftmatch.base.types import Array
from shiftmatch.base.wrapped import Weighting
from shiftmatch.kernels.threads import blas_for_width
from shiftmatch.methods.mapper import SourceMover, both_domains
from shiftmatch.methods.moments import Moments, move_linearly, roots


class CORAL(SourceMover):
    """Correlation alignment (Sun, Feng and Saenko, 2016).

    Source rows are whitened, and then coloured as the target is, on standardised columns:
    x ↦ (x − μₛ) Σₛ^(−1/2) Σₜ^(1/2) + μₜ. ``estimator`` learns from these, and predicts target rows
    as they are.

    Parameters
    ----------
    estimator : classifier or regressor, default=WeightedSVC()
    shrinkage : float in [0, 1] or "auto", default="auto"
        How far each covariance moves towards a multiple of the identity. "auto" is Ledoit and
        Wolf's choice.

    Attributes
    ----------
    means_ : ndarray of shape (2, n_features)
        μₛ and μₜ.
    matrix_ : ndarray of shape (n_features, n_features)
        What a centred source row is multiplied by.
    estimator_ : estimator
    """

    def __init__(self, estimator: Any = None, *, shrinkage: float | str = "auto") -> None:
        self.estimator = estimator
        self.shrinkage = shrinkage

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Find the map, without fitting ``estimator``."""
        with blas_for_width(self._dense(domains.X).shape[1]):
            moments = Moments.of(*both_domains(domains), self.shrinkage)
            (_, whitening), (colouring, _) = map(roots, moments.covariances)
            self.matrix_ = whitening @ colouring * moments.spreads / moments.spreads[:, None]
        self.means_ = moments.means
        return Weighting.as_given(domains.sample_weight)

    def _move(self, rows: Array) -> Array:
        return move_linearly(rows, self.means_, self.matrix_)
