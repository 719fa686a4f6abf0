"""The linear SVM's problem, which both of its solvers share.

With rows xᵢ, signs yᵢ = ±1, bounds Uᵢ = C · weightᵢ ≥ 0 and zᵢ = yᵢ·(xᵢ, bias):

    primal   minimise  P(w) = ½‖w‖² + Σ Uᵢ·max(0, 1 − w·zᵢ)
    dual     maximise  D(a) = Σ aᵢ − ½‖Σ aᵢzᵢ‖²,   0 ≤ aᵢ ≤ Uᵢ

At the optimum w = Σ aᵢzᵢ. The intercept is bias times the last entry of w, so it is penalised, as
in LIBLINEAR. The relative duality gap (P − D) / P bounds how far P is above its minimum.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shiftmatch.base.types import Array, Rows
from shiftmatch.svm import _dual_sweep

# The solvers square products of a bound and a squared length, which must stay finite.
_LARGEST_SCALE = 1e100


class LinearRows:
    """Checked rows with a constant column ``bias``, as the compiled loops read them.

    CSR and C-ordered rows are not copied.
    """

    def __init__(self, X: Rows, bias: float = 1.0) -> None:
        self.X, self.bias = X, bias
        self.n_rows, self.n_coefs = X.shape[0], X.shape[1] + 1
        if sparse.issparse(X):
            data, indices, starts = X.data, X.indices, X.indptr.astype(np.int64)
        else:
            data, indices = X, np.empty(0, dtype=np.int32)
            starts = np.arange(self.n_rows + 1, dtype=np.int64) * X.shape[1]
        data, indices = (np.require(part, requirements=["C", "A"]) for part in (data, indices))
        data = data.reshape(-1)
        self.arguments = data, indices, starts, bias
        self.pass_work = int(starts[-1]) + self.n_rows
        self.norms = np.empty(self.n_rows)
        _dual_sweep.squared_norms(data, starts, self.norms)
        if self.norms.max() + bias * bias > _LARGEST_SCALE:
            raise ValueError("X or intercept_scaling is too large for a linear SVM: rescale it.")

    def scores(self, coef: Array) -> Array:
        """Return each row's product with ``coef``."""
        scores = np.empty(self.n_rows)
        _dual_sweep.score_rows(*self.arguments, coef, scores)
        return scores

    def combine(self, factors: Array) -> Array:
        """Return the sum of the rows, each times its factor."""
        coef = np.zeros(self.n_coefs)
        _dual_sweep.add_rows(*self.arguments, factors, coef)
        return coef


@dataclass(frozen=True)
class LinearProblem:
    """One machine: rows, their signs y and their bounds U."""

    rows: LinearRows
    signs: Array
    bounds: Array

    def __post_init__(self) -> None:
        if not 1 / _LARGEST_SCALE < self.bounds.max() < _LARGEST_SCALE:
            raise ValueError("C times the largest sample_weight must be between 1e-100 and 1e100.")

    def coef(self, duals: Array) -> Array:
        """Return Σ aᵢzᵢ."""
        return self.rows.combine(duals * self.signs)

    def excess(self, coef: Array) -> Array:
        """Return w·zᵢ − 1, which is positive for rows beyond the margin."""
        return self.signs * self.rows.scores(coef) - 1

    def objectives(
        self, coef: Array, excess: Array, duals: Array, dual_coef: Array
    ) -> tuple[float, float]:
        """Return P and the relative gap, given ``excess(coef)`` and ``coef(duals)``."""
        # Not BLAS: its sums depend on the number of threads.
        primal = np.square(coef).sum() / 2 - (self.bounds * np.minimum(excess, 0)).sum()
        dual = duals.sum() - np.square(dual_coef).sum() / 2
        return float(primal), float(max(primal - dual, 0) / primal)


@dataclass(frozen=True)
class Solution:
    """w, a feasible a, P(w), the relative gap between them, and the passes over the rows."""

    coef: Array
    duals: Array
    objective: float
    gap: float
    passes: float
