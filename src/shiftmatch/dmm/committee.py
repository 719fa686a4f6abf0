"""One fit of DMM: measure the shift, list the candidates, and fit their ensemble."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import svd_flip

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.splits import distinct_rows, holdout
from shiftmatch.base.strays import without_strays
from shiftmatch.base.transforms import Projection, View, principal_views
from shiftmatch.base.warn import silenced
from shiftmatch.diagnostics.novelty import Novelty, Remoteness, fit_novelty
from shiftmatch.diagnostics.warnings import TargetPredictions
from shiftmatch.dmm import candidates as kinds
from shiftmatch.dmm.machine import Machine
from shiftmatch.dmm.memory import cache_within_budget
from shiftmatch.dmm.plan import default_size
from shiftmatch.dmm.problem import Problem
from shiftmatch.dmm.registered import RegistrationPlan
from shiftmatch.dmm.settings import Settings
from shiftmatch.ensemble.backtest import Backtest, FoldOutputs, backtest, fold_outputs
from shiftmatch.ensemble.domain_folds import DomainFold
from shiftmatch.ensemble.fit import ALWAYS, Candidate, EnsembleFit, fit_ensemble, with_aligned_share
from shiftmatch.ensemble.voting import LearntVote
from shiftmatch.kernels.tasks import map_on_threads
from shiftmatch.kernels.threads import side_by_side
from shiftmatch.partitions.population import Population


class CommitteeFit(NamedTuple):
    problem: Problem
    result: EnsembleFit
    novelty: Callable[[], tuple[Novelty, Remoteness]]  # which a backtest's fold never needs
    projection: Projection  # which `DMM.transform` shows

    @property
    def n_machines(self) -> int:
        """They come first, and then the Gaussian anchor."""
        return sum(c.name in (kinds.MATCHED, kinds.REGISTRATION) for c in self.result.candidates)

    def target_predictions(self) -> TargetPredictions:
        problem, evaluations = self.problem, self.result.evaluations
        proba = np.array([evaluation.target_proba for evaluation in evaluations])
        return TargetPredictions(
            vote=np.tensordot(self.result.ensemble.weights, proba, 1),
            anchor=proba[self.n_machines],
            anchor_flatness=evaluations[self.n_machines].flatness,
            machines=list(proba[: self.n_machines]),
            graph=problem.graph,
            coverage=problem.shift.coverage,
            remoteness=self.novelty()[1],
            n_labels=len(problem.data) - problem.data.n_source,
        )


def fit_committee(
    data: Dataset,
    unlabelled: Dataset,
    settings: Settings,
    rng: np.random.Generator,
    population: Population | None = None,
) -> CommitteeFit:
    """``data`` has the labelled rows, with every class among those of the source."""
    tuned, seed = defaults.current, int(rng.integers(2**31))
    settings = replace(settings, cache_mb=cache_within_budget(data, len(unlabelled), settings))
    labelled = data.sorted_sample(settings.sample_rows)
    data = labelled if len(labelled) == len(data) else data  # so the caller's order changes nothing
    sample = labelled.followed_by(unlabelled.sorted_sample(settings.sample_rows))
    has_target = not sample.in_source.all()
    is_committee = has_target and settings.committee
    is_large = is_committee and settings.in_cells and data.n_source > tuned.exact_rows

    split, anchor = holdout(sample, bounded=False), kinds.anchor_learner(sample, settings, seed)
    count = max(tuned.directions, settings.n_components or 0)
    anchor_fit, views = side_by_side(
        lambda: kinds.fit_anchor(
            anchor, labelled if is_large or population else data, len(unlabelled), split, settings
        ),
        lambda: principal_views(sample, count, rng, aligned=is_committee),
    )
    problem = Problem.measure(data, len(unlabelled), views, split, settings)

    anchors = kinds.anchors(problem, anchor, anchor_fit)
    novelty = cache(partial(fit_novelty, views, problem.shift.coverage))
    split = holdout(data) if is_large else split
    wide, is_linear = None, False
    if is_large:
        wide, is_linear = kinds.wide_linear_anchor(problem, split, anchors)
    if is_linear:  # where kernels are so far behind, all rows would still not earn them their time
        problem = replace(problem, settings=replace(settings, is_brief=True))
    machines: list[Candidate] = []
    if has_target:
        problem, machines = _adapting(problem, anchors, novelty, is_large, rng, seed)
    if is_large:
        anchors = kinds.for_all_rows(anchors, wide, problem)
        if settings.trust != 1 and not is_linear:
            anchors.append(kinds.focused_anchor(views[0], split.train, anchor.template, rng))
    elif population:
        anchors[0] = kinds.refitted_from(ALWAYS, anchors[0])
    candidates = with_aligned_share(machines + anchors, problem.shift.aligned_share * is_committee)
    selectivity = tuned.selectivity * problem.shift.relevance
    result = fit_ensemble(
        candidates, data, split, problem.loss, selectivity, settings.learnt, population
    )
    result = result._replace(ensemble=result.ensemble.shifted(problem.presence))
    if isinstance(first := candidates[0].learner, Machine):
        return CommitteeFit(problem, result, novelty, first.projection)
    views, projection = _without_target(sample, settings, count, rng)
    return CommitteeFit(problem, result, partial(fit_novelty, views, 1.0), projection)


def _adapting(
    problem: Problem,
    anchors: list[Candidate],
    novelty: Callable[[], object],
    is_large: bool,
    rng: np.random.Generator,
    seed: int,
) -> tuple[Problem, list[Candidate]]:
    """Return the problem with the target's classes, and the machines and the registration."""
    registration, parts = RegistrationPlan.of(problem, rng), kinds.present_parts(problem, anchors)
    if registration and parts.min() < 1:  # only then must the machines wait for it
        parts = kinds.present_parts(problem, anchors, registration.run().proba)
    problem, learnt = problem.with_presence(parts), problem.settings.learnt

    def fill_caches() -> None:
        if registration:
            registration.run()
        if not (learnt and learnt.is_in_fold):
            novelty()

    machines, _ = side_by_side(
        lambda: kinds.matched_machines(problem, anchors, is_large, rng, seed), fill_caches
    )
    registered = [registration.candidate(registration.run(), seed)] if registration else []
    return problem, machines + registered


