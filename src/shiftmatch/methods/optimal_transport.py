"""Optimal transport: move the source onto the target, by as little as possible."""

from typing import Annotated, Any

import numpy as np

from shiftmatch.base.rows import column_moments, spaced_rows
from shiftmatch.base.stored import Unchecked, require
from shiftmatch.base.types import Array
from shiftmatch.base.validation import check_choice, check_count, check_number
from shiftmatch.discrepancy.transport import sinkhorn
from shiftmatch.kernels.engine import soft_minima
from shiftmatch.methods.columns import ColumnChanges, move_columns
from shiftmatch.methods.evidence import Weighted, belief_in_correlations, belief_in_shapes
from shiftmatch.methods.mapper import SourceMover
from shiftmatch.methods.moments import fit_linear_map, is_auto, move_linearly, roots

_TOLERANCE = 0.01  # of the mass; the sampling error of either domain is larger


class OptimalTransport(SourceMover):
    """Fits ``estimator`` on source rows that were moved to the target at least squared distance.

    Around a ``FrozenEstimator``, target rows are moved to the source instead.

    Parameters
    ----------
    estimator : classifier or regressor, default=WeightedSVC()
    method : {"linear", "entropic"}, default="linear"
        "linear" is the best map between Gaussians with the domains' means and covariances
        (Flamary, Lounici and Ferrari, 2019). "entropic" moves a row to the mean of the target rows
        that `sinkhorn`'s plan sends it to (Courty, Flamary, Tuia and Rakotomamonjy, 2017). It can
        bend, and takes time in proportion to source rows times target rows.
    shrinkage : float in [0, 1] or "auto", default="auto"
        For "linear", as in `CORAL`. With "auto", either method corrects each column's mean and
        spread as `CORAL` does, measures distance on standardised columns, and transports only as
        far as what is left is more than sampling error. With a number, either transports the rows
        in the units given, all the way.
    epsilon : float, default=0.02
        For "entropic", the weight of the entropy as a part of the two domains' total variance. A
        larger one is faster, and draws the moved rows towards the target's mean.
    max_iter : int, default=1000
        For "entropic".

    Attributes
    ----------
    means_, matrix_, moves_target_
        As in `CORAL`. For "entropic", ``matrix_`` is None.
    scales_ : ndarray of shape (2, n_features) or None
        For "entropic", what each domain's centred rows are divided by.
    belief_ : float or None
        For "entropic", the part of the way that rows are transported. At 0, the next are None.
    target_, potential_ : ndarray or None
        For "entropic", the rows that others are sent to, and their potentials.
    epsilon_ : float or None
        For "entropic", ε in units of squared distance between the scaled rows.
    n_iter_ : int
    estimator_ : estimator
    """

    matrix_: Annotated[Any, "floats[d,d]?"]
    scales_: Annotated[Any, "floats[j,d]?"]
    belief_: Annotated[Any, "floats[]?"]
    target_: Annotated[Any, "floats[t,d]?"]
    potential_: Annotated[Any, "floats[t]?"]
    epsilon_: Annotated[Any, "positive?"]
    n_iter_: Unchecked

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

    def _fit_map(self, source: Weighted, target: Weighted) -> None:
        check_choice(self.method, "method", ("linear", "entropic"))
        check_number(self.epsilon, "epsilon", above=True)
        check_count(self.max_iter, "max_iter")
        width = self._dense(source[0]).shape[1]
        self.matrix_ = self.scales_ = self.belief_ = None
        self.target_ = self.potential_ = self.epsilon_ = None
        self.n_iter_ = 1
        if self.method == "linear":
            self.means_, self.matrix_ = fit_linear_map(
                source, target, self.shrinkage, self.moves_target_, _least_move
            )
            return
        if is_auto(self.shrinkage):
            self.means_, self.scales_, remainder = ColumnChanges.of(source, target)
            belief = belief_in_correlations(remainder)
            self.belief_ = belief if belief == 1 else max(belief, belief_in_shapes(remainder))
        else:
            self.means_, self.scales_ = np.zeros((2, width)), np.ones((2, width))
            self.belief_ = float(target is not source)
        if self.belief_:
            self._fit_plan(*self._directed((source, target)))

    def _fit_plan(self, start: Weighted, end: Weighted) -> None:
        masses = np.ones(len(end[0])) if end[1] is None else end[1]
        kept = np.flatnonzero(masses)
        if self.moves_target_:  # so that the model holds no more rows than the target has
            kept = spaced_rows(kept, len(start[0]))
        self.target_, masses = end[0][kept], masses[kept] / masses[kept].mean()
        X, Y = self._scaled(start[0], self.target_)
        variance = column_moments(X, start[1])[1].sum() + column_moments(Y, masses)[1].sum()
        epsilon = self.epsilon * variance if variance > 1e-290 else None
        plan = sinkhorn(
            X, Y, epsilon, self.max_iter, _TOLERANCE, weights=start[1], target_weights=masses
        )
        self.potential_ = plan.potentials[1] + plan.epsilon * np.log(masses)
        self.epsilon_, self.n_iter_ = plan.epsilon, plan.n_iter

    def _scaled(self, start: Array, end: Array) -> list[Array]:
        sides = zip((start, end), *map(self._directed, (self.means_, self.scales_)), strict=True)
        return [((rows - mean) / scale).astype(rows.dtype) for rows, mean, scale in sides]

    def _move(self, rows: Array) -> Array:
        means = self._directed(self.means_)
        if self.matrix_ is not None:
            return move_linearly(rows, means, self.matrix_)
        scales = self._directed(self.scales_)
        moved = move_columns(rows, means, scales)
        if self.target_ is None:
            return moved
        X, Y = self._scaled(rows, self.target_)
        sent = soft_minima(X, Y, self.potential_, self.epsilon_, Y)[1] * scales[1] + means[1]
        return (1 - self.belief_) * moved + self.belief_ * sent

    def __check_stored__(self) -> None:
        super().__check_stored__()
        columns, plan = {"scales_", "belief_"}, {"target_", "potential_", "epsilon_"}
        parts = {key for key in ("matrix_", *columns, *plan) if vars(self).get(key) is not None}
        require(parts in ({"matrix_"}, columns, columns | plan), "A transport map must be whole.")


def _least_move(covariances: Array, spreads: Array) -> Array:
    """With Σ = FFᵀ and FₛᵀFₜ = USVᵀ, the map is Fₛ⁻ᵀ U Vᵀ Fₜᵀ.

    The usual formula has fourth powers of the columns' units, which raw tables do not survive.
    """
    (source, inverse), (target, _) = map(roots, covariances)
    left, _, right = np.linalg.svd(source * (spreads / spreads.max()) ** 2 @ target)
    return inverse @ left @ right @ target * spreads / spreads[:, None]
