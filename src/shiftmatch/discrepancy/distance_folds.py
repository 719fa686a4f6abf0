"""A linear SVM that tells source rows from target rows, scored on rows that it has not seen."""

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from shiftmatch.base.rows import column_moments, stack_rows
from shiftmatch.base.splits import shuffled_folds
from shiftmatch.base.types import Array, Rows, Seed
from shiftmatch.svm.linear_problem import LinearProblem, LinearRows, Solution
from shiftmatch.svm.linear_solver import Start, carry_over, draw_seed, solve_all

MIN_ROWS = 2  # in each domain: one to train on, and one to hold out
_FOLDS = 5
_TOLERANCE = 1e-3  # moves ζ far less than its standard error


class Discriminator:
    """Fixed rows and folds, so that distances under different source weights are comparable.

    ``groups`` numbers the source rows' domains, which the folds spread evenly.
    """

    def __init__(
        self, source: Rows, target: Rows, random_state: Seed, groups: Array | None = None
    ) -> None:
        random = check_random_state(random_state)
        n_source, n_target = source.shape[0], target.shape[0]
        self.rows = LinearRows(_stack_at_unit_spread(source, target))
        self.signs = np.repeat([-1.0, 1.0], [n_source, n_target])
        self.n_source = n_source

        strata = np.append(np.zeros(n_source) if groups is None else groups, [-1] * n_target)
        self._held_out = shuffled_folds(strata, _FOLDS, random)
        self._seed = draw_seed(random)
        self._last: list[tuple[LinearProblem, Solution]] = []

    def cross_fit(self, source_weights: Array, target_weights: Array) -> tuple[Array, Array, Array]:
        """Return the held-out margins of the source and of the target, and the mean coefficients.

        Each domain has half of the weight, whatever its size.
        """
        weights = np.concatenate([source_weights, target_weights])
        problems = [
            LinearProblem(self.rows, self.signs, self._balanced(weights, ~held_out))
            for held_out in self._held_out
        ]
        # A fold starts only from its own last fit, which has not seen its held-out rows.
        starts: list[Start] = [None] * len(problems)
        for fold, (asked, found) in enumerate(self._last):
            duals = carry_over(found.duals, asked.bounds, problems[fold].bounds)
            starts[fold] = duals, found.coef[-1]
        solutions = solve_all(problems, starts, tol=_TOLERANCE, seed=self._seed)
        self._last = list(zip(problems, solutions, strict=True))

        margins = np.empty(len(weights))
        for held_out, (asked, found) in zip(self._held_out, self._last, strict=True):
            margins[held_out] = asked.excess(found.coef)[held_out] + 1
        coef = np.mean([solution.coef[:-1] for solution in solutions], axis=0)
        return margins[: self.n_source], margins[self.n_source :], coef

    def _balanced(self, weights: Array, training: Array) -> Array:
        bounds = weights * training
        for side in np.split(bounds, [self.n_source]):
            side *= training.sum() / 2 / (side.sum() or 1.0)
        return bounds


def hinge(margins: Array) -> Array:
    """Return each margin's hinge loss."""
    return np.maximum(1 - margins, 0)


def _stack_at_unit_spread(source: Rows, target: Rows) -> Rows:
    """Return a copy of both samples, near the origin and with a total variance of 1."""
    is_sparse = sparse.issparse(source)
    X = stack_rows(source, target)
    # Dividing by a power of two is exact, and keeps the squares finite.
    values = X.data if is_sparse else X
    largest = max(values.max(initial=0), -values.min(initial=0))
    np.ldexp(values, -np.frexp(largest)[1], out=values)

    sizes = np.array([source.shape[0], target.shape[0]])
    mean, variance = column_moments(X, np.repeat(1 / sizes, sizes))
    # Centring only columns whose mean exceeds their spread keeps sparse rows sparse: such a column
    # is mostly filled already. The intercept absorbs the other means.
    offset = np.where(mean**2 > variance, mean, 0).astype(X.dtype)
    if not is_sparse:
        X -= offset
    elif offset.any():
        X = X - sparse.csr_matrix(np.ones((X.shape[0], 1), X.dtype)) @ sparse.csr_matrix(offset)
    spread = np.sqrt(variance.sum())
    X *= 1 / spread if spread > np.finfo(X.dtype).tiny else 0
    return X
