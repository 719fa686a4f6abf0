"""DMM's candidates: the matched machines, and the anchors, which do not adapt.

The Gaussian anchor is right wherever the source reaches, and the linear ones still rank rows that
lie beyond it. A large table also pays for an anchor that is focused on the directions in which the
classes differ.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from shiftmatch.base import defaults, progress
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.dataset import UNLABELLED, Dataset
from shiftmatch.base.defaults import MachineShape
from shiftmatch.base.splits import Split
from shiftmatch.base.transforms import View
from shiftmatch.base.types import Array
from shiftmatch.dmm.machine import Machine, run_rounds
from shiftmatch.dmm.memory import warn_if_long
from shiftmatch.dmm.plan import ROUGH, Plan, is_rough, make_plan
from shiftmatch.dmm.problem import Problem
from shiftmatch.dmm.settings import Settings
from shiftmatch.ensemble.fit import ALWAYS, ANY_VOTE, NEVER, Candidate, Learner, Trial
from shiftmatch.kernels.threads import side_by_side
from shiftmatch.learners.linear import RidgeLearner
from shiftmatch.learners.svm import SVMLearner, SVMPredictor
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.kernel_dual import class_signs
from shiftmatch.svm.relevance import pilot_gradients, stretch_for

MATCHED, GAUSSIAN, LINEAR = "matched machine", "gaussian anchor", "linear anchor"
FOCUSED, REGISTRATION = "focused anchor", "registration"
_SLIGHT_ERROR = 0.005  # so that a ratio of two Brier scores near 0 is near 1


class AnchorFit(NamedTuple):
    """The Gaussian anchor, with the scores of a fit that has not seen the held-out rows."""

    predictor: SVMPredictor
    scores: list[Array]  # for those rows, and for the sample's target rows if it has any


def anchor_learner(sample: Dataset, settings: Settings, seed: int) -> SVMLearner:
    C = settings.C or (1.0 if sample.n_classes == 2 else defaults.current.anchor_C)
    return SVMLearner(settings.svm(C, 1 / sample.labelled.total_variance(), seed))


def fit_anchor(
    learner: SVMLearner, data: Dataset, n_unlabelled: int, split: Split, settings: Settings
) -> AnchorFit:
    """This needs nothing of the shift, so it can run while the views are being found."""
    target = [split.train.target] if not split.train.in_source.all() else []
    if settings.in_cells and len(data) == np.count_nonzero(split.train.y != UNLABELLED):
        predictor, held, scores = learner.fit_with_holdout(
            data, split.train.weight[: len(data)], is_rough(split, settings)
        )
        return AnchorFit(predictor, [scores[split.places], *map(held.scores, target)])
    exact = clone(learner.template).set_params(n_landmarks=None, approximate=False)
    held_out = SVMLearner(exact).fit(split.train.labelled)
    if settings.n_landmarks is None and not settings.in_cells:
        warn_if_long(data, n_unlabelled, held_out.svm, settings)
    return AnchorFit(learner.fit(data), list(map(held_out.scores, [split.test, *target])))


def anchors(problem: Problem, learner: SVMLearner, fit: AnchorFit) -> list[Candidate]:
    """Return the Gaussian anchor and in a committee the linear ones, each with its trial."""
    trial = Trial(fit.predictor, problem.loss.evaluate(problem.split.test, *fit.scores))
    gaussian = Candidate(GAUSSIAN, learner, 1, trial=trial, is_required=True)
    if len(problem.views) == 1:
        return [gaussian]
    linear = side_by_side(lambda: _linear(problem, False), lambda: _linear(problem, True))
    is_wanted = problem.shift.aligned_share >= defaults.current.aligned_svm_share
    return [gaussian, *linear, *([_aligned_gaussian(problem, learner)] if is_wanted else [])]


def _aligned_gaussian(problem: Problem, as_given: SVMLearner) -> Candidate:
    """Aligning is how it adapts, so it also gains a part of a machine's prior."""
    view, prior = problem.views[True], 1 + problem.machine_prior / 2
    gamma = 1 / view.sample.labelled.total_variance()
    learner = SVMLearner(clone(as_given.template).set_params(gamma=gamma, tol=ROUGH.last_svm))
    split, rows = problem.split, view.sample.labelled
    if problem.settings.in_cells:
        kept, rough = split.train.weight[: len(rows)], is_rough(split, problem.settings)
        predictor, _, scores = learner.fit_with_holdout(rows, kept, rough)
        asked = scores[split.places], predictor.scores(view.sample.target)
        trial = Trial(predictor, problem.loss.evaluate(split.test, *asked))
    else:
        trial = trial_on_sample(problem, learner, view.sample)
    trial = trial._replace(refit_from=problem.refit_from)
    return Candidate(GAUSSIAN, learner, prior, view.projection, True, trial)


