"""From candidates to an ensemble: evaluate each on held-out rows, weigh them, and fit those needed.

A candidate that is costly on many rows brings a `Trial` from a sample. It learns from all rows only
if that earns it a large enough vote. On a large table it is then evaluated again, since an error on
a sample says little of the error on a hundred times as many rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.splits import Split
from shiftmatch.base.types import Array
from shiftmatch.ensemble.ensemble import Ensemble, Member, Predictor, Transform, transformed
from shiftmatch.ensemble.losses import Evaluation, Loss
from shiftmatch.ensemble.voting import (
    LearntVote,
    member_keys,
    voting_weights,
    without_slight,
)
from shiftmatch.kernels.tasks import map_small_tasks
from shiftmatch.partitions.population import Population

# Values of `Trial.refit_from`
ALWAYS, ANY_VOTE, NEVER = 0.0, 1e-300, np.inf


class Learner(Protocol):
    """It must not learn from rows of weight 0. Equal learners may share a fit."""

    def __hash__(self) -> int: ...

    def fit(self, data: Dataset) -> Predictor: ...


@runtime_checkable
class LearnsPopulation(Protocol):
    """A learner that can use all the rows of a Dask collection. Any other gets their sample."""

    def fit_population(self, data: Dataset, population: Population) -> Predictor: ...


class Trial(NamedTuple):
    """A fit, and how it did on held-out rows."""

    predictor: Predictor
    evaluation: Evaluation
    refit_from: float = NEVER  # the weight from which the candidate learns from all rows
    is_calibrated: bool = False  # the learner calibrates its own predictors
    saw_test_rows: bool = False  # then those rows can count against it, but not for it


class Candidate(NamedTuple):
    name: str
    learner: Learner
    prior: float
    transform: Transform | None = None
    is_aligned: bool = False  # whether the transform aligns the domains
    trial: Trial | None = None
    is_required: bool = False  # it is fitted on all rows even without a vote
    share: float | None = None  # a fixed total weight for all the candidates that have this one


class EnsembleFit(NamedTuple):
    """Each candidate has a member and an evaluation, also if it has no weight."""

    candidates: list[Candidate]
    ensemble: Ensemble
    evaluations: list[Evaluation]

    def describe(self) -> list[dict[str, Any]]:
        """Return an entry of ``members_`` for each candidate."""
        entries = []
        pairs = zip(self.candidates, self.evaluations, strict=True)
        for (candidate, evaluation), member in zip(pairs, self.ensemble.members, strict=True):
            entry: dict[str, Any] = {"kind": candidate.name}
            entry["view"] = "aligned" if candidate.is_aligned else "as given"
            if self.ensemble.has_classes:
                directions = getattr(member.transform, "directions", None)
                entry["n_components"] = None if directions is None else directions.shape[1]
                entry["held_out_brier"] = float(evaluation.error)
            else:
                entry["held_out_rmse"] = evaluation.error**0.5
            entries.append(entry | {"weight": member.weight})
        return entries


def fit_ensemble(
    candidates: list[Candidate],
    data: Dataset,
    split: Split,
    loss: Loss,
    selectivity: float,
    learnt: LearntVote | None = None,
    population: Population | None = None,
) -> EnsembleFit:
    """``split`` is of ``data``, or of a sample of it if every candidate has a trial.

    With a backtest, held-out rows choose only on a large table, which teaches more than a fold.
    Elsewhere the folds spare each candidate its fit without those rows.
    """
    in_fold = learnt is not None and learnt.is_in_fold
    calibration = Calibration.identity(len(loss.uncalibrated.slopes))
    if learnt is not None:
        candidates, calibration = _with_factors(candidates, learnt), learnt.calibration(data)
        selectivity *= split.is_large and not in_fold

    slight: set[int] = set()  # the candidates whose vote is not worth a pass over the population

    def fit(places: list[int], rows: Dataset) -> dict[int, Predictor]:
        chosen = [candidates[place] for place in places]
        are_small = not (split.is_large or population or any(each.trial for each in chosen))
        tasks = [
            (each.learner, each.transform, None if place in slight else population)
            for place, each in zip(places, chosen, strict=True)
        ]
        return dict(zip(places, _fit_each(tasks, rows, are_small), strict=True))

    def on_holdout(places: list[int]) -> dict[int, Trial]:
        return {
            place: Trial(
                predictor,
                _evaluate(candidates[place], predictor, split.test, loss),
                NEVER if in_fold or split.is_final else _refit_from(candidates[place]),
            )
            for place, predictor in fit(places, split.train).items()
        }

    known = [each.trial for each in candidates]
    if learnt is not None and not split.is_large:
        pairs = zip(candidates, member_keys(candidates), strict=True)
        known = [
            each.trial or _from_folds(each, learnt.tried.get(key), loss) for each, key in pairs
        ]
    tried = on_holdout([place for place, trial in enumerate(known) if trial is None])
    trials = _without_unfair_leads([trial or tried[i] for i, trial in enumerate(known)], loss)
    weights = _vote(candidates, trials, loss, selectivity)
    slight.update(np.flatnonzero(weights < defaults.current.all_rows_vote).tolist())
    if split.is_large:
        tried = on_holdout(
            [i for i, c in enumerate(candidates) if c.trial and weights[i] >= c.trial.refit_from]
        )
        trials = [tried.get(place, trial) for place, trial in enumerate(trials)]
        weights = _vote(candidates, trials, loss, selectivity)

    final = fit([i for i, trial in enumerate(trials) if weights[i] >= trial.refit_from], data)
    members = [
        Member(
            final.get(i, trial.predictor),
            each.transform,
            trial.evaluation.calibration,
            float(weights[i]),
        )
        for i, (each, trial) in enumerate(zip(candidates, trials, strict=True))
    ]
    return EnsembleFit(
        candidates, Ensemble(members, calibration), [trial.evaluation for trial in trials]
    )


def _refit_from(candidate: Candidate) -> float:
    return ALWAYS if candidate.is_required else ANY_VOTE


def _from_folds(
    candidate: Candidate, tried: tuple[Member, float] | None, loss: Loss
) -> Trial | None:
    if tried is None:
        return None
    member, error = tried
    evaluation = Evaluation(loss.carried_over(member.calibration), error)
    return Trial(member.predictor, evaluation, _refit_from(candidate))


def with_learnt_vote(fit: EnsembleFit, learnt: LearntVote, data: Dataset) -> Ensemble:
    """Return the ensemble of a backtest's fold, as it would be with what the backtest found."""
    weights = without_slight(fit.ensemble.weights * learnt.factors_of(fit.candidates))
    offsets = fit.ensemble.calibration.offsets
    return fit.ensemble.with_weights(weights, learnt.calibration(data)).shifted(offsets)


