"""DMM's ensemble as one member of `AdaptedClassifier`'s."""

import copy
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from shiftmatch.adapted.source import NewTarget, SourceMember, SourceSummary, without_target
from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.centres import Grouping
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.splits import Split
from shiftmatch.base.strays import without_strays
from shiftmatch.base.types import Array
from shiftmatch.base.validation import record_columns
from shiftmatch.base.warn import silenced
from shiftmatch.diagnostics.shift import ShiftStatistics
from shiftmatch.dmm.candidates import GAUSSIAN
from shiftmatch.dmm.committee import backtest_committee
from shiftmatch.dmm.estimator import DMM, fit_dmm
from shiftmatch.dmm.problem import Problem
from shiftmatch.dmm.settings import Settings
from shiftmatch.ensemble.backtest import Backtest
from shiftmatch.ensemble.domain_folds import DomainFold
from shiftmatch.ensemble.ensemble import Member, Predictor
from shiftmatch.ensemble.fit import ALWAYS, NEVER, Candidate, Trial, with_learnt_vote
from shiftmatch.ensemble.losses import BrierLoss, Evaluation
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.learners.trees import TreeLearner
from shiftmatch.partitions.population import Population


@dataclass(frozen=True, eq=False)
class DMMPredictor:
    dmm: Annotated[DMM, "DMM"]

    def scores(self, data: Dataset) -> Array:
        return self.dmm.ensemble_.scores(data)

    def vote(self) -> tuple[list[Member], Calibration] | None:
        return self.dmm.ensemble_.vote()

    def on_centres(self, grouping: Grouping, transform: None) -> Self:
        dmm = copy.copy(self.dmm)
        dmm.ensemble_, dmm.anchor_, dmm.svm_ = dmm.ensemble_.on_centres(grouping), None, None
        dmm.novelty_ = dmm.novelty_ and dmm.novelty_.on_centres(grouping)
        return type(self)(dmm)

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
    backtest: Backtest | None = None

    def fit(self, data: Dataset) -> DMMPredictor:
        return self.fit_and_measure(data)[0]

    def fit_population(self, data: Dataset, population: Population) -> DMMPredictor:
        return self.fit_and_measure(data, population=population.renumbered(data))[0]

    def fit_and_measure(
        self, data: Dataset, brief: bool = False, population: Population | None = None
    ) -> tuple[DMMPredictor, Problem]:
        """A sample of the labelled rows gets as large a part of the unlabelled ones."""
        count = round(len(self.unlabelled) * len(data) / np.count_nonzero(self.weights))
        target = self.unlabelled.without_labels().spaced(max(count, defaults.current.sample_rows))
        dmm = DMM(random_state=self.seed, estimate_shares=self.estimate_shares)
        record_columns(dmm, data.X)
        dmm.classes_ = self.classes
        rows = without_strays(data.numbers(), target)
        problem = fit_dmm(dmm, *rows, self.backtest, brief, population)
        # Rows that this fit has not seen keep their own weights.
        seen, weights = data.weight > 0, self.weights.copy()
        weights[data.index[seen]] *= dmm.weights_[seen] / data.weight[seen]
        dmm.weights_ = weights
        return DMMPredictor(dmm), problem


class DMMCandidate(NamedTuple):
    candidate: Candidate
    problem: Problem  # what DMM has measured

    @property
    def final_predictor(self) -> Predictor | None:
        """Its trial, unless that is of a sample and may give way to a fit on all rows."""
        trial = self.candidate.trial
        return trial.predictor if trial and trial.refit_from == NEVER else None


