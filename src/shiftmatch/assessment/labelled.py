"""A metric from a random sample of labels, narrowed by a judge (PPI++; Angelopoulos et al., 2023).

Let φ be a row's influence on the metric, and g the judge's expectation of φ. The estimate is the
labels' own, plus λ times how far their mean g is from that of all rows, where λ regresses φ on g.
A useless judge gets λ = 0. For a labels among N rows, its variance is

    Var(φ − λg) / a + (Var φ − Var(φ − λg)) / N.

A few labels may show no mistake at all, so the variances also count some imagined rows, half of
them right. The interval is then Wilson's, for as many labels as would give that variance alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftmatch.assessment.intervals import UNKNOWN, Range, Z, around_mean, wilson
from shiftmatch.assessment.metrics import Answers, Metric, log_loss
from shiftmatch.base.types import Array

_IMAGINED_ROWS, _IMAGINED_DISPUTES = 4, 2
_STEEPEST = 2.0  # λ


@dataclass(frozen=True)
class LabelledEstimate:
    """The last rows have the classes ``codes``. ``expected`` is the judge's, for all rows."""

    codes: Array
    expected: Array

    def estimate(self, metric: Metric, answers: Answers) -> Range:
        value, _ = metric(answers, self._mass)
        if np.isnan(value):
            return UNKNOWN
        if metric is log_loss:
            return self._of_loss(value, metric(answers, self._mass)[1]).within(0, np.inf)
        mass = self._with_imagined(self._either_way(answers.chosen), _IMAGINED_ROWS)
        centre, influence = metric(answers, mass)
        change, variance = self._corrected(influence, mass, len(self.codes) + _IMAGINED_ROWS)
        count = centre * (1 - centre) / variance - _IMAGINED_ROWS if variance else len(self.codes)
        return wilson(float(np.clip(value + change, 0, 1)), max(count, 1))

    def difference(self, metric: Metric, ours: Answers, theirs: Answers) -> Range:
        """Return our metric less theirs. The imagined rows are some on which the two disagree."""
        value = metric(ours, self._mass)[0] - metric(theirs, self._mass)[0]
        if np.isnan(value):
            return UNKNOWN
        disputes = np.abs(ours.chosen - theirs.chosen)
        count = _IMAGINED_DISPUTES * bool(disputes.any())
        mass = self._with_imagined(disputes / (disputes.sum() or 1), count)
        influence = metric(ours, mass)[1] - metric(theirs, mass)[1]
        if metric is log_loss:
            return self._of_loss(value, influence)
        change, variance = self._corrected(influence, mass, len(self.codes) + count)
        value, reach = value + change, Z * variance**0.5
        return Range(value, value - reach, value + reach, variance * len(self.codes)).within(-1, 1)

    @cached_property
    def _mass(self) -> Array:
        mass = np.zeros(self.expected.shape)
        mass[np.arange(-len(self.codes), 0), self.codes] = 1 / len(self.codes)
        return mass

    def _with_imagined(self, imagined: Array, count: int) -> Array:
        return (len(self.codes) * self._mass + count * imagined) / (len(self.codes) + count)

    def _either_way(self, chosen: Array) -> Array:
        """Return equal mass for each class, half on rows predicted as it, and half on others."""
        sides = [side / np.maximum(side.sum(axis=0), 1) for side in (chosen, 1 - chosen)]
        return (sides[0] + sides[1]) / np.sum(sides)

    def _corrected(self, influence: Array, mass: Array, count: int) -> tuple[float, float]:
        """Return the judge's correction, and the estimate's variance."""
        shift, slope = self._regression(influence, mass)
        whole, left = (variance_under(mass, influence - s * shift[:, None]) for s in (0, slope))
        cost = 1 + bool(slope) / count  # of having estimated λ
        variance = cost * left / count + (whole - left) / max(len(mass), count)
        return -slope * float(shift[-len(self.codes) :].mean()), variance

    def _of_loss(self, value: float, losses: Array) -> Range:
        shift, slope = self._regression(losses, self._mass)
        places = np.arange(-len(self.codes), 0)
        own = losses[places, self.codes]
        left = own - slope * shift[places]
        value -= slope * float(shift[places].mean())
        return around_mean(value, left, (own.var() - left.var()) / len(losses))

    def _regression(self, influence: Array, mass: Array) -> tuple[Array, float]:
        """Return g less its mean over all rows, and λ."""
        shift = np.sum(self.expected * influence, axis=1)
        shift -= shift.mean()
        centred = (shift - mass.sum(axis=1) @ shift)[:, None]
        spread = variance_under(mass, centred)
        if len(self.codes) == len(mass) or spread < 1e-12:
            return shift, 0.0
        return shift, float(np.clip(np.sum(mass * centred * influence) / spread, 0, _STEEPEST))


def variance_under(mass: Array, values: Array) -> float:
    return float(np.sum(mass * (values - np.sum(mass * values)) ** 2))