def _with_factors(candidates: list[Candidate], learnt: LearntVote) -> list[Candidate]:
    pairs = zip(candidates, learnt.factors_of(candidates).tolist(), strict=True)
    return [each._replace(prior=each.prior * factor) for each, factor in pairs]


def with_aligned_share(candidates: list[Candidate], share: float) -> list[Candidate]:
    """Give the aligned candidates this share of the priors' sum."""
    totals = [sum(c.prior for c in candidates if c.is_aligned == view) for view in (False, True)]
    factors = [
        part * sum(totals) / (total or 1)
        for part, total in zip((1 - share, share), totals, strict=True)
    ]
    return [each._replace(prior=each.prior * factors[each.is_aligned]) for each in candidates]


def refitted(members: list[Member], learners: list[Learner], data: Dataset) -> list[Member]:
    """Return the members as other rows teach them, with their calibrations and weights."""
    tasks = [(learner, m.transform, None) for m, learner in zip(members, learners, strict=True)]
    fits = zip(members, _fit_each(tasks, data, are_small=False), strict=True)
    return [replace(each, predictor=predictor) for each, predictor in fits]


def _fit_each(
    given: Sequence[tuple[Learner, Transform | None, Population | None]],
    rows: Dataset,
    are_small: bool,
) -> list[Predictor]:
    """Equal learners share a fit if their transforms move no row. Small fits run side by side."""
    keys = [
        (learner, own if own and own.moves(rows) else None, rest) for learner, own, rest in given
    ]
    tasks = list(dict.fromkeys(keys))

    def fit(
        learner: Learner, transform: Transform | None, population: Population | None
    ) -> Predictor:
        data = transformed(rows, transform)
        if population is None or not isinstance(learner, LearnsPopulation):
            return learner.fit(data)
        mapping = partial(transformed, transform=transform)
        return learner.fit_population(data, replace(population, transform=mapping))

    fitted = dict(zip(tasks, (map_small_tasks if are_small else starmap)(fit, tasks), strict=True))
    return [fitted[key] for key in keys]


def _evaluate(candidate: Candidate, predictor: Predictor, test: Dataset, loss: Loss) -> Evaluation:
    asked = [test] if loss.target is None else [test, loss.target]
    scores = [predictor.scores(transformed(rows, candidate.transform)) for rows in asked]
    evaluation = loss.evaluate(test, *scores)
    if candidate.trial is None or not candidate.trial.is_calibrated:
        return evaluation
    earlier = candidate.trial.evaluation
    return earlier._replace(error=min(earlier.error, evaluation.error))  # more rows do no harm


def _without_unfair_leads(trials: list[Trial], loss: Loss) -> list[Trial]:
    """A trial that has seen the held-out rows is at best as good as the best of the others."""
    least = min(trial.evaluation.error for trial in trials if not trial.saw_test_rows)
    as_good = Evaluation(loss.uncalibrated, least)
    return [t._replace(evaluation=as_good) if t.evaluation.error < least else t for t in trials]


def _vote(
    candidates: list[Candidate], trials: list[Trial], loss: Loss, selectivity: float
) -> Array:
    evaluations = [trial.evaluation for trial in trials]
    # Many rows teach a member to lean on fine cues. If those have faded, it is less sure.
    is_refitted = [trial is not c.trial for c, trial in zip(candidates, trials, strict=True)]
    errors = np.array([each.error for each in evaluations])
    errors += np.where(is_refitted, [each.lost_confidence for each in evaluations], 0)
    prior = np.array([candidate.prior for candidate in candidates])
    is_fixed = np.array([candidate.share is not None for candidate in candidates])
    is_aligned = np.array([candidate.is_aligned for candidate in candidates])
    share, weights = max(candidate.share or 0 for candidate in candidates), np.zeros(len(trials))
    for group, total in ((is_fixed, share), (~is_fixed, 1 - share)):
        # Rows of the source cannot tell which view suits the target, so each keeps its part.
        for view in (group & is_aligned, group & ~is_aligned):
            if part := total * prior[view].sum() / (prior[group].sum() or 1):
                excess = loss.excess(errors[view])
                weights[view] = part * voting_weights(prior[view], excess, selectivity)
        if weights[group].any():
            weights[group] = total * without_slight(weights[group])
    return weights / weights.sum()
