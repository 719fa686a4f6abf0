"""All that an assessment needs to know of the source, other than a judge. It holds no row."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
from scipy import special

from shiftmatch.assessment import metrics
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.calibration import calibrate
from shiftmatch.base.grouping import FEWEST_ROWS, group_means
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Given

POWERS = {"rmse": 2, "mae": 1}


@dataclass(frozen=True, eq=False)
class SourceFacts:
    """The last four are of held-out rows, and are empty without any."""

    labels: Annotated[Array, "labels[k]"]  # or for a quantity, only its mean
    counts: Annotated[Array, "ints[k]"]
    scores: Annotated[dict[str, float], "data"] = field(default_factory=dict)  # by metric
    f1: Annotated[Array | None, "floats[k]?"] = None  # of each class
    slope: Annotated[float, "positive"] = 1.0  # which calibrates the model's logits
    levels: Annotated[Array | None, "floats[q]?"] = None  # sorted log-confidences, or residuals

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
            return replace(self, scores=scores, levels=np.sort(misses))
        classes = np.unique(np.concatenate([model.labels, self.labels]))
        answers, codes = model.answers(X, classes, in_source=True), np.searchsorted(classes, y)
        truth = np.eye(len(classes))[codes] / len(y)
        named = {name: metric for name, metric in metrics.METRICS.items() if answers.allow(name)}
        slopes, _ = calibrate(answers.logits(), codes, np.ones(len(y)), by_class=False)
        places = np.searchsorted(classes, self.labels).tolist()
        return replace(
            self,
            scores={name: float(metric(answers, truth)[0]) for name, metric in named.items()},
            f1=np.array([metrics.f1(answers, truth, place)[0] for place in places]),
            slope=float(slopes[0]),
            levels=np.sort(special.log_softmax(slopes * answers.logits(), axis=1).max(axis=1)),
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
        if metric == "f1" and positive is not None and self.f1 is not None:
            return float(self.f1 @ (self.labels == positive))
        return self.scores.get(metric, np.nan)

    def __check_stored__(self) -> None:
        are_numbers = type(self.scores) is dict and all(
            type(score) is float for score in self.scores.values()
        )
        is_filled = (
            len(self.counts) and self.counts.min() > 0 and (self.levels is None or len(self.levels))
        )
        require(are_numbers and is_filled, "The facts of a source must be counts and scores.")


def mean_error(misses: Array, power: int) -> float:
    return float(np.mean(np.abs(misses) ** power) ** (1 / power))