def backtest_committee(
    folds: list[DomainFold], settings: Settings, rng: np.random.Generator
) -> tuple[Backtest, list[CommitteeFit]]:
    """Return the backtest, and each fold's committee."""
    settings, most = replace(settings, learnt=LearntVote()), defaults.current.sample_rows

    def in_fold(fold: DomainFold, rng: np.random.Generator) -> tuple[FoldOutputs, CommitteeFit]:
        rows = fold.train.numbers().subsample(most), fold.unlabelled.without_labels()
        with silenced():  # the fit on all rows gives any warning that matters
            data, unlabelled = without_strays(*rows)
            fit = fit_committee(data.labelled, unlabelled, settings, rng)
        anchor = fit.result.ensemble.members[fit.n_machines]
        slopes = np.full(fit.problem.data.n_classes, anchor.calibration.slopes.mean())
        alone = replace(anchor, calibration=Calibration(slopes, 0 * slopes), weight=1.0)
        return fold_outputs(fold, fit.result, {(kinds.GAUSSIAN, False, 0): alone}), fit

    tasks = [(fold, np.random.default_rng(rng.integers(2**31))) for fold in folds]
    outputs, fits = zip(*map_on_threads(in_fold, tasks), strict=True)
    return backtest(outputs), list(fits)


def _without_target(
    sample: Dataset, settings: Settings, count: int, rng: np.random.Generator
) -> tuple[list[View], Projection]:
    """Return a view that a repeated row does not change, and its leading directions."""
    distinct = distinct_rows(sample)
    views = principal_views(Dataset.of(distinct.X, distinct.y), count, rng, aligned=False)
    size = settings.n_components or default_size(settings.machines[0], sample.n_classes)
    directions = views[0].projection.directions[:, :size].copy()
    svd_flip(directions, None)  # otherwise rounding decides their signs
    softening = 0.0 if settings.unit_rows else None
    return views, replace(views[0].projection, directions=directions, softening=softening)