def trial_on_sample(problem: Problem, learner: Learner, sample: Dataset) -> Trial:
    """``sample`` is the problem's, in some view. It may have labels of its own for the target."""
    split, predictor = problem.split, learner.fit(sample)
    held_out = learner.fit(sample.hiding(split.train.weight < problem.views[0].sample.weight))
    scores = held_out.scores(sample.take(split.places)), predictor.scores(sample.target)
    return Trial(predictor, problem.loss.evaluate(split.test, *scores))


def _linear(problem: Problem, is_aligned: bool) -> Candidate:
    tuned, view = defaults.current, problem.views[is_aligned]
    learner = RidgeLearner(tuned.anchor_penalty, tuned.linear_rows)
    trial = trial_on_sample(problem, learner, view.sample)
    return Candidate(LINEAR, learner, 1, view.projection, is_aligned, trial)


def wide_linear_anchor(
    problem: Problem, split: Split, sampled: list[Candidate]
) -> tuple[Candidate | None, bool]:
    """A few directions lose what only many rows can teach, such as rare words. This keeps it.

    Also return whether it is far ahead of the anchors that have learnt from the sample.
    """
    tuned, projection, loss = defaults.current, problem.views[0].projection, problem.loss
    if projection.directions.shape[1] == len(projection.columns):
        return None, False
    learner = RidgeLearner(tuned.anchor_penalty)
    predictor, asked = learner.fit(split.train), [split.test, problem.split.train.target]
    evaluation = loss.evaluate(split.test, *map(predictor.scores, asked))
    lead = (_least_error(sampled) + _SLIGHT_ERROR) / (evaluation.error + _SLIGHT_ERROR)
    is_ahead = lead > tuned.linear_lead and problem.settings.trust != 1
    trial = Trial(predictor, evaluation, NEVER if split.is_final else ANY_VOTE)
    return Candidate(LINEAR, learner, lead**2 if is_ahead else 1, trial=trial), is_ahead


def for_all_rows(
    sampled: list[Candidate], wide: Candidate | None, problem: Problem
) -> list[Candidate]:
    """On a large table, the anchors learn from all rows whatever their trials say."""
    gaussian, linear, aligned = (anchor._replace(trial=None) for anchor in sampled[:3])
    if problem.settings.is_brief:
        sampled = [refitted_from(NEVER, each) for each in sampled]
        gaussian, aligned = sampled[0], sampled[2]
    return [gaussian, wide or linear, aligned, *sampled[3:]]


def refitted_from(vote: float, candidate: Candidate) -> Candidate:
    return candidate._replace(trial=candidate.trial and candidate.trial._replace(refit_from=vote))


def focused_anchor(
    view: View, train: Dataset, svm: WeightedSVC, rng: np.random.Generator
) -> Candidate:
    """Each of a few pilot SVMs stretches the directions in which its scores change."""
    order, directions = rng.permutation(np.flatnonzero(train.weight)), view.projection.directions
    stretch = np.eye(directions.shape[1], dtype=directions.dtype)
    steps, count = defaults.current.focus_steps, defaults.current.pilot_rows
    for places in np.resize(order, (steps, count)):
        pilot = view.projection.apply(train.take(places))
        points, signs = pilot.X @ stretch, class_signs(pilot.y, train.n_classes)
        gamma = 1 / replace(pilot, X=points).total_variance()
        scatter = pilot_gradients(points, signs, svm.C * pilot.weight, gamma, svm.cache_size)
        stretch = stretch_for(stretch @ scatter @ stretch.T).astype(stretch.dtype)
    gamma = 1 / replace(pilot, X=pilot.X @ stretch).total_variance()
    learner = SVMLearner(clone(svm).set_params(gamma=gamma))
    return Candidate(FOCUSED, learner, 1, view.projection.followed_by(stretch))


