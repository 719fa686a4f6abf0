"""A matched machine: its plan goes to the core, and its result becomes a projection and an SVM.

The rounds run on a sample. With more rows than that, the last SVM is fitted again on all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base import defaults
from shiftmatch.base.dataset import UNLABELLED, Dataset
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.transforms import Projection
from shiftmatch.base.types import Array
from shiftmatch.base.warn import warn
from shiftmatch.discrepancy.weight_qp import WeightProblem, solve_matrix_free
from shiftmatch.dmm.plan import Plan, WeightStep
from shiftmatch.dmm.problem import Problem
from shiftmatch.kernels import engine
from shiftmatch.kernels.centres import nearest_centres
from shiftmatch.kernels.landmarks import kernel_product
from shiftmatch.learners.svm import SVMPredictor
from shiftmatch.partitions.population import Population
from shiftmatch.svm.kernel import WeightedSVC, svc_from_machines, svc_on_all_rows
from shiftmatch.svm.kernel_dual import certified, class_signs

_WEIGHT_TOLERANCE = 0.02
_WEIGHED_ROWS = 1024


@dataclass(frozen=True)
class Result:
    """The state after the last SVM. Arrays over rows are in the plan's order."""

    directions: Array  # the projection's orthonormal rows
    embedded: Array
    gamma: float
    weights: Array
    codes: Array  # with the machine's own labels for the target, if it made any
    beta: Array
    scores: Array
    outcomes: list[tuple[str, int, float, float]]
    held_out_scores: Array  # of an SVM that has not learnt from the held-out rows
    history: list[dict[str, float]]
    weights_converged: bool

    def in_precision(self, dtype: np.dtype[Any]) -> Self:
        """Directions that gain digits are made orthonormal to all of them."""
        if dtype == self.directions.dtype:
            return self
        left, _, right = np.linalg.svd(self.directions.astype(dtype), full_matrices=False)
        return replace(self, directions=left @ right, embedded=self.embedded.astype(dtype))


def run_rounds(plans: list[Plan], on_progress: Callable[[int, int], None]) -> list[Result]:
    """Run the plans side by side. ``on_progress`` is told the rounds done, and their total."""
    rounds = [len(plan.phases) for plan in plans]
    longest, total = max(rounds), sum(rounds)
    outputs = engine.run_rounds(plans, lambda done: on_progress(longest * done // total, longest))
    results = [Result(**fields) for fields in outputs]
    if not all(result.weights_converged for result in results):
        message = "The weight solver stopped before it converged. A larger ridge helps."
        warn(message, ConvergenceWarning)
    return results


@dataclass(eq=False)
class Machine:
    """A machine after its rounds. As a `Learner`, it fits its last SVM on all labelled rows."""

    problem: Problem
    plan: Plan
    result: Result
    projection: Projection
    seed: int

    def history(self) -> list[dict[str, float]]:
        """Return the record of each SVM, with its number and the objective."""
        mu = self.plan.mmd_weight
        return [
            {
                "round": number,
                "objective": each["svm"] + mu * (each["mmd2"] + each["ridge"]),
                **each,
            }
            for number, each in enumerate(self.result.history)
        ]

    def on_sample(self) -> SVMPredictor:
        """Return the last SVM as the rounds left it."""
        plan, result = self.plan, self.result
        signs = class_signs(result.codes, plan.n_classes)
        gradient = signs - result.scores.T + np.array([[each[3]] for each in result.outcomes])
        caps = plan.C * result.weights
        machines = certified(result.beta, gradient, result.outcomes, signs, caps, plan.tolerance)
        classes = np.arange(plan.n_classes)
        return SVMPredictor(svc_from_machines(self._svm(), result.embedded, classes, machines))

    def fit(self, data: Dataset) -> SVMPredictor:
        """``data`` is the problem's, projected. The sampled unlabelled rows stand for the rest."""
        guessed = self._guessed()
        X, y = np.vstack([data.X, guessed.X]), np.r_[data.y, guessed.y]
        weights = np.r_[self.weights * (data.weight > 0), guessed.weight]
        return SVMPredictor(self._svm().fit(X, y, weights))

    def fit_population(self, data: Dataset, population: Population) -> SVMPredictor:
        """Matching weighs a row by a smooth function, so each takes that of a near sampled one."""
        if not (svm := self._svm()).approximate:
            return self.fit(data)
        plain, known = data.with_class_ratios(self.problem.loss.class_ratios), data.weight > 0
        places = spaced_rows(np.flatnonzero(known & data.in_source), _WEIGHED_ROWS)
        factors = self.weights[places] / plain.weight[places]
        guessed = self._guessed()
        guessed = replace(guessed, weight=guessed.weight * population.rate / population.target_rate)
        rows = population.like(plain).map(partial(_reweighted, data.X[places], factors))
        sample, classes = replace(data, weight=self.weights * known), np.arange(data.n_classes)
        return SVMPredictor(svc_on_all_rows(svm, classes, sample, rows.followed_by(guessed)))

    def _guessed(self) -> Dataset:
        result, unlabelled = self.result, self.plan.codes == UNLABELLED
        guessed = unlabelled & (result.weights > 0)
        stands_for = self.problem.n_unlabelled / max(unlabelled.sum(), 1)
        weights = stands_for * result.weights[guessed]
        return Dataset.of(result.embedded[guessed], result.codes[guessed], weights)

    @cached_property
    def weights(self) -> Array:
        """The final weight of each labelled row."""
        data = self.problem.data
        if self.problem.is_whole:
            return self.result.weights[: len(data)]
        weights = data.with_class_ratios(self.problem.loss.class_ratios).weight
        if step := self.plan.weighting:
            source = self.projection.apply(data.source).X
            weights[data.in_source] *= self._factors(source, weights[data.in_source], step)
        return weights

    def _factors(self, source: Array, weights: Array, step: WeightStep) -> Array:
        """Solve the weight step without its loss, in time linear in the rows."""
        target = self.result.embedded[self.plan.n_source :]
        count = defaults.current.weight_landmarks
        product = kernel_product(self.result.gamma, count, source, target)
        pull = product(source, target, np.full(len(target), 1 / len(target)))
        qp = WeightProblem(weights / weights.sum(), pull, step.max_weight, step.ridge)
        factors = solve_matrix_free(qp, partial(product, source, source), tol=_WEIGHT_TOLERANCE)
        return factors + step.least_class_weight * (1 - factors)

    def _svm(self) -> WeightedSVC:
        svm = self.problem.settings.svm(self.plan.C, self.result.gamma, self.seed)
        return svm.set_params(tol=self.plan.tolerance)


def _reweighted(points: Array, factors: Array, data: Dataset) -> Dataset:
    origin = points.mean(axis=0)
    nearest = nearest_centres(data.X - origin, points - origin, 1)[0][:, 0]
    return replace(data, weight=data.weight * np.where(data.in_source, factors[nearest], 1))
