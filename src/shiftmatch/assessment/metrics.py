"""The metrics of a classifier, as functions of a table of mass.

``mass[i, k]`` is the share of all rows that are row i and of class k, so one definition serves
labels, a judge's probabilities, and both. Each metric returns its value and its derivatives by the
mass, up to a constant: the influence of each row, were it of each class.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shiftmatch.base.types import Array

_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Answers:
    """What a classifier says of some rows, with a column for each class."""

    chosen: Array  # 1 for the predicted class, and otherwise 0
    scores: Array | None  # higher is likelier
    proba: Array | None

    def allow(self, metric: str) -> bool:
        return {"auc": self.scores, "log_loss": self.proba}.get(metric, self.chosen) is not None

    def logits(self) -> Array:
        if self.proba is not None:
            return np.log(np.maximum(self.proba, 1e-12))
        return self.chosen if self.scores is None else self.scores


Metric = Callable[[Answers, Array], tuple[float, Array]]


def accuracy(answers: Answers, mass: Array) -> tuple[float, Array]:
    return float(np.sum(mass * answers.chosen)), answers.chosen


def balanced_accuracy(answers: Answers, mass: Array) -> tuple[float, Array]:
    """The mean recall of the classes that occur."""
    totals = mass.sum(axis=0)
    factors = _mean_of_ratios(totals)
    hits = np.sum(mass * answers.chosen, axis=0)
    recalls = hits / np.where(totals > 0, totals, 1)
    return float(hits @ factors), (answers.chosen - recalls) * factors


def f1(answers: Answers, mass: Array, positive: int | None = None) -> tuple[float, Array]:
    """That of the ``positive`` class, or the mean over those that occur or are predicted."""
    totals = mass.sum(axis=0) + mass.sum(axis=1) @ answers.chosen
    if positive is not None:
        totals *= np.arange(len(totals)) == positive
    factors = _mean_of_ratios(totals)
    hits = 2 * np.sum(mass * answers.chosen, axis=0)
    costs = factors * hits / np.where(totals > 0, totals, 1)
    influence = 2 * answers.chosen * factors - costs - (answers.chosen @ costs)[:, None]
    return float(hits @ factors), influence


def auc(answers: Answers, mass: Array) -> tuple[float, Array]:
    """The mean over classes against the rest. It is NaN unless two classes occur."""
    assert answers.scores is not None
    present, of_rows = np.flatnonzero(mass.any(axis=0)), mass.sum(axis=1)
    influence, areas = np.zeros_like(mass), []
    if len(present) < 2:
        return np.nan, influence
    for k in present:
        own, others = mass[:, k], of_rows - mass[:, k]
        ranks = np.unique(answers.scores[:, k], return_inverse=True)[1]
        beats, is_beaten = _share_below(ranks, others), 1 - _share_below(ranks, own)
        areas.append(own @ beats / own.sum())
        if_other = (is_beaten - areas[-1]) / others.sum()
        influence += if_other[:, None]
        influence[:, k] += (beats - areas[-1]) / own.sum() - if_other
    return float(np.mean(areas)), influence / len(areas)


def log_loss(answers: Answers, mass: Array) -> tuple[float, Array]:
    """Probabilities count as at least 1e-4, so that one sure mistake cannot decide it."""
    assert answers.proba is not None
    losses = -np.log(np.maximum(answers.proba, _LEAST_PROBABILITY))
    return float(np.sum(mass * losses)), losses


METRICS: dict[str, Metric] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "auc": auc,
    "f1": f1,
    "log_loss": log_loss,
}


def _mean_of_ratios(totals: Array) -> Array:
    """Return the factors that divide by each total, and average over those above 0."""
    return np.divide(1, totals * np.count_nonzero(totals), np.zeros(len(totals)), where=totals > 0)


def _share_below(ranks: Array, weights: Array) -> Array:
    """Ties count half."""
    at_rank = np.bincount(ranks, weights)
    return (np.cumsum(at_rank) - at_rank / 2)[ranks] / at_rank.sum()
