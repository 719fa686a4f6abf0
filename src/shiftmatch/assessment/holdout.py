"""A model that has learnt from all of its source is fitted once more, with a part left out."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from shiftmatch.assessment.data import HeldOut, LabelledRows
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.splits import folds
from shiftmatch.base.types import Array, Given
from shiftmatch.base.warn import silenced
from shiftmatch.base.wrapped import unfitted_copy

_FOLDS = 3


def fit_holdout(
    model: ModelAdapter,
    source: LabelledRows,
    domains: Array,
    target: Given,
    learnt: LabelledRows | None,
) -> HeldOut | None:
    """Return None if the rows are too few for the model's settings. They are already encoded."""
    y = as_learnt(model, source.y)
    groups = domains if model.labels is None else domains * (y.max() + 1) + y
    is_held = folds(np.unique(groups, return_inverse=True)[1], _FOLDS) == 0
    held, rest = source.at(is_held), source.at(~is_held)
    if held is None or rest is None:
        return None
    estimator = unfitted_copy(model.estimator)
    given: dict[str, Any] = {"X_target": target}
    if learnt is not None:
        given |= {"X_target_labeled": learnt.X, "y_target": as_learnt(model, learnt.y)}
    if np.ptp(domains):
        given["sample_domain"] = domains[~is_held]
    given = {name: value for name, value in given.items() if has_fit_parameter(estimator, name)}
    try:
        with silenced():
            estimator.fit(rest.X, y[~is_held], **given)
    except ValueError:
        return None
    if model.labels is None:
        return HeldOut(replace(model, estimator=estimator), held)
    labels = model.labels[np.searchsorted(model.estimator.classes_, estimator.classes_)]
    return HeldOut(replace(model, estimator=estimator, labels=labels), held)


def as_learnt(model: ModelAdapter, y: Array) -> Array:
    """Return the labels in the estimator's own terms."""
    if model.labels is None:
        return y
    order = np.argsort(model.labels)
    return model.estimator.classes_[order[np.searchsorted(model.labels, y, sorter=order)]]
