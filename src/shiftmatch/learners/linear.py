"""Linear members: ridge regression, and logistic regression.

With row weights w that sum to W, and v the rows' total variance, ridge regression minimises

    Σᵢ wᵢ ‖tᵢ − Bᵀxᵢ − b‖² + penalty·v·‖B‖²,

where tᵢ is the quantity, or ±1 for each class. Narrow, dense rows get the normal equations. Others
get conjugate gradients, which copy nothing and stop at a relative residual of 1e-3 or after 100
steps. Stopping short only acts as a stronger penalty.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from shiftmatch.base import defaults
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import column_moments, product_in_blocks
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.warn import silenced
from shiftmatch.kernels.terms import LinearTerm, Term

_DIRECT_WIDTH, _DIRECT_VALUES = 1024, 1 << 23
_TOLERANCE, _MOST_STEPS = 1e-3, 100


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    coef: Annotated[Array, "floats[d,o]"]
    intercept: Annotated[Array, "floats[o]"]

    def scores(self, data: Dataset) -> Array:
        return product_in_blocks(data.X, self.coef) + self.intercept

    def terms(self) -> tuple[list[Term], Array]:
        return [LinearTerm(self.coef)], self.intercept

    def n_outputs(self, width: int) -> int:
        require(len(self.coef) == width, "A linear model must be of its member's features.")
        return len(self.intercept)


@dataclass(frozen=True)
class RidgeLearner:
    """For classes too, where unlike a linear SVM it ranks a rare class well."""

    penalty: float
    most_rows: int | None = None

    def fit(self, data: Dataset) -> LinearPredictor:
        if self.most_rows is not None:
            data = data.subsample(self.most_rows).labelled
        X, shares = data.X, data.weight / data.weight.sum()
        goals = 2 * np.eye(data.n_classes)[data.y] - 1 if data.has_classes else data.y[:, None]
        mean, variances = column_moments(X, data.weight)
        penalty = self.penalty * variances.sum() / data.weight.sum() or 1
        is_small = not sparse.issparse(X) and len(mean) <= _DIRECT_WIDTH and X.size < _DIRECT_VALUES
        solve = _solve_directly if is_small else _solve_by_iteration
        coef = solve(X, mean, shares, goals - shares @ goals, penalty)
        return LinearPredictor(coef, shares @ goals - mean @ coef)


def _solve_directly(X: Array, mean: Array, shares: Array, goals: Array, penalty: float) -> Array:
    centred = X - mean
    weighted = centred.T * shares
    return np.linalg.solve(weighted @ centred + penalty * np.eye(len(mean)), weighted @ goals)


def _solve_by_iteration(X: Rows, mean: Array, shares: Array, goals: Array, penalty: float) -> Array:
    def covariance_with(scores: Array) -> Array:
        weighted = shares[:, None] * (scores - shares @ scores)
        return np.ravel(X.T @ weighted.astype(X.dtype)).astype(np.float64)

    def scatter_times(coef: Array) -> Array:
        return covariance_with(X @ coef.reshape(len(mean), -1).astype(X.dtype)) + penalty * coef

    # Both divisions keep every product within the range of float32.
    unit = np.abs(goals).max() or 1
    pull = covariance_with(goals / unit)
    size = np.abs(pull).max() or 1
    scatter = LinearOperator((len(pull), len(pull)), scatter_times, dtype=np.float64)
    coef = cg(scatter, pull / size, rtol=_TOLERANCE, maxiter=_MOST_STEPS)[0]
    return unit * size * coef.reshape(len(mean), -1)


@dataclass(frozen=True)
class LogisticLearner:
    def fit(self, data: Dataset) -> LinearPredictor:
        data = data.subsample(defaults.current.linear_rows).labelled
        unit = np.sqrt(data.total_variance())
        # The weights set the penalty, since its parameter's name differs between releases.
        weights = data.weight / defaults.current.logistic_penalty
        with silenced(ConvergenceWarning):  # stopping short only acts as a stronger penalty
            model = LogisticRegression(solver="newton-cg", max_iter=30)
            model.fit(data.X.astype(np.float64) / unit, data.y, weights)
        half = 2 if len(model.coef_) == 1 else 1
        coef, intercept = class_scores(model.coef_.T), class_scores(model.intercept_[None])[0]
        return LinearPredictor(coef / unit / half, intercept / half)
