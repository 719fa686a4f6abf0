"""What more target labels would be worth, from how fast the source's labels teach.

Let c(n) be the score of a model that has learnt from n source rows, in the target's class shares.
If the target is about as hard as the source, then a model that now scores s there knows as much as
n₀ target labels would teach, where c(n₀) = s. So n more labels bring it to about c(n₀ + n).
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.isotonic import isotonic_regression

from shiftmatch.adapted.classifier import AdaptedClassifier
from shiftmatch.adapted.regressor import AdaptedRegressor
from shiftmatch.assessment.assessor import Assessor
from shiftmatch.assessment.classes import ClassScorer
from shiftmatch.assessment.data import LabelledRows
from shiftmatch.assessment.metrics import Answers
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.quantities import QuantityScorer
from shiftmatch.assessment.result import Assessment
from shiftmatch.assessment.source_facts import POWERS, mean_error
from shiftmatch.assessment.verdict import LOSSES
from shiftmatch.base.types import Array
from shiftmatch.base.warn import silenced

_REPEATS = {10: 4, 25: 4, 60: 3, 150: 2, 400: 1, 1000: 1, 3000: 1}  # at each number of rows
_FEWEST_ROWS = 40


class Step(NamedTuple):
    """The assessment's leading metric. ``expected`` is NaN where the present score is not known."""

    more_labels: int
    expected: float
    low: float
    high: float


def forecast(assessor: Assessor, now: Assessment, counts: list[int]) -> list[Step]:
    """Return a step for each count that the source has rows enough to speak of."""
    source = assessor.data.source
    if source is None or len(source.y) < _FEWEST_ROWS:
        return []
    sign = -1 if now.metric in LOSSES else 1
    sizes, scores = _learning_curve(assessor, source, now.metric)
    if (is_known := ~np.isnan(scores)).sum() < 2:
        return []
    sizes, curve = sizes[is_known], isotonic_regression(sign * scores[is_known])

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


def _weights(scorer: ClassScorer | QuantityScorer, source: LabelledRows) -> Array:
    """Return weights that give the source's rows the class shares expected in the target."""
    if isinstance(scorer, QuantityScorer):
        return np.ones(len(source.y))
    codes = np.searchsorted(scorer.classes, source.y)
    shares = np.exp(scorer.ours.log_proba()).mean(axis=0) + 1e-6
    return shares[codes] / np.bincount(codes)[codes]


def _learning_curve(assessor: Assessor, source: LabelledRows, metric: str) -> tuple[Array, Array]:
    """Return numbers of rows from 0, and the score of a model that has learnt from each."""
    scorer, rng = assessor.scorer, np.random.default_rng(assessor.seed)
    weights = _weights(scorer, source)
    groups = np.arange(len(weights)) if source.groups is None else source.groups
    is_tested = rng.permutation(groups.max() + 1)[groups] % 3 == 0
    tested, pool = np.flatnonzero(is_tested), np.flatnonzero(~is_tested)
    if not (len(tested) and len(pool)):
        return np.zeros(1), np.full(1, np.nan)
    rows, truth = assessor.model.rows(source.X, True), source.y[tested]
    chances = weights[pool] / weights[pool].sum()

    def score(answers: Any) -> float:
        if isinstance(scorer, QuantityScorer):
            return mean_error(answers - truth, POWERS[metric])
        mass = (truth[:, None] == scorer.classes) * weights[tested, None]
        return scorer.metrics[metric](answers, mass / mass.sum())[0]

    def guessing(labels: Array) -> float:
        if isinstance(scorer, QuantityScorer):
            return score(labels)
        return score(Answers(*[1.0 * (labels[:, None] == scorer.classes)] * 3))

    def taught(size: int) -> float:
        chosen = rng.choice(pool, size, replace=False, p=chances)
        if len(set(source.y[chosen].tolist())) < 2:
            return guessing(np.resize(source.y[chosen], len(truth)))
        kind = AdaptedRegressor if isinstance(scorer, QuantityScorer) else AdaptedClassifier
        with silenced():
            learner = kind(encoder="passthrough", random_state=assessor.seed)
            model = ModelAdapter.of(learner.fit(rows[chosen], source.y[chosen]))
        if isinstance(scorer, QuantityScorer):
            return score(model.quantities(rows[tested]))
        return score(model.answers(rows[tested], scorer.classes))

    repeats = {min(size, len(pool)): count for size, count in _REPEATS.items()}
    blind = guessing(source.y[rng.choice(pool, len(truth), p=chances)])
    scores = [blind, *(np.mean([taught(size) for _ in range(n)]) for size, n in repeats.items())]
    return np.array([0, *repeats]), np.array(scores)
