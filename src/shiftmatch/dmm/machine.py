"""A matched machine: its plan goes to the core, and its result becomes a view and an SVM.

The rounds run on a sample. With more rows than that, the last SVM is fitted again on all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base.types import Array
from shiftmatch.base.warn import warn
from shiftmatch.discrepancy.weight_qp import WeightProblem, solve_matrix_free
from shiftmatch.dmm.plan import Plan, Planner, WeightStep
from shiftmatch.dmm.sample import UNKNOWN, Labelled
from shiftmatch.dmm.views import View
from shiftmatch.kernels import engine
from shiftmatch.kernels.landmarks import kernel_product
from shiftmatch.svm.kernel import WeightedSVC, svc_from_machines
from shiftmatch.svm.kernel_dual import certified, class_signs

_WEIGHT_LANDMARKS = 256  # the weights are a smooth function of few directions
_WEIGHT_TOLERANCE = 0.02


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
    rehearsed_scores: Array  # of an SVM that has not learnt from the held-out rows
    history: list[dict[str, float]]
    weights_converged: bool


def run_rounds(plans: list[Plan], on_progress: Callable[[int, int], None]) -> list[Result]:
    """Run the plans side by side. ``on_progress`` is told the rounds done, and their total."""
    longest, total = (
        max(len(plan.phases) for plan in plans),
        sum(len(plan.phases) for plan in plans),
    )
    outputs = engine.run_rounds(plans, lambda done: on_progress(longest * done // total, longest))
    results = [Result(**fields) for fields in outputs]
    if not all(result.weights_converged for result in results):
        message = "The weight solver stopped before it converged. A larger ridge helps."
        warn(message, ConvergenceWarning)
    return results


def history_of(plan: Plan, result: Result) -> list[dict[str, float]]:
    """Return the record of each SVM, with its number and the objective."""
    return [
        {
            "round": number,
            "objective": parts["svm"] + plan.mmd_weight * (parts["mmd2"] + parts["ridge"]),
            **parts,
        }
        for number, parts in enumerate(result.history)
    ]


def last_svm(plan: Plan, result: Result, planner: Planner, seed: int) -> WeightedSVC:
    """Return the SVM behind the machine's own view, not yet fitted."""
    return WeightedSVC(
        plan.C,
        gamma=result.gamma,
        tol=plan.tolerance,
        cache_size=planner.cache_mb,
        n_landmarks=planner.settings.n_landmarks,
        random_state=seed,
        approximate=planner.settings.in_cells,
    )


def finish_machine(
    plan: Plan, result: Result, view: View, planner: Planner, seed: int
) -> tuple[WeightedSVC, Array]:
    """Return the machine's fitted SVM, and the weights of all the source's rows."""
    sample, svm = planner.sample, last_svm(plan, result, planner, seed)
    if not sample.is_whole:
        rows = machine_rows(plan, result, view, planner)
        return svm.fit(rows.X, rows.codes, rows.weights), rows.weights[: len(sample.all_source)]
    if svm.n_landmarks is None:
        adopt_duals(svm, plan, result)
    else:
        svm.fit(result.embedded, result.codes, result.weights)
    return svm, result.weights[np.argsort(sample.source_rows)]


def adopt_duals(svm: WeightedSVC, plan: Plan, result: Result) -> WeightedSVC:
    """Make the SVM fitted, as the rounds left it on the sample."""
    signs = class_signs(result.codes, plan.n_classes)
    gradient = signs - result.scores.T + np.array([[each[3]] for each in result.outcomes])
    caps = plan.C * result.weights
    machines = certified(result.beta, gradient, result.outcomes, signs, caps, plan.tolerance)
    return svc_from_machines(svm, result.embedded, np.arange(plan.n_classes), machines)


def machine_rows(plan: Plan, result: Result, view: View, planner: Planner) -> Labelled:
    """Return all labelled rows, then the sampled unlabelled ones, which stand for the rest."""
    sample, n = planner.sample, plan.n_source
    source = view.map_rows(sample.all_source.X, True)
    weights = planner.source_weights(sample.all_source)
    if plan.weighting:
        weights = weights * _factors(source, weights, result.embedded[n:], result, plan.weighting)
    known = sample.all_target.where(sample.all_target.weights > 0)
    guessed = (plan.codes == UNKNOWN) & (result.weights > 0)
    stands_for = len(sample.all_target) / len(sample.target)
    return Labelled(
        np.vstack([source, view.map_rows(known.X), result.embedded[guessed]]),
        np.r_[sample.all_source.codes, known.codes, result.codes[guessed]],
        np.r_[weights, known.weights, stands_for * result.weights[guessed]],
    )


def _factors(
    source: Array, weights: Array, target: Array, result: Result, step: WeightStep
) -> Array:
    """Solve the weight step without its loss, in time linear in the rows."""
    product = kernel_product(result.gamma, _WEIGHT_LANDMARKS, source, target)
    pull = product(source, target, np.full(len(target), 1 / len(target)))
    problem = WeightProblem(weights / weights.sum(), pull, step.max_weight, step.ridge)
    factors = solve_matrix_free(problem, partial(product, source, source), tol=_WEIGHT_TOLERANCE)
    return factors + step.least_class_weight * (1 - factors)
