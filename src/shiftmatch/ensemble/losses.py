"""How a member is calibrated and scored on held-out rows.

The loss is the only difference between an ensemble for classes and one for a quantity.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration, calibrate
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.types import Array


class Evaluation(NamedTuple):
    calibration: Calibration
    error: float
    target_proba: Array | None = None  # on the loss's sample of the target, if it has one
    flatness: float = 0.0  # 1 if it gives all target rows one answer
    lost_confidence: float = 0.0  # how much worse a Brier score it foresees in the target


class Loss(Protocol):
    @property
    def target(self) -> Dataset | None:
        """A sample of the target, if an evaluation needs the member's scores for it."""

    @property
    def uncalibrated(self) -> Calibration:
        """The calibration of a member whose scores are taken as they are."""

    def evaluate(
        self, test: Dataset, scores: Array, target_scores: Array | None = None
    ) -> Evaluation:
        """Calibrate and score a member, from its scores for the held-out rows."""

    def carried_over(self, calibration: Calibration) -> Calibration:
        """Return a calibration for this target, from one that was found for another."""

    def for_target(self, calibration: Calibration) -> Calibration:
        """Return a calibration for this target, from one for the source."""

    def excess(self, errors: Array) -> Array:
        """Return how much worse each error is than the least, on the scale of its noise."""


@dataclass(frozen=True, eq=False)
class BrierLoss:
    class_ratios: Array  # which give held-out source rows the target's class shares
    offsets: Array  # added to every member's logits once it has been scored
    by_class: bool = True  # whether calibrating may change a member's decisions
    target: Dataset | None = None

    @property
    def uncalibrated(self) -> Calibration:
        return Calibration(np.ones(len(self.offsets)), self.offsets)

    def evaluate(
        self, test: Dataset, scores: Array, target_scores: Array | None = None
    ) -> Evaluation:
        weights = test.with_class_ratios(self.class_ratios).weight
        slopes, offsets = calibrate(scores, test.y, weights, by_class=self.by_class)
        proba = special.softmax(slopes * scores + offsets, axis=1)
        misses = proba - np.eye(len(slopes))[test.y]
        error = float(np.average(np.sum(misses**2, axis=1), weights=weights))
        calibration = Calibration(slopes, offsets + self.offsets)
        if target_scores is None:
            return Evaluation(calibration, error)

        held, target = (np.exp(calibration.outputs(each)) for each in (scores, target_scores))
        usual = defaults.current.flat_variance * proba.var(axis=0).sum()
        found = target.var(axis=0).sum()
        flatness = float(1 - found / usual) if found < usual else 0.0
        confidence = np.average(np.sum(held**2, axis=1), weights=weights)
        lost = max(float(confidence - np.sum(target**2, axis=1).mean()), 0)
        return Evaluation(calibration, error, target, flatness, lost)

    def carried_over(self, calibration: Calibration) -> Calibration:
        slopes = np.full(len(self.offsets), calibration.slopes.mean())
        return Calibration(slopes, np.log(self.class_ratios) + self.offsets)

    def for_target(self, calibration: Calibration) -> Calibration:
        added = np.log(self.class_ratios) * self.by_class + self.offsets
        return replace(calibration, offsets=calibration.offsets + added)

    def excess(self, errors: Array) -> Array:
        return (errors - errors.min()) / np.sqrt(errors.min() + defaults.current.least_error)


@dataclass(frozen=True)
class SquaredLoss:
    variance: float  # of the quantity, against which an error is rounding
    target: None = None

    @property
    def uncalibrated(self) -> Calibration:
        return Calibration.identity(1)

    def evaluate(
        self, test: Dataset, scores: Array, target_scores: Array | None = None
    ) -> Evaluation:
        error = float(np.average((scores[:, 0] - test.y) ** 2, weights=test.weight))
        return Evaluation(self.uncalibrated, error)

    def carried_over(self, calibration: Calibration) -> Calibration:
        return calibration

    for_target = carried_over

    def excess(self, errors: Array) -> Array:
        logs = np.log(errors + 1e-12 * self.variance + 1e-300)
        return logs - logs.min()


@dataclass(frozen=True, kw_only=True)
class QuantileLoss(SquaredLoss):
    """The pinball loss, squared. Each member gets the offset that makes it this quantile.

    ``excess_mean`` is how far the quantile lies above the mean. Members leave it out, so that
    their outputs can still be held against labels, and the caller adds it last.
    """

    level: float
    excess_mean: float

    def evaluate(
        self, test: Dataset, scores: Array, target_scores: Array | None = None
    ) -> Evaluation:
        residuals = test.y - scores[:, 0]
        offset = np.quantile(residuals, self.level, weights=test.weight, method="inverted_cdf")
        losses = (residuals - offset) * (self.level - (residuals < offset))
        error = float(np.average(losses, weights=test.weight)) ** 2
        return Evaluation(Calibration(np.ones(1), np.array([offset - self.excess_mean])), error)
