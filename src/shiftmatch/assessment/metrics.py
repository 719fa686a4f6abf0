"""The metrics of a classifier, as functions of a table of mass.

``mass[i, k]`` is the share of all rows that are row i and of class k, so one definition serves
labels, a judge's probabilities, and both. Each metric returns its value and its derivatives by the
mass, up to a constant: the influence of each row, were it of each class. A value is NaN where the
rows do not define it. Without a ``positive`` class, a metric is the mean over the classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special

from shiftmatch.base.types import Array

_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Answers:
    """What a classifier says of some rows, with a column for each class."""

    chosen: Array  # 1 for the predicted class, and otherwise 0
    scores: Array | None  # higher is likelier
    proba: Array | None

    def allow(self, metric: str) -> bool:
        needed = {"auc": self.scores, "average_precision": self.scores, "log_loss": self.proba}
        return needed.get(metric, self.chosen) is not None

    def at(self, rows: Array) -> Self:
        parts: Any = (None if part is None else part[rows] for part in vars(self).values())
        return type(self)(*parts)

    def log_proba(self) -> Array:
        """Without probabilities, the scores or the decisions stand for logits."""
        if self.proba is not None:
            return np.log(np.maximum(self.proba, 1e-12))
        return special.log_softmax(self.chosen if self.scores is None else self.scores, axis=1)


Metric = Callable[[Answers, Array], tuple[float, Array]]


def accuracy(answers: Answers, mass: Array) -> tuple[float, Array]:
    return float(np.sum(mass * answers.chosen)), answers.chosen


def recall(answers: Answers, mass: Array, positive: int | None = None) -> tuple[float, Array]:
    totals = mass.sum(axis=0)
    factors = _mean_of_ratios(totals, _counted(totals, positive))
    hits = np.sum(mass * answers.chosen, axis=0)
    influence = (answers.chosen - _ratio(hits, totals)) * factors
    return float(hits @ factors) if factors.any() else np.nan, influence


def balanced_accuracy(answers: Answers, mass: Array) -> tuple[float, Array]:
    """The mean recall of the classes that occur, of which there must be two."""
    value, influence = recall(answers, mass)
    return value if np.count_nonzero(mass.any(axis=0)) > 1 else np.nan, influence


def precision(answers: Answers, mass: Array, positive: int | None = None) -> tuple[float, Array]:
    """In a mean, a class that occurs and is never predicted counts as 0."""
    totals = mass.sum(axis=1) @ answers.chosen
    factors = _mean_of_ratios(totals, _counted(totals + mass.sum(axis=0), positive))
    hits = np.sum(mass * answers.chosen, axis=0)
    costs = answers.chosen @ (factors * _ratio(hits, totals))
    influence = answers.chosen * factors - costs[:, None]
    return float(hits @ factors) if factors.any() else np.nan, influence


def f1(answers: Answers, mass: Array, positive: int | None = None) -> tuple[float, Array]:
    totals = mass.sum(axis=0) + mass.sum(axis=1) @ answers.chosen
    factors = _mean_of_ratios(totals, _counted(totals, positive))
    hits = 2 * np.sum(mass * answers.chosen, axis=0)
    costs = factors * _ratio(hits, totals)
    influence = 2 * answers.chosen * factors - costs - (answers.chosen @ costs)[:, None]
    return float(hits @ factors) if factors.any() else np.nan, influence


def average_precision(
    answers: Answers, mass: Array, positive: int | None = None
) -> tuple[float, Array]:
    """The mean precision at the scores of a class's own rows, as scikit-learn defines it."""
    assert answers.scores is not None
    of_rows, influence, areas = mass.sum(axis=1), np.zeros_like(mass), []
    for k in np.flatnonzero(_counted(mass.sum(axis=0), positive)):
        ranks = np.unique(-answers.scores[:, k], return_inverse=True)[1]
        own, above = np.bincount(ranks, mass[:, k]), np.cumsum(np.bincount(ranks, of_rows))
        precisions, parts = _ratio(np.cumsum(own), above) + (above == 0), own / own.sum()
        areas.append(parts @ precisions)
        # A row changes the precision at its own score and at every lower one.
        gains, losses = (
            np.cumsum(_ratio(each, above)[::-1])[::-1] for each in (parts, parts * precisions)
        )
        influence -= losses[ranks, None]
        influence[:, k] += (gains + (precisions - areas[-1]) / own.sum())[ranks]
    return float(np.mean(areas)) if areas else np.nan, influence / max(len(areas), 1)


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
    "precision": precision,
    "recall": recall,
    "f1": f1,
    "average_precision": average_precision,
    "log_loss": log_loss,
}
OF_ONE_CLASS = ("precision", "recall", "f1", "average_precision")


def metrics_for(answers: Answers, positive: int | None) -> dict[str, Metric]:
    """Return the metrics that these answers allow."""
    return {
        name: partial(metric, positive=positive) if name in OF_ONE_CLASS else metric  # type: ignore[call-arg]
        for name, metric in METRICS.items()
        if answers.allow(name)
    }


def _counted(totals: Array, positive: int | None) -> Array:
    """Mark the classes that a metric is the mean of."""
    return (totals > 0) & (positive is None or np.arange(len(totals)) == positive)


def _ratio(parts: Array, totals: Array) -> Array:
    return np.divide(parts, totals, np.zeros(len(totals)), where=totals > 0)


def _mean_of_ratios(totals: Array, is_counted: Array) -> Array:
    """Return the factors that divide by each total, and average over the counted classes."""
    return _ratio(is_counted, totals * is_counted.sum())


def _share_below(ranks: Array, weights: Array) -> Array:
    """Ties count half."""
    at_rank = np.bincount(ranks, weights)
    return (np.cumsum(at_rank) - at_rank / 2)[ranks] / at_rank.sum()
