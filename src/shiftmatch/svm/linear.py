"""The linear hinge-loss SVM with a weight for each row."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.outcomes import NEVER
from shiftmatch.base.rows import product_in_blocks
from shiftmatch.base.stored import Unchecked
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import (
    check_choice,
    check_count,
    check_fit_rows,
    check_labels,
    check_new_rows,
    check_number,
    check_weights,
    encode_classes,
)
from shiftmatch.partitions.outputs import by_partition
from shiftmatch.svm.linear_problem import LinearProblem, LinearRows
from shiftmatch.svm.linear_solver import MAX_PASSES, Start, carry_over, draw_seed, solve_all


class WeightedLinearSVC(ClassifierMixin, BaseEstimator):
    """Linear SVM that minimises ½‖w‖² + C Σ weightᵢ · hingeᵢ, for sparse or dense rows.

    The objective is that of LIBLINEAR and ``LinearSVC(loss="hinge")``, so the intercept is
    penalised too. More than two classes are fitted one against the rest, in parallel. CSR and
    C-ordered float32 or float64 rows are read in place.

    Parameters
    ----------
    C : float, default=1.0
        Cost of the hinge loss.
    tol : float, default=1e-4
        Largest relative duality gap. The objective is within this share of its minimum.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1.0
        The value of the constant feature. A larger one penalises the intercept less.
    max_iter : int, default=10000
        Limit on the work for each machine, in passes over the rows. Reaching it warns.
    warm_start : bool, default=False
        Start from the last fit, if that had as many rows and classes. This saves time when only
        C or the weights have changed.
    random_state : int, RandomState or None, default=0
        Seeds the order of the rows, which changes the result only within ``tol``.

    Attributes
    ----------
    classes_ : ndarray
    coef_ : ndarray of shape (n_machines, n_features)
        Two classes have one machine; more have one each.
    intercept_ : ndarray of shape (n_machines,)
        Hugely negative for a class whose rows all have zero weight, which is never predicted.
    dual_coef_ : ndarray of shape (n_machines, n_rows)
        Each row's multiplier, signed by its side, so that ``coef_`` is ``dual_coef_ @ X``.
    dual_bounds_ : ndarray of shape (n_rows,)
        The multipliers' upper bounds: C times the weights.
    objective_, duality_gap_ : ndarray of shape (n_machines,)
        The objective reached, and the relative gap that certifies it.
    n_iter_ : int
        The most passes that a machine took.
    """

    classes_: Annotated[Array, "labels[k]"]
    coef_: Annotated[Array, "floats[m,d]"]
    intercept_: Annotated[Array, "floats[m]"]
    dual_coef_: Annotated[Array, "floats[m,n]"]
    dual_bounds_: Annotated[Array, "floats[n]"]
    objective_: Unchecked
    duality_gap_: Unchecked
    n_iter_: Unchecked

    def __init__(
        self,
        C: float = 1.0,
        tol: float = 1e-4,
        *,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        max_iter: int = MAX_PASSES,
        warm_start: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: RowsLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows X with labels y. A weight of k counts a row k times."""
        C = check_number(self.C, "C", above=True)
        tol = check_number(self.tol, "tol", above=True)
        bias = check_number(self.intercept_scaling, "intercept_scaling", above=True)
        max_passes = check_count(self.max_iter, "max_iter")
        check_choice(self.fit_intercept, "fit_intercept", (True, False))
        check_choice(self.warm_start, "warm_start", (True, False))
        rows = LinearRows(check_fit_rows(self, X), bias if self.fit_intercept else 0.0)
        weights = check_weights(sample_weight, rows.n_rows)
        classes, codes = encode_classes(check_labels(y, rows.n_rows), weights)

        bounds = C * weights
        positives = [1] if len(classes) == 2 else range(len(classes))
        problems = [
            LinearProblem(rows, np.where(codes == code, 1.0, -1.0), bounds) for code in positives
        ]
        solutions = solve_all(
            problems,
            self._starts(len(problems), bounds, rows.bias),
            tol=tol,
            seed=draw_seed(self.random_state),
            max_passes=max_passes,
        )

        self.classes_ = classes
        self.coef_ = np.array([solution.coef[:-1] for solution in solutions])
        self.intercept_ = np.array([solution.coef[-1] * rows.bias for solution in solutions])
        self.intercept_[np.bincount(codes, weights)[positives] == 0] = NEVER
        self.dual_coef_ = np.array(
            [found.duals * asked.signs for found, asked in zip(solutions, problems, strict=True)]
        )
        self.dual_bounds_ = bounds
        self.objective_ = np.array([solution.objective for solution in solutions])
        self.duality_gap_ = np.array([solution.gap for solution in solutions])
        self.n_iter_ = int(np.ceil(max(solution.passes for solution in solutions)))
        return self

    def _starts(self, n_machines: int, bounds: Array, bias: float) -> list[Start]:
        last = getattr(self, "dual_coef_", None)
        if not self.warm_start or last is None or last.shape != (n_machines, len(bounds)):
            return [None] * n_machines
        intercepts = np.where(self.intercept_ > NEVER, self.intercept_, -1.0)
        offsets = intercepts / bias if bias else 0 * intercepts
        return list(zip(carry_over(np.abs(last), self.dual_bounds_, bounds), offsets, strict=True))

    @by_partition
    def decision_function(self, X: RowsLike) -> Array:
        """Return a score for each row and class; for two classes, that of ``classes_[1]``."""
        scores = product_in_blocks(check_new_rows(self, X), self.coef_.T) + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @by_partition
    def predict(self, X: RowsLike) -> Array:
        """Return the class with the highest score."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
