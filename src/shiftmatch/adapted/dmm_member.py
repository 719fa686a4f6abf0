"""DMM's ensemble as one member of `AdaptedClassifier`'s."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.splits import Split
from shiftmatch.base.types import Array
from shiftmatch.base.validation import check_magnitude, record_columns
from shiftmatch.dmm.estimator import DMM, fit_dmm, without_strays
from shiftmatch.dmm.problem import Problem
from shiftmatch.ensemble.fit import NEVER, Candidate, Trial
from shiftmatch.ensemble.losses import BrierLoss, Evaluation
from shiftmatch.kernels.threads import single_threaded_blas


@dataclass(frozen=True, eq=False)
class DMMPredictor:
    dmm: Annotated[DMM, "DMM"]

    def scores(self, data: Dataset) -> Array:
        check_magnitude(data.X, "X")
        with single_threaded_blas():
            return self.dmm.ensemble_.scores(data)

    def n_outputs(self, width: int) -> int:
        return self.dmm.ensemble_.n_outputs(width)


@dataclass(frozen=True, eq=False)
class DMMLearner:
    """``weights`` are those of all the caller's labelled rows, and already hold α."""

    classes: Array
    weights: Array
    unlabelled: Dataset
    estimate_shares: bool
    seed: int

    def fit(self, data: Dataset) -> DMMPredictor:
        return self.fit_and_measure(data)[0]

    def fit_and_measure(self, data: Dataset, brief: bool = False) -> tuple[DMMPredictor, Problem]:
        """A sample of the labelled rows gets as large a part of the unlabelled ones."""
        count = round(len(self.unlabelled) * len(data) / np.count_nonzero(self.weights))
        target = Dataset.of(
            spaced_rows(self.unlabelled.X, max(count, defaults.current.sample_rows))
        )
        dmm = DMM(random_state=self.seed, estimate_shares=self.estimate_shares)
        record_columns(dmm, data.X)
        dmm.classes_ = self.classes
        rows = Dataset.of(data.X, data.y, data.weight, data.domain)
        problem = fit_dmm(dmm, *without_strays(rows, target), brief)
        # Rows that this fit has not seen keep their own weights.
        seen, weights = data.weight > 0, self.weights.copy()
        weights[data.index[seen]] *= dmm.weights_[seen] / data.weight[seen]
        dmm.weights_ = weights
        return DMMPredictor(dmm), problem


def dmm_candidate(
    learner: DMMLearner, data: Dataset, split: Split
) -> tuple[Candidate, Problem, BrierLoss]:
    """Return the candidate, what DMM has measured, and the loss that follows from that.

    On many rows DMM is by far the costliest member, so it is first tried on a sample.
    """
    tuned = defaults.current
    is_sampled = data.n_source > 2 * tuned.trial_rows
    rows = split.train.subsample(tuned.trial_rows) if is_sampled else data
    predictor, problem = learner.fit_and_measure(rows, brief=is_sampled)
    loss = BrierLoss(problem.loss.class_ratios, problem.loss.offsets)

    members, shift = predictor.dmm.members_, problem.shift
    error = sum(member["held_out_brier"] * member["weight"] for member in members)
    if is_sampled:
        error = loss.evaluate(split.test, predictor.scores(split.test)).error
    # A matched machine is meant to be worse on the source. So as the target moves beyond that, DMM
    # counts as its best member.
    lead = max(error - min(member["held_out_brier"] for member in members), 0)
    error -= lead * tuned.least_class_selectivity / class_selectivity(problem)
    evaluation = Evaluation(Calibration.identity(data.n_classes), error)
    refit_from = tuned.refit_vote if is_sampled else NEVER
    trial = Trial(predictor, evaluation, refit_from, is_calibrated=True)
    prior = 1 + tuned.machine_prior * shift.purity**2 * (1 - shift.relevance)
    return Candidate("dmm", learner, prior, trial=trial), problem, loss


def class_selectivity(problem: Problem) -> float:
    tuned = defaults.current
    return tuned.least_class_selectivity + tuned.class_selectivity * problem.shift.relevance
