"""A model that has learnt from all of its source is fitted again, with a part left out."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import has_fit_parameter

from shiftmatch.assessment.data import HeldOut, LabelledRows, TargetRows, sampled
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.given import is_table, take_given
from shiftmatch.base.splits import folds
from shiftmatch.base.types import Array, Given
from shiftmatch.base.warn import silenced
from shiftmatch.base.wrapped import PARTIAL_FIT_ERRORS, unfitted_copy
from shiftmatch.diagnostics.repeats import with_repeats_grouped
from shiftmatch.tables.encoder import TableEncoder

_FOLDS, _TARGET_ROWS = 3, 3000


def fit_holdout(
    model: ModelAdapter, source: LabelledRows, target: Given, learnt: LabelledRows | None
) -> HeldOut | None:
    """Return None if the rows are too few for the model's settings. No group is parted."""
    strata = np.zeros(len(source.y), int) if source.domains is None else source.domains
    if model.labels is not None:
        strata = np.unique(np.c_[strata, codes_of(source.y)], axis=0, return_inverse=True)[1]
    groups = np.arange(len(strata)) if source.groups is None else source.groups
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    is_held = (folds(codes_of(strata.ravel()[firsts]), _FOLDS) == 0)[places]
    held, rest = source.at(is_held), source.at(~is_held)
    if held is None or rest is None or (copy := fit_copy(model, rest, target, learnt)) is None:
        return None
    if held.domains is not None and np.ptp(held.domains):
        copy = copy.with_domains(model.rows(held.X, True), held.domains)
    return HeldOut(copy, held)


def fit_copy(
    model: ModelAdapter, source: LabelledRows, target: Given, learnt: LabelledRows | None = None
) -> ModelAdapter | None:
    """Give a copy all that it takes of these rows. Return None if it cannot learn from them."""
    given: dict[str, Any] = {"X_target": model.rows(sampled(target, 0, _TARGET_ROWS))}
    if learnt is not None:
        given |= {"X_target_labeled": model.rows(learnt.X), "y_target": as_learnt(model, learnt.y)}
    if source.domains is not None and np.ptp(source.domains):
        given["sample_domain"] = source.domains
    if source.groups is not None:
        given["groups"] = source.groups
    if not hasattr(model.estimator, "fit"):
        return None
    try:
        estimator = unfitted_copy(model.estimator)
        given = {name: rows for name, rows in given.items() if has_fit_parameter(estimator, name)}
        with silenced():
            estimator.fit(model.rows(source.X, True), as_learnt(model, source.y), **given)
    except PARTIAL_FIT_ERRORS:
        return None
    labels = model.labels
    if labels is not None:
        labels = labels[np.searchsorted(model.estimator.classes_, estimator.classes_)]
    return replace(model, estimator=estimator, labels=labels, domains=None)


def with_groups(rows: LabelledRows, has_classes: bool) -> LabelledRows:
    """Where nobody has named groups, find those of repeated and nearly repeated rows."""
    if rows.groups is not None or len(rows.y) < 2:
        return rows
    try:
        with silenced():
            X = TableEncoder().fit_transform(rows.X) if is_table(rows.X) else rows.X
    except ValueError:  # no column varies, or only the caller's model can read them
        return rows
    X = sparse.csr_matrix(X, dtype=float, copy=True) if sparse.issparse(X) else np.array(X, float)
    np.nan_to_num(X.data if sparse.issparse(X) else X, copy=False, posinf=0, neginf=0)
    y = codes_of(rows.y) if has_classes else rows.y
    return rows._replace(groups=with_repeats_grouped(Dataset.of(X, y)).group)


def with_label_groups(target: TargetRows, has_classes: bool) -> TargetRows:
    """`with_groups`, of the rows that are scored."""
    if not len(target.y):
        return target
    X = take_given(target.X, np.arange(target.n_free, target.X.shape[0]))
    groups = with_groups(LabelledRows(X, target.y, target.groups), has_classes).groups
    return target._replace(groups=groups)


def as_learnt(model: ModelAdapter, y: Array) -> Array:
    """Return the labels in the estimator's own terms."""
    if model.labels is None:
        return y
    order = np.argsort(model.labels)
    return model.estimator.classes_[order[np.searchsorted(model.labels, y, sorter=order)]]


def codes_of(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
