"""Correlation alignment: give the source the target's mean and covariance."""

from typing import Annotated, Any

from shiftmatch.base.types import Array
from shiftmatch.methods.evidence import Weighted
from shiftmatch.methods.mapper import SourceMover
from shiftmatch.methods.moments import fit_linear_map, move_linearly, roots


class CORAL(SourceMover):
    """Correlation alignment (Sun, Feng and Saenko, 2016).

    Source rows are whitened, and then coloured as the target is, on standardised columns:
    x ↦ (x − μₛ) Σₛ^(−1/2) Σₜ^(1/2) + μₜ. ``estimator`` learns from these, and predicts target rows
    as they are. Around a ``FrozenEstimator``, target rows are moved to the source instead.

    Parameters
    ----------
    estimator : classifier or regressor, default=WeightedSVC()
    shrinkage : float in [0, 1] or "auto", default="auto"
        How far each covariance moves towards a multiple of the identity. "auto" is Ledoit and
        Wolf's choice, and also corrects the means, the spreads and the correlations only as far as
        each has changed by more than sampling error. With a number, all are corrected in full.

    Attributes
    ----------
    means_ : ndarray of shape (2, n_features)
        μₛ and μₜ.
    matrix_ : ndarray of shape (n_features, n_features)
        What a row that moves is multiplied by, once centred.
    moves_target_ : bool
        Whether the target's rows move, and not the source's.
    estimator_ : estimator
    """

    matrix_: Annotated[Array, "floats[d,d]"]

    def __init__(self, estimator: Any = None, *, shrinkage: float | str = "auto") -> None:
        self.estimator = estimator
        self.shrinkage = shrinkage

    def _fit_map(self, source: Weighted, target: Weighted) -> None:
        self._dense(source[0])
        self.means_, self.matrix_ = fit_linear_map(
            source, target, self.shrinkage, self.moves_target_, _recolouring
        )

    def _move(self, rows: Array) -> Array:
        return move_linearly(rows, self._directed(self.means_), self.matrix_)


def _recolouring(covariances: Array, spreads: Array) -> Array:
    (_, whitening), (colouring, _) = map(roots, covariances)
    return whitening @ colouring * spreads / spreads[:, None]