def dmm_candidate(
    learner: DMMLearner, data: Dataset, split: Split, is_sampled: bool = False
) -> DMMCandidate:
    """On many rows DMM is by far the costliest member, so it is first tried on a sample.

    It then votes against members that have seen all rows. So it also gets all rows if it clearly
    beats trees of the same sample.
    """
    tuned = defaults.current
    is_sampled = is_sampled or data.n_source > 2 * tuned.trial_rows
    rows = split.train.subsample(tuned.trial_rows) if is_sampled else data
    predictor, problem = learner.fit_and_measure(rows, brief=is_sampled)
    members = predictor.dmm.members_
    error = sum(member["held_out_brier"] * member["weight"] for member in members)
    refit_from = NEVER
    if is_sampled:
        loss, trees = outer_loss(problem), TreeLearner(learner.seed).fit(rows)
        error, theirs = (
            loss.evaluate(split.test, each.scores(split.test)).error for each in (predictor, trees)
        )
        refit_from = ALWAYS if tuned.trial_lead * error < theirs else tuned.refit_vote
    # A matched machine is meant to be worse on the source. So as the target moves beyond that, DMM
    # counts as its best member.
    lead = max(error - min(member["held_out_brier"] for member in members), 0)
    error -= lead * tuned.least_class_selectivity / class_selectivity(problem.shift)
    return _candidate(learner, predictor, problem, error, refit_from)


def backtested(
    learner: DMMLearner, folds: list[DomainFold]
) -> tuple[DMMLearner, list[DMMCandidate]]:
    """Return the learner with DMM's own backtest, and its candidate in each fold."""
    if not folds:
        return learner, []
    settings = Settings.of(DMM(estimate_shares=learner.estimate_shares))
    with single_threaded_blas():
        found, fits = backtest_committee(folds, settings, np.random.default_rng(learner.seed))
    in_folds = []
    for fit in fits:
        ensemble = with_learnt_vote(fit.result, found.vote, fit.problem.data)
        in_folds.append(_candidate(learner, ensemble, fit.problem, 0, NEVER))
    return replace(learner, backtest=found), in_folds


def dmm_on_centres(
    classes: Array, source: SourceSummary, target: NewTarget, estimate_shares: bool, seed: int
) -> DMMCandidate:
    """Match the source's centres to a new target. The rows' own statistics set its vote.

    Centres teach less than rows did, so it has no vote where the target lies within the source.
    """
    shift, data = target.shift, source.rows()
    data = replace(data, weight=data.weight / data.weight.mean())
    unlabelled = target.rows.spaced(defaults.current.new_target_rows)
    learner = DMMLearner(classes, data.weight, unlabelled, estimate_shares, seed)
    with silenced():
        predictor, problem = learner.fit_and_measure(data)
    dmm = predictor.dmm
    dmm.novelty_, dmm.warnings_, dmm.coverage_ = None, {}, shift.coverage
    predictor = predictor.on_centres(target.grouping.after(data), None)
    predictor.dmm.novelty_, error = target.novelty, min(each.error for each in source.members)
    found = _candidate(learner, predictor, replace(problem, shift=shift), error, NEVER)
    prior = found.candidate.prior - shift.relevance
    return found._replace(candidate=found.candidate._replace(prior=prior))


def anchor_of(committee: Any, problem: Problem) -> SourceMember:
    """Return the Gaussian anchor, which is the first member on the rows as given.

    ``committee`` is a `DMMPredictor`, or a fold's ensemble, whose errors are not used.
    """
    member = next(each for each in committee.vote()[0] if each.transform is None)
    entries = committee.dmm.members_ if isinstance(committee, DMMPredictor) else []
    error = next((each["held_out_brier"] for each in entries if each["kind"] == GAUSSIAN), 0.0)
    return SourceMember(GAUSSIAN, False, without_target(member, problem.loss), error)


def _candidate(
    learner: DMMLearner, predictor: Predictor, problem: Problem, error: float, refit_from: float
) -> DMMCandidate:
    evaluation, shift = Evaluation(Calibration.identity(len(problem.shares)), error), problem.shift
    prior = 1 + defaults.current.machine_prior * shift.purity**2 * (1 - shift.relevance)
    trial = Trial(predictor, evaluation, refit_from, is_calibrated=True)
    return DMMCandidate(Candidate("dmm", learner, prior, trial=trial), problem)


def outer_loss(problem: Problem) -> BrierLoss:
    """The other members assume the class shares that DMM does."""
    return BrierLoss(problem.loss.class_ratios, problem.loss.offsets + problem.presence)


def class_selectivity(shift: ShiftStatistics) -> float:
    tuned = defaults.current
    return tuned.least_class_selectivity + tuned.class_selectivity * shift.relevance
