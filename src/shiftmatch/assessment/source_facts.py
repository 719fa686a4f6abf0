"""All that an assessment needs to know of the source, other than a judge. It holds no row."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
from scipy import special

from shiftmatch.assessment.intervals import skewness
from shiftmatch.assessment.metrics import OF_ONE_CLASS, metrics_for
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.calibration import Calibration, calibrate
from shiftmatch.base.grouping import FEWEST_ROWS, group_means
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Given

POWERS = {"rmse": 2, "mae": 1}


@dataclass(frozen=True, eq=False)
class SourceFacts:
    """All but the first two are of held-out rows, and are empty without any."""

    labels: Annotated[Array, "labels[k]"]  # or for a quantity, only its mean
    counts: Annotated[Array, "ints[k]"]
    scores: Annotated[dict[str, float], "data"] = field(default_factory=dict)  # by metric
    by_class: Annotated[Array | None, "floats[k,c]?"] = None  # `OF_ONE_CLASS`, with −1 for unknown
    calibration: Annotated[Calibration | None, "Calibration?"] = None  # of the model's classes
    levels: Annotated[Array | None, "floats[q]?"] = None  # sorted log-confidences, or residuals
    skews: Annotated[Array | None, "floats[e]?"] = None  # of the errors, to each of `POWERS`

    @classmethod
    def of(cls, y: Array, has_classes: bool) -> Self:
        if has_classes:
            return cls(*np.unique(y, return_counts=True))
        return cls(np.array([y.mean()]), np.array([len(y)]))

    def with_held_out(self, model: ModelAdapter, X: Given, y: Array) -> Self:
        """The model has not learnt from these rows."""
        if model.labels is None:
            misses = model.quantities(X, in_source=True) - y
            scores = {name: mean_error(misses, power) for name, power in POWERS.items()}
            sizes = np.abs(misses) / (np.abs(misses).max() or 1)
            skews = np.array([skewness(sizes**power) for power in POWERS.values()])
            return replace(self, scores=scores, levels=np.sort(misses), skews=skews)
        classes = np.unique(np.concatenate([model.labels, self.labels]))
        answers, codes = model.answers(X, classes, in_source=True), np.searchsorted(classes, y)
        truth = np.eye(len(classes))[codes] / len(y)

        def scores_of(positive: int | None, names: Any) -> dict[str, float]:
            found = metrics_for(answers, positive)
            return {name: float(found[name](answers, truth)[0]) for name in names if name in found}

        each = (scores_of(place, OF_ONE_CLASS) for place in np.searchsorted(classes, self.labels))
        by_class = [[found.get(name, np.nan) for name in OF_ONE_CLASS] for found in each]
        calibration = _calibration(answers.log_proba(), codes, classes, model.labels)
        logs = calibrated(calibration, answers.log_proba(), np.isin(classes, model.labels))
        return replace(
            self,
            scores=scores_of(None, metrics_for(answers, None)),
            by_class=np.nan_to_num(by_class, nan=-1),
            calibration=calibration,
            levels=np.sort(np.sum(logs * answers.chosen, axis=1)),
        )

    def in_groups(self) -> Self:
        """Return the facts for a model file, where each level is the mean of several rows'."""
        if self.levels is None or not (count := len(self.levels) // FEWEST_ROWS):
            return replace(self, levels=None)
        groups = np.arange(len(self.levels)) * count // len(self.levels)
        return replace(self, levels=group_means(self.levels, groups))

    def shares(self, classes: Array) -> Array:
        return self.counts @ (self.labels[:, None] == classes) / self.counts.sum()

    def score(self, metric: str, positive: Any = None) -> float:
        if metric not in OF_ONE_CLASS or positive is None or self.by_class is None:
            return self.scores.get(metric, np.nan)
        found = self.by_class[self.labels == positive, OF_ONE_CLASS.index(metric)]
        return float(found[0]) if len(found) and found[0] >= 0 else np.nan

    def __check_stored__(self) -> None:
        are_numbers = type(self.scores) is dict and all(
            type(score) is float for score in self.scores.values()
        )
        is_filled = (
            len(self.counts)
            and self.counts.min() > 0
            and (self.levels is None or len(self.levels))
            and (self.by_class is None or self.by_class.shape[1] == len(OF_ONE_CLASS))
            and (self.skews is None or len(self.skews) == len(POWERS))
        )
        require(are_numbers and is_filled, "The facts of a source must be counts and scores.")


def _calibration(logs: Array, codes: Array, classes: Array, labels: Array) -> Calibration:
    """The offsets undo class weights and resampling. They need rows of every class."""
    is_own = np.isin(classes, labels)
    kept, places = is_own[codes], np.cumsum(is_own) - 1
    if not kept.any() or len(labels) < 2:
        return Calibration.identity(len(labels))
    rows = logs[kept][:, is_own], places[codes[kept]], np.ones(kept.sum())
    return Calibration(*calibrate(*rows, by_class=len(np.unique(codes[kept])) == len(labels)))


def calibrated(calibration: Calibration | None, logs: Array, is_own: Array) -> Array:
    """Return calibrated log-probabilities. ``is_own`` marks the model's classes among all."""
    if calibration is None or len(calibration.slopes) != is_own.sum():
        return logs
    found = np.full(logs.shape, -50.0)
    found[:, is_own] = special.log_softmax(calibration.logits(logs[:, is_own]), axis=1)
    return found


def mean_error(misses: Array, power: int) -> float:
    return float(np.mean(np.abs(misses) ** power) ** (1 / power))
