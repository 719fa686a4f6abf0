"""A metric from a random sample of labels, narrowed by a judge (PPI++; Angelopoulos et al., 2023).

Let φ be a row's influence on the metric, and g the judge's expectation of φ. The estimate is the
labels' own, plus λ times how far their mean g is from that of all rows, where λ regresses φ on g.
A useless judge gets λ = 0. For a labels among N rows, its variance is

    Var(φ − λg) / a + (Var φ − Var(φ − λg)) / N.

A few labels may show no mistake, or no row of a rare class. So the variances also count some
imagined rows, half of them right, of which the model is sure. The interval is then Wilson's, for as
many labels as would give that variance alone. Labels of one group count for less.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from shiftmatch.assessment.intervals import Range, Z, around_mean, design_effect, wilson
from shiftmatch.assessment.metrics import (
    Answers,
    Metric,
    accuracy,
    average_precision,
    balanced_accuracy,
    log_loss,
    recall,
)
from shiftmatch.base.types import Array

_IMAGINED_ROWS, _IMAGINED_DISPUTES = 4, 2
_STEEPEST = 2.0  # λ
_FEWEST_RARE = 5  # labels of the rarer class; with fewer, a metric is far from linear in them


@dataclass(frozen=True)
class LabelledEstimate:
    """The last rows have the classes ``codes``. ``expected`` is the judge's, for all rows.

    Inside, the rows begin with an imagined one for each class.
    """

    codes: Array
    expected: Array
    groups: Array | None = None

    def estimate(self, metric: Metric, answers: Answers) -> Range:
        if metric is balanced_accuracy and self.expected.shape[1] == 2:
            return _mean_of([self.estimate(partial(recall, positive=k), answers) for k in (0, 1)])
        answers = _after_imagined(answers)
        value, influence = metric(answers, self._mass)
        if np.isnan(value):
            return Range(np.nan, 0, 1)
        if metric is log_loss:
            return self._of_loss(value, influence).within(0, np.inf)
        k, n = self.expected.shape[1], self._count(influence)
        imagined = np.zeros_like(self._mass)
        imagined[:k] = (np.eye(k) + (1 - np.eye(k)) / max(k - 1, 1)) / (2 * k)
        mass = (n * self._mass + _IMAGINED_ROWS * imagined) / (n + _IMAGINED_ROWS)
        centre, influence = metric(answers, mass)
        is_linear = metric is accuracy or not self._has_few_rare
        change, variance = self._corrected(influence, mass, n + _IMAGINED_ROWS, is_linear)
        count = centre * (1 - centre) / variance - _IMAGINED_ROWS if variance else n
        found = wilson(float(np.clip(value + change * (value > 0), 0, 1)), max(count, 1))
        # A few rows that happen to rank high make it many times too large.
        is_open = self._has_few_rare and getattr(metric, "func", metric) is average_precision
        return found._replace(low=0.0) if is_open else found

    def difference(self, metric: Metric, ours: Answers, theirs: Answers) -> Range:
        """Return our metric less theirs. The imagined rows are some on which the two disagree."""
        if self._has_few_rare and metric not in (accuracy, log_loss):
            a, b = self.estimate(metric, ours), self.estimate(metric, theirs)
            return Range(a.value - b.value, a.low - b.high, a.high - b.low)
        ours, theirs = _after_imagined(ours), _after_imagined(theirs)
        value, influence = _less(metric, ours, theirs, self._mass)
        if np.isnan(value):
            return Range(np.nan, -1, 1)
        if metric is log_loss:
            return self._of_loss(value, influence)
        disputes, n = np.abs(ours.chosen - theirs.chosen), self._count(influence)
        count = _IMAGINED_DISPUTES * bool(disputes.any())
        mass = (n * self._mass + count * disputes / (disputes.sum() or 1)) / (n + count)
        change, variance = self._corrected(_less(metric, ours, theirs, mass)[1], mass, n + count)
        value, reach = value + change, Z * variance**0.5
        return Range(value, value - reach, value + reach, variance * len(self.codes)).within(-1, 1)

    @cached_property
    def _expected(self) -> Array:
        return np.vstack([np.eye(self.expected.shape[1]), self.expected])

    @cached_property
    def _mass(self) -> Array:
        mass = np.zeros(self._expected.shape)
        mass[np.arange(-len(self.codes), 0), self.codes] = 1 / len(self.codes)
        return mass

    @cached_property
    def _has_few_rare(self) -> bool:
        return bool(len(self.codes) - np.bincount(self.codes).max() < _FEWEST_RARE)

    def _own(self, influence: Array) -> Array:
        return influence[np.arange(-len(self.codes), 0), self.codes]

    def _count(self, influence: Array) -> float:
        """Return as how many independent labels these count."""
        return len(self.codes) / design_effect(self._own(influence), self.groups)

    def _corrected(
        self, influence: Array, mass: Array, count: float, is_linear: bool = True
    ) -> tuple[float, float]:
        """Return the judge's correction, and the estimate's variance."""
        shift, slope = self._regression(influence, mass)
        slope *= is_linear
        whole, left = (variance_under(mass, influence - s * shift[:, None]) for s in (0, slope))
        cost = 1 + bool(slope) / count  # of having estimated λ
        n_all = max(len(self.expected) * count / len(self.codes), count)
        variance = cost * left / count + (whole - left) / n_all
        return -slope * float(shift[-len(self.codes) :].mean()), variance

    def _of_loss(self, value: float, losses: Array) -> Range:
        """The labels may lack the rare large losses, so the judge's variance is the least."""
        shift, slope = self._regression(losses, self._mass)
        own, shift = self._own(losses), shift[-len(self.expected) :]
        left, n_alike = own - slope * shift[-len(own) :], design_effect(own, self.groups)
        foreseen = variance_under(
            self.expected / len(shift), losses[-len(shift) :] - slope * shift[:, None]
        )
        more = (own.var() - left.var()) / len(shift) + max(foreseen - left.var(), 0) / len(own)
        value -= slope * float(shift[-len(own) :].mean())
        return around_mean(value, left, n_alike * more, n_alike=n_alike)

    def _regression(self, influence: Array, mass: Array) -> tuple[Array, float]:
        """Return g less its mean over all rows, and λ."""
        shift = np.sum(self._expected * influence, axis=1)
        shift -= shift[-len(self.expected) :].mean()
        centred = (shift - mass.sum(axis=1) @ shift)[:, None]
        spread = variance_under(mass, centred)
        if len(self.codes) == len(self.expected) or spread < 1e-12:
            return shift, 0.0
        return shift, float(np.clip(np.sum(mass * centred * influence) / spread, 0, _STEEPEST))


def _mean_of(parts: list[Range]) -> Range:
    """Each end keeps its own distance from the value, as a rare class's is lopsided."""
    values, lows, highs = np.array([part[:3] for part in parts]).T
    if np.isnan(value := values.mean()):
        return Range(np.nan, lows.mean(), highs.mean())
    below, above = (np.linalg.norm(ends - values) / len(parts) for ends in (lows, highs))
    return Range(value, value - below, value + above).within(0, 1)


def _after_imagined(answers: Answers) -> Answers:
    sure, scores, proba = np.eye(answers.chosen.shape[1]), answers.scores, answers.proba
    if scores is not None:
        scores = np.vstack([np.where(sure, scores.max() + 1, scores.min() - 1), scores])
    proba = None if proba is None else np.vstack([sure, proba])
    return Answers(np.vstack([sure, answers.chosen]), scores, proba)


def _less(metric: Metric, ours: Answers, theirs: Answers, mass: Array) -> tuple[float, Array]:
    (value, influence), (other, its_influence) = metric(ours, mass), metric(theirs, mass)
    return value - other, influence - its_influence


def variance_under(mass: Array, values: Array) -> float:
    return float(np.sum(mass * (values - np.sum(mass * values)) ** 2))
