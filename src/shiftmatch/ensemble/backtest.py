"""The backtest: labelled domains stand in for the target, and so show which members to trust.

In each fold the whole ensemble learns from the other domains, and adapts to the held-out ones
without their labels. That gives member i the weight wᵢ and the outputs pᵢ. One factor fᵢ for each
member and one slope s then give the probabilities

    softmax(s · ln Σ vᵢ pᵢ),    with vᵢ = wᵢ fᵢ / Σ w f,

or for a quantity m + s·(Σ vᵢ pᵢ − m), where m is its mean. They minimise the sum of the logarithms
of the folds' Brier scores or squared errors, plus a pull of ln f and ln s towards 0. L-BFGS runs to
its default tolerance. The factors multiply the weights, so what a fit measures of its target
counts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.types import Array
from shiftmatch.ensemble.backtest_answers import BacktestAnswers
from shiftmatch.ensemble.domain_folds import DomainFold
from shiftmatch.ensemble.ensemble import Ensemble, Member
from shiftmatch.ensemble.fit import EnsembleFit
from shiftmatch.ensemble.voting import LearntVote, MemberKey, member_keys

_LARGEST_LOG = 10  # of a factor, which keeps a line search finite


class Backtest(NamedTuple):
    vote: LearntVote
    answers: BacktestAnswers


class FoldOutputs(NamedTuple):
    """What one fold's members say of its held-out rows."""

    test: Dataset
    keys: list[MemberKey]
    ensemble: Ensemble
    outputs: Array  # probabilities, or the quantity less its mean, as (members, rows, columns)
    truth: Array  # likewise, as (rows, columns)
    unadapted: dict[MemberKey, tuple[float, Array]]  # without a target: priors and such outputs
    unfair: list[MemberKey]  # a frozen model, which may have learnt these rows


def fold_outputs(
    fold: DomainFold, fit: EnsembleFit, unadapted: dict[MemberKey, Member]
) -> FoldOutputs:
    """``unadapted`` has the members that would vote without a target."""
    test, keys, ensemble = fold.test, member_keys(fit.candidates), fit.ensemble
    outputs, plain = (
        np.array([member.outputs(fold.asked) for member in members])
        for members in (ensemble.members, unadapted.values())
    )
    if ensemble.has_classes:
        outputs = special.softmax(outputs + ensemble.calibration.offsets, axis=2)
        outputs, plain = outputs + 1e-12, np.exp(plain) + 1e-12
        truth = np.eye(outputs.shape[2])[test.y]
    else:
        mean = np.average(fold.train.y, weights=fold.train.weight)
        outputs, truth, plain = outputs - mean, test.y[:, None] - mean, plain - mean
    voters = {key: (m.weight, own) for (key, m), own in zip(unadapted.items(), plain, strict=True)}
    pairs = zip(keys, fit.candidates, strict=True)
    unfair = [key for key, each in pairs if each.trial and each.trial.saw_test_rows]
    return FoldOutputs(test, keys, ensemble, outputs, truth, voters, unfair)


def backtest(folds: Sequence[FoldOutputs]) -> Backtest:
    """A domain's answers are those of a vote which was learnt from the other folds."""
    keys = sorted({key for fold in folds for key in fold.keys})
    answers = [
        _answers(fold, _solve([other for other in folds if other is not fold], keys))
        for fold in folds
    ]
    vote = replace(_solve(folds, keys), tried={key: _tried(folds, key) for key in keys})
    return Backtest(vote, BacktestAnswers.joined(answers))


def _tried(folds: Sequence[FoldOutputs], key: MemberKey) -> tuple[Member, float]:
    """Return one fold's member with the mean calibration, and its mean error."""
    found = [(fold, fold.keys.index(key)) for fold in folds if key in fold.keys]
    members = [fold.ensemble.members[place] for fold, place in found]
    errors = [
        np.average(
            np.sum((fold.outputs[place] - fold.truth) ** 2, axis=1), weights=fold.test.weight
        )
        for fold, place in found
    ]
    parts = np.mean([(m.calibration.slopes, m.calibration.offsets) for m in members], axis=0)
    return replace(members[0], calibration=Calibration(*parts)), float(np.mean(errors))


def _pooled(weights: Array, outputs: Array, slope: float) -> tuple[Array, Array, Array]:
    """Return the weights v, their mean of the outputs, and that under the slope."""
    weights = weights / weights.sum()
    mean = np.tensordot(weights, outputs, 1)
    has_classes = mean.shape[1] > 1
    return weights, mean, special.softmax(slope * np.log(mean), 1) if has_classes else slope * mean


def _solve(folds: Sequence[FoldOutputs], keys: list[MemberKey]) -> LearntVote:
    """The unknowns are each ln f, and then ln s."""
    tuned = defaults.current
    places = [[*map(keys.index, fold.keys), -1] for fold in folds]
    pull = np.r_[np.full(len(keys), tuned.factor_pull), tuned.slope_pull]

    def objective(point: Array) -> tuple[float, Array]:
        total, gradient = pull @ point**2 / 2, pull * point
        for fold, own in zip(folds, places, strict=True):
            loss, derivatives = _log_error(fold, np.exp(point[own[:-1]]), np.exp(point[-1]))
            total += loss
            gradient[own] += derivatives
        return total, gradient

    start, bounds = np.zeros(len(keys) + 1), optimize.Bounds(-_LARGEST_LOG, _LARGEST_LOG)
    found = optimize.minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds).x
    factors, slope = np.exp(found[:-1]), float(np.exp(found[-1]))
    is_fair = np.array([not any(key in fold.unfair for fold in folds) for key in keys])
    if not is_fair.all():  # the rows can count against such a member, but not for it
        factors, slope = np.minimum(factors, factors[is_fair].max()), min(slope, 1)
    return LearntVote(dict(zip(keys, factors.tolist(), strict=True)), slope)


def _log_error(fold: FoldOutputs, factors: Array, slope: float) -> tuple[float, Array]:
    """Return the logarithm of a fold's error, and its derivatives by each ln f and by ln s."""
    weights, mean, found = _pooled(fold.ensemble.weights * factors, fold.outputs, slope)
    shares = fold.test.weight / fold.test.weight.sum()
    has_classes, misses = fold.test.has_classes, found - fold.truth
    least = defaults.current.least_error if has_classes else 1e-12 * np.mean(fold.truth**2) + 1e-300
    error = shares @ np.sum(misses**2, axis=1) + least
    by_output = 2 * shares[:, None] * misses / error
    if has_classes:
        by_logit = found * (by_output - np.sum(found * by_output, axis=1, keepdims=True))
        by_mean, by_slope = slope * by_logit / mean, slope * np.sum(by_logit * np.log(mean))
    else:
        by_mean, by_slope = slope * by_output, np.sum(by_output * found)
    return np.log(error), np.r_[weights * np.tensordot(fold.outputs - mean, by_mean, 2), by_slope]


def _answers(fold: FoldOutputs, vote: LearntVote) -> BacktestAnswers:
    test, (priors, plain) = fold.test, zip(*fold.unadapted.values(), strict=True)
    tables = []
    for keys, weights, outputs in (
        (fold.keys, fold.ensemble.weights, fold.outputs),
        ([*fold.unadapted], np.array(priors), np.array(plain)),
    ):
        factors = [vote.factors.get(key, 1) for key in keys]
        found = _pooled(weights * factors, outputs, vote.slope)[2]
        tables.append(found.astype(np.float32) if test.has_classes else found - fold.truth)
    return BacktestAnswers(test.domain, test.codes, test.weight, *tables)