def matched_machines(
    problem: Problem, sampled: list[Candidate], is_large: bool, rng: np.random.Generator, seed: int
) -> list[Candidate]:
    """Run all the machines' rounds side by side. What is left to learn is each one's last SVM."""
    settings, (shapes, priors) = problem.settings, zip(*_machine_shapes(problem), strict=True)
    plans = [
        make_plan(problem, shape, rng, records=place == 0) for place, shape in enumerate(shapes)
    ]
    results = run_rounds(plans, progress.stage("rounds"))
    has_seen_all = problem.is_whole and settings.n_landmarks is None
    is_complete = has_seen_all or (is_large and settings.is_brief)
    # The true error is a rough estimate. So a machine that it corrects keeps an anchor's prior,
    # unless all rows or a backtest will give better evidence.
    least_prior = 0.0 if is_large or problem.shift.has_backtest else problem.shift.relevance
    least_error = _least_error(sampled)
    least_vote = defaults.current.all_rows_vote if is_large else ANY_VOTE
    candidates: list[Candidate] = []
    for shape, prior, plan, result in zip(shapes, priors, plans, results, strict=True):
        view = problem.views[shape.aligned]
        result = result.in_precision(view.sample.X.dtype)
        projection = view.projection.followed_by(result.directions.T, plan.softening)
        machine = Machine(problem, plan, result, projection, seed)
        scores = result.held_out_scores[problem.split.places], result.scores[plan.n_source :]
        evaluation = problem.loss.evaluate(problem.split.test, *map(class_scores, scores))
        if not plan.is_blind and evaluation.error < least_error:
            error = min(_true_error(evaluation.error, plan), least_error)
            evaluation, prior = evaluation._replace(error=error), max(prior, least_prior)
        is_shown = not candidates and not is_large
        refit_from = NEVER if is_complete else ALWAYS if is_shown else least_vote
        trial = Trial(machine.on_sample(), evaluation, refit_from)
        candidates.append(
            Candidate(
                MATCHED, machine, prior, projection, shape.aligned, trial, share=settings.trust
            )
        )
    return candidates


def _true_error(error: float, plan: Plan) -> float:
    """The projection has learnt from the held-out rows too, so its error on them is too low.

    As in least squares, p numbers fitted to n rows leave about 1 − p/n of the true error.
    """
    size, width = plan.start.shape
    freedom = defaults.current.projection_freedom * size * (width - size)
    left = 1 - freedom / np.count_nonzero(plan.weights)
    return error / left if left > 0 else np.inf


def _least_error(candidates: list[Candidate]) -> float:
    return min(each.trial.evaluation.error for each in candidates if each.trial)


def _machine_shapes(problem: Problem) -> list[tuple[MachineShape, float]]:
    """Return the machines that are worth their rounds, and the prior of each."""
    shift, tuned, prior = problem.shift, defaults.current, problem.machine_prior
    is_worth = shift.aligned_share >= (
        tuned.least_weight if shift.has_clusters else tuned.aligned_svm_share
    )
    shapes = [shape for shape in problem.settings.machines if is_worth or not shape.aligned]
    if shift.has_clusters:
        return [(shape, prior) for shape in shapes]
    # Patience pays only among clusters. One machine must give the projection and the weights.
    as_given = [shape for shape in shapes if not shape.aligned]
    quick = min(as_given, key=lambda shape: shape.rounds), len(as_given) * prior
    return [quick, *((shape, prior) for shape in shapes if shape.aligned)]


def _target_proba(candidates: Iterable[Candidate]) -> Array:
    return np.array([each.trial.evaluation.target_proba for each in candidates if each.trial])


def present_parts(
    problem: Problem, anchors: list[Candidate], registered: Array | None = None
) -> Array:
    """Return 1 for each class, or less for one that the target seems to lack.

    Where classes form clusters, the anchors leave such a class nearly empty. A drift can hide a
    class as well, so it counts against that if aligning finds the class or explains the shift, or
    if the registration finds it. ``registered`` has that one's probabilities for the target.
    """
    tuned, shift, shares = defaults.current, problem.shift, problem.shares
    if not (problem.settings.committee and problem.settings.estimate_shares and shift.has_clusters):
        return np.ones(len(shares))

    def predicted(proba: Array) -> Array:
        return np.bincount(proba.argmax(axis=1), minlength=len(shares)) / len(proba) / shares

    found, aligned = (
        predicted(_target_proba(each for each in anchors if each.is_aligned == view).mean(axis=0))
        for view in (False, True)
    )
    found += (1 - shift.coverage) * np.maximum(aligned - found, 0)
    found = found if registered is None else (found + predicted(registered)) / 2
    found += tuned.drift_doubt * shift.aligning_gain + shift.relevance
    found[problem.data.target.y] = np.inf
    return np.clip((found / tuned.lacking_share) ** 2, tuned.least_present, 1)
