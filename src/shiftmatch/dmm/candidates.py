"""DMM's candidates: the matched machines, and the anchors, which do not adapt.

The Gaussian anchor is right wherever the source reaches, and the linear ones still rank rows that
lie beyond it. A large table also pays for an anchor that is focused on the directions in which the
classes differ.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from shiftmatch.base import defaults, progress
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.splits import Split
from shiftmatch.base.transforms import View
from shiftmatch.base.types import Array
from shiftmatch.dmm.machine import Machine, run_rounds
from shiftmatch.dmm.memory import warn_if_long
from shiftmatch.dmm.plan import make_plan
from shiftmatch.dmm.problem import Problem
from shiftmatch.dmm.settings import Settings
from shiftmatch.ensemble.fit import ALWAYS, ANY_VOTE, NEVER, Candidate, Trial
from shiftmatch.kernels.threads import side_by_side
from shiftmatch.learners.linear import RidgeLearner
from shiftmatch.learners.svm import SVMLearner, SVMPredictor
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.kernel_dual import class_signs
from shiftmatch.svm.relevance import pilot_gradients, stretch_for

MATCHED, GAUSSIAN, LINEAR = "matched machine", "gaussian anchor", "linear anchor"
FOCUSED = "focused anchor"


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
    exact = clone(learner.template).set_params(n_landmarks=None, approximate=False)
    held_out = SVMLearner(exact).fit(split.train.labelled)
    if settings.n_landmarks is None and not settings.in_cells:
        warn_if_long(data, n_unlabelled, held_out.svm, settings)
    asked = [rows for rows in (split.test, split.train.target) if len(rows)]
    return AnchorFit(learner.fit(data), [held_out.scores(rows) for rows in asked])


def anchors(problem: Problem, learner: SVMLearner, fit: AnchorFit) -> list[Candidate]:
    """Return the Gaussian anchor and in a committee the linear ones, each with its trial."""
    trial = Trial(fit.predictor, problem.loss.evaluate(problem.split.test, *fit.scores))
    gaussian = Candidate(GAUSSIAN, learner, 1, trial=trial, is_required=True)
    if len(problem.views) == 1:
        return [gaussian]
    linear = side_by_side(lambda: _linear(problem, False), lambda: _linear(problem, True))
    return [gaussian, *linear]


def _linear(problem: Problem, is_aligned: bool) -> Candidate:
    tuned, view = defaults.current, problem.views[is_aligned]
    learner = RidgeLearner(tuned.anchor_penalty, tuned.linear_rows)
    (train, test), predictor = problem.split_in(view), learner.fit(view.sample)
    scores = learner.fit(train).scores(test), predictor.scores(view.sample.target)
    trial = Trial(predictor, problem.loss.evaluate(test, *scores))
    return Candidate(
        LINEAR, learner, _prior(problem, is_aligned), view.projection, is_aligned, trial
    )


def for_all_rows(sampled: list[Candidate], problem: Problem) -> list[Candidate]:
    """On a large table, the anchors learn from all rows whatever their trials say."""
    gaussian, linear, aligned = (anchor._replace(trial=None) for anchor in sampled)
    projection = problem.views[0].projection
    # A few directions lose what only many rows can teach, such as rare words.
    if projection.directions.shape[1] < len(projection.columns):
        linear = Candidate(LINEAR, RidgeLearner(defaults.current.anchor_penalty), 1)
    return [sampled[0] if problem.settings.is_brief else gaussian, linear, aligned]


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
    settings, shift, tuned = problem.settings, problem.shift, defaults.current
    plans = [
        make_plan(problem, shape, _hints(problem, sampled, shape.aligned), rng, records=place == 0)
        for place, shape in enumerate(settings.machines)
    ]
    results = run_rounds(plans, progress.stage("rounds"))
    # A machine needs clusters, and enough target rows to take its directions from.
    prior = tuned.machine_prior * shift.purity**2 * shift.target_size
    prior *= 1 - tuned.machine_discount * shift.relevance
    prior = prior if settings.trust is None else 1
    has_seen_all = problem.is_whole and settings.n_landmarks is None
    is_complete = has_seen_all or (is_large and settings.is_brief)
    candidates: list[Candidate] = []
    for shape, plan, result in zip(settings.machines, plans, results, strict=True):
        view = problem.views[shape.aligned]
        projection = view.projection.followed_by(result.directions.T, plan.softening)
        machine = Machine(problem, plan, result, projection, seed)
        scores = result.held_out_scores[problem.split.places], result.scores[plan.n_source :]
        evaluation = problem.loss.evaluate(problem.split.test, *map(class_scores, scores))
        is_shown = not candidates and not is_large
        refit_from = NEVER if is_complete else ALWAYS if is_shown else ANY_VOTE
        trial = Trial(machine.on_sample(), evaluation, refit_from)
        own = prior * _prior(problem, shape.aligned)
        candidates.append(
            Candidate(MATCHED, machine, own, projection, shape.aligned, trial, share=settings.trust)
        )
    return candidates


def _hints(problem: Problem, sampled: list[Candidate], is_aligned: bool) -> Array:
    """The anchors of a machine's view give it their scores, unless they are to have no part."""
    proba = [
        c.trial.evaluation.target_proba for c in sampled if c.trial and c.is_aligned == is_aligned
    ]
    return np.log(np.maximum(np.array(proba), 1e-300)).sum(axis=0) * (problem.settings.trust != 1)


def _prior(problem: Problem, is_aligned: bool) -> float:
    return defaults.current.aligned_prior * (1 - problem.shift.relevance) if is_aligned else 1.0
