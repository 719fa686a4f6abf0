"""The caller's own estimator as a member. It reads the rows exactly as they were given."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.frozen import FrozenEstimator

from shiftmatch.adapted.lesson import Batch, Lesson
from shiftmatch.base.nested import final_estimator, is_from, nested_estimators
from shiftmatch.base.outcomes import shown_classes
from shiftmatch.base.types import Array
from shiftmatch.base.wrapped import ask, ask_scores, fit_clone

_CLEAR_RISE = 2  # standard errors


@dataclass(frozen=True, eq=False)
class Guest:
    """``labels`` is what the estimator calls each class; None for a quantity."""

    estimator: Any
    labels: Array | None

    @classmethod
    def of(cls, lesson: Lesson, template: Any, labels: Array | None) -> Self:
        if isinstance(template, FrozenEstimator):
            is_numbered = labels is not None and is_from(final_estimator(template), "xgboost")
            return cls(template, _numbers_of(template, lesson, labels) if is_numbered else labels)
        if labels is not None and any(is_from(e, "xgboost") for e in nested_estimators(template)):
            labels = np.arange(len(labels))  # it knows its classes only so
        y = lesson.y if labels is None else labels[lesson.y]
        weights = None if (lesson.weights == 1).all() else lesson.weights
        return cls(fit_clone(template, lesson.rows.given, y, weights), labels)

    def scores(self, rows: Batch) -> Array:
        if self.labels is not None:
            return ask_scores(self.estimator, rows.given, self.labels)
        predicted = np.asarray(ask(self.estimator, "predict", rows.given), np.float64)
        if predicted.size != len(rows) or not np.isfinite(predicted).all():
            raise ValueError("estimator must predict one finite number for each row.")
        return predicted.reshape(-1, 1)


class GuestFitter:
    """Fits the estimator on all rows, and then on the parts of them that judging it takes."""

    def __init__(self, lesson: Lesson, template: Any, labels: Array | None) -> None:
        self._lesson, self._template, self._labels = lesson, template, labels
        self._whole = Guest.of(lesson, template, labels)
        self.is_frozen = isinstance(template, FrozenEstimator)
        self.saw_held_out = self.is_frozen  # then those rows can count against it, but not for it

    def __call__(self, part: Lesson) -> Guest:
        if part is self._lesson or self.is_frozen:
            return self._whole
        try:
            guest = Guest.of(part, self._template, self._labels)
            guest.scores(part.rows.at(np.arange(1)))
        except (ValueError, IndexError):  # a search, or SMOTE, may need more rows than are left
            self.saw_held_out = True
            return self._whole
        return guest


def _numbers_of(fitted: Any, lesson: Lesson, labels: Any) -> Array:
    """Return the number that the caller gave each label, as the model's probabilities show it."""
    numbers = np.asarray(fitted.classes_)
    if len(numbers) != len(labels) or np.array_equal(numbers, labels):
        return labels
    lesson = lesson.sample()
    proba = ask(fitted, "predict_proba", lesson.rows.given)
    # How far each number's probability rises in the rows of each class, in standard errors
    counts = np.bincount(lesson.y)[:, None]
    means = np.eye(len(labels))[lesson.y].T @ (proba - proba.mean(axis=0)) / counts
    rises = means * np.sqrt(counts / (1 - counts / len(lesson))) / (proba.std(axis=0) + 1e-12)
    places = linear_sum_assignment(rises, maximize=True)[1]
    if np.count_nonzero(rises[np.arange(len(labels)), places] < _CLEAR_RISE) > 1:
        raise ValueError(
            f"The frozen estimator knows its classes as {numbers[:10].tolist()}, and its "
            f"predictions do not show which of {shown_classes(labels)} each stands for. Give y in "
            "those numbers."
        )
    return numbers[places]
