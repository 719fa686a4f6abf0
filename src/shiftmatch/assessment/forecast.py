"""What more target labels would be worth, from how fast the source's labels teach.

Let c(n) be the score of a model that has learnt from n source rows, in the target's class shares.
If the target is about as hard as the source, then a model that now scores s there knows as much as
n₀ target labels would teach, where c(n₀) = s. So n more labels bring it to about c(n₀ + n).
"""

from typing import NamedTuple

import numpy as np
from sklearn.isotonic import isotonic_regression

from shiftmatch.adapted.classifier import AdaptedClassifier
from shiftmatch.adapted.regressor import AdaptedRegressor
from shiftmatch.assessment.data import EvaluationData, LabelledRows
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Assessment
from shiftmatch.base.types import Array
from shiftmatch.base.warn import silenced

_REPEATS = {10: 4, 25: 4, 60: 3, 150: 2, 400: 1, 1000: 1, 3000: 1}  # at each number of rows
_FEWEST_ROWS = 40


class Step(NamedTuple):
    """The accuracy, or the RMSE. ``expected`` is NaN where the present score is not known."""

    more_labels: int
    expected: float
    low: float
    high: float


def forecast(
    model: ModelAdapter, data: EvaluationData, now: Assessment, counts: list[int], seed: int
) -> list[Step]:
    """Return a step for each count that the source has rows enough to speak of."""
    source = data.source
    if source is None or len(source.y) < _FEWEST_ROWS:
        return []
    sizes, curve = _learning_curve(model, source, _weights(model, data, source), seed)
    sign = -1 if model.labels is None else 1

    def after(score: float, count: int) -> float:
        worth = np.expm1(np.interp(sign * score, curve, np.log1p(sizes)))
        return sign * float(
            max(np.interp(np.log1p(worth + count), np.log1p(sizes), curve), sign * score)
        )

    ends = now.interval
    if np.isnan(now.estimate):  # the source may be worth all of its rows, or none
        ends = sign * curve[-1], sign * curve[0]
    return [
        Step(
            count,
            np.nan if np.isnan(now.estimate) else after(now.estimate, count),
            *(after(end, count) for end in ends),
        )
        for count in counts
        if count <= sizes[-1]
    ]


def _weights(model: ModelAdapter, data: EvaluationData, source: LabelledRows) -> Array:
    """Return weights that give the source's rows the class shares expected in the target."""
    if model.labels is None:
        return np.ones(len(source.y))
    classes = np.unique(np.r_[model.labels, source.y])
    answers, codes = model.answers(data.target(), classes), np.searchsorted(classes, source.y)
    shares = (answers.chosen if answers.proba is None else answers.proba).mean(axis=0) + 1e-6
    return shares[codes] / np.bincount(codes)[codes]


def _learning_curve(
    model: ModelAdapter, source: LabelledRows, weights: Array, seed: int
) -> tuple[Array, Array]:
    """Return numbers of rows from 0, and a rising score for each: accuracy, or minus the RMSE."""
    rng = np.random.default_rng(seed)
    tested, pool = np.split(rng.permutation(len(weights)), [len(weights) // 3])
    rows, truth, chances = model.rows(source.X, True), source.y[tested], weights[pool]
    kind = AdaptedRegressor if model.labels is None else AdaptedClassifier

    def score(predicted: Array) -> float:
        if model.labels is None:
            return -float(np.sqrt(np.mean((predicted - truth) ** 2)))
        return float(np.average(predicted == truth, weights=weights[tested]))

    def taught(size: int) -> float:
        chosen = rng.choice(pool, size, replace=False, p=chances / chances.sum())
        if len(set(source.y[chosen].tolist())) < 2:
            return score(source.y[chosen[:1]])
        learner = kind(encoder="passthrough", random_state=seed)
        with silenced():
            return score(learner.fit(rows[chosen], source.y[chosen]).predict(rows[tested]))

    repeats = {min(size, len(pool)): count for size, count in _REPEATS.items()}
    blind = score(source.y[rng.choice(pool, len(truth), p=chances / chances.sum())])
    scores = [blind, *(np.mean([taught(size) for _ in range(n)]) for size, n in repeats.items())]
    return np.array([0, *repeats]), isotonic_regression(scores)
