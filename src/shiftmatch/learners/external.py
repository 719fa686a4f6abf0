"""The caller's own estimator as a member. It reads the rows exactly as they were given."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.frozen import FrozenEstimator

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.nested import final_estimator, is_from, nested_estimators
from shiftmatch.base.outcomes import shown_classes
from shiftmatch.base.splits import Split
from shiftmatch.base.types import Array
from shiftmatch.base.wrapped import PARTIAL_FIT_ERRORS, ask, ask_scores, fit_clone

_CLEAR_RISE = 2  # standard errors


@dataclass(frozen=True, eq=False)
class ExternalEstimator:
    """``labels`` is what the estimator calls each class, or None for a quantity."""

    estimator: Annotated[Any, "model"]
    labels: Annotated[Array | None, "labels[o]?"]

    def scores(self, data: Dataset) -> Array:
        if self.labels is not None:
            return ask_scores(self.estimator, data.X_raw, self.labels)
        predicted = np.asarray(ask(self.estimator, "predict", data.X_raw), np.float64)
        if predicted.size != len(data) or not np.isfinite(predicted).all():
            raise ValueError("estimator must predict one finite number for each row.")
        return predicted.reshape(-1, 1)

    def decisions(self, data: Dataset) -> Array:
        """Return the place among ``labels`` of each row's class, by the estimator's own rule."""
        return np.argmax(ask(self.estimator, "predict", data.X_raw)[:, None] == self.labels, axis=1)

    def n_outputs(self, width: int) -> int:
        return 1 if self.labels is None else len(self.labels)


class ExternalLearner:
    """Fits the estimator on all rows at once, and falls back on that fit where a part fails."""

    def __init__(self, template: Any, labels: Array | None, data: Dataset) -> None:
        self._template, self._labels = template, labels
        self.is_frozen = isinstance(template, FrozenEstimator)
        self.on_all_rows = self._fit(data)

    def fit(self, data: Dataset) -> ExternalEstimator:
        if self.is_frozen:
            return self.on_all_rows
        try:
            fitted = self._fit(data.labelled)
            fitted.scores(data.take(np.r_[0, np.flatnonzero(data.weight == 0)]))
        except PARTIAL_FIT_ERRORS:
            return self.on_all_rows
        return fitted

    def _fit(self, data: Dataset) -> ExternalEstimator:
        template, labels = self._template, self._labels
        if self.is_frozen:
            if labels is not None and is_from(final_estimator(template), "xgboost"):
                labels = _numbers_of(template, data, labels)
            return ExternalEstimator(template, labels)
        if labels is not None and any(is_from(e, "xgboost") for e in nested_estimators(template)):
            labels = np.arange(len(labels))  # XGBoost knows its classes only so
        y = data.y if labels is None else labels[data.y]
        weights = None if (data.weight == 1).all() else data.weight
        return ExternalEstimator(fit_clone(template, data.X_raw, y, weights), labels)


class OwnFit(NamedTuple):
    """The caller's estimator, fitted on all rows, and without those that a split holds out."""

    learner: ExternalLearner
    split: Split
    held_out: ExternalEstimator
    scores: Array  # which that gives the held-out rows

    @classmethod
    def of(cls, template: Any, labels: Array | None, data: Dataset, split: Split) -> Self | None:
        if template is None:
            return None
        learner = ExternalLearner(template, labels, data)
        held_out = learner.fit(split.train)
        return cls(learner, split, held_out, held_out.scores(split.test))


def _numbers_of(fitted: Any, data: Dataset, labels: Any) -> Array:
    """Return the number that the caller gave each label, as the model's probabilities show it."""
    numbers = np.asarray(fitted.classes_)
    if len(numbers) != len(labels) or np.array_equal(numbers, labels):
        return labels
    data = data.subsample(defaults.current.sample_rows)
    proba = ask(fitted, "predict_proba", data.X_raw)
    # How far each number's probability rises in the rows of each class, in standard errors
    counts = np.bincount(data.y)[:, None]
    means = np.eye(len(labels))[data.y].T @ (proba - proba.mean(axis=0)) / counts
    rises = means * np.sqrt(counts / (1 - counts / len(data))) / (proba.std(axis=0) + 1e-12)
    places = linear_sum_assignment(rises, maximize=True)[1]
    if np.count_nonzero(rises[np.arange(len(labels)), places] < _CLEAR_RISE) > 1:
        raise ValueError(
            f"The frozen estimator knows its classes as {numbers[:10].tolist()}, and its "
            f"predictions do not show which of {shown_classes(labels)} each stands for. Give y in "
            "those numbers."
        )
    return numbers[places]
