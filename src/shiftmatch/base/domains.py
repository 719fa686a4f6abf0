"""Saying which rows are which: the conventions that every adapting estimator shares."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, _safe_indexing

from shiftmatch.base.rows import column_moments, spaced_rows, stack_rows, take_rows
from shiftmatch.base.types import Array, Rows, RowsLike
from shiftmatch.base.validation import (
    align_rows,
    check_count,
    check_fit_rows,
    check_labels,
    check_rows,
    check_same_columns,
    check_weights,
    computed,
)

_SUSPECT_SCALE_RATIO = 10.0
_SCALE_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Domains:
    """The checked arguments of ``fit``. All matrices have one precision and one format.

    The labelled rows are those of the caller's X in the caller's order, then ``X_target_labeled``.
    """

    X: Rows
    y: Array  # the caller's labels, not encoded
    sample_weight: Array
    domain: Array  # each labelled row's domain id
    in_target: Array  # whether each labelled row comes from the target domain
    X_unlabeled: Rows | None

    def target_rows(self) -> Rows | None:
        """All rows of the target domain, the unlabelled ones first, or None if there are none."""
        parts = [] if self.X_unlabeled is None else [self.X_unlabeled]
        if self.in_target.any():
            parts.append(take_rows(self.X, self.in_target))
        return stack_rows(*parts) if parts else None


def check_sample_domain(sample_domain: ArrayLike | None, n_rows: int) -> Array:
    """Return an integer id for each row: 0 and above are labelled, negative is unlabelled."""
    if sample_domain is None:
        return np.ones(n_rows, dtype=np.int64)
    ids = np.asarray(sample_domain)
    if ids.shape != (n_rows,):
        raise ValueError(f"sample_domain has shape {ids.shape}, but X has {n_rows} rows.")
    whole = ids.dtype.kind == "f" and np.isfinite(ids).all() and (ids == np.round(ids)).all()
    if ids.dtype.kind not in "iu" and not whole:
        raise ValueError("sample_domain must hold whole numbers: negative for target rows.")
    return ids.astype(np.int64)


def split_domains(
    estimator: Any,
    X: RowsLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None = None,
    *,
    sample_domain: ArrayLike | None = None,
    X_target: RowsLike | None = None,
    X_target_labeled: RowsLike | None = None,
    y_target: ArrayLike | None = None,
) -> Domains:
    """Check the arguments of ``fit`` and sort their rows into labelled and unlabelled ones.

    Records the columns on the estimator, and reads its ``labeled_target_domain`` if it has one.
    """
    rows = check_fit_rows(estimator, X)
    ids = check_sample_domain(sample_domain, rows.shape[0])
    labeled = ids >= 0
    if not labeled.any():
        raise ValueError("sample_domain is negative on every row, so there are no source rows.")
    labels = check_labels(y, len(ids))[labeled]
    weights = check_weights(sample_weight, len(ids))[labeled]
    if not weights.any():
        raise ValueError("sample_weight is zero on all labelled rows.")
    if (X_target_labeled is None) != (y_target is None):
        raise ValueError("X_target_labeled and y_target must be given together.")

    given = {"X_target": X_target, "X_target_labeled": X_target_labeled}
    extra = {name: _check_extra(X, rows, T, name) for name, T in given.items() if T is not None}
    rows, *aligned = align_rows(rows, *extra.values())
    extra = dict(zip(extra, aligned, strict=True))

    unlabeled = [] if labeled.all() else [take_rows(rows, ~labeled)]
    if X_target is not None:
        unlabeled.append(extra["X_target"])
    rows, ids = take_rows(rows, labeled), ids[labeled]

    target_id = getattr(estimator, "labeled_target_domain", None)
    if target_id is None:
        target_id = ids.max() + 1
    check_count(target_id, "labeled_target_domain", low=0)
    if X_target_labeled is not None:
        n_added = extra["X_target_labeled"].shape[0]
        rows = stack_rows(rows, extra["X_target_labeled"])
        labels = _join_labels(labels, check_labels(y_target, n_added, "y_target"))
        weights = np.concatenate([weights, np.ones(n_added)])
        ids = np.concatenate([ids, np.full(n_added, target_id)])
    X_unlabeled = stack_rows(*unlabeled) if unlabeled else None
    return Domains(rows, labels, weights, ids, ids == target_id, X_unlabeled)


def _check_extra(X: RowsLike, rows: Rows, extra: RowsLike, name: str) -> Rows:
    check_same_columns(X, extra, ("X", name))
    extra = check_rows(extra, name)
    check_same_columns(rows, extra, ("X", name))
    _warn_if_scaler_skipped(rows, extra, name)
    return extra


def _warn_if_scaler_skipped(X: Rows, extra: Rows, name: str) -> None:
    """Rows passed by keyword bypass a pipeline's earlier steps, which shows in their scale."""
    (mean, variance), (extra_mean, extra_variance) = (
        column_moments(spaced_rows(M, _SCALE_SAMPLE_ROWS)) for M in (X, extra)
    )
    spread, extra_spread = np.sqrt(variance.sum()), np.sqrt(extra_variance.sum())
    reach = np.hypot(extra_spread, np.linalg.norm(extra_mean - mean))
    too_narrow = extra.shape[0] >= 10 and 0 < _SUSPECT_SCALE_RATIO * extra_spread < spread
    if too_narrow or reach > _SUSPECT_SCALE_RATIO * spread > 0:
        warnings.warn(
            f"{name} is on a very different scale from X. Was a scaler applied to X alone? In a "
            f"Pipeline, pass all rows in X with sample_domain, or set transform_input=['{name}'].",
            UserWarning,
            stacklevel=2,
        )


def _join_labels(y: Array, y_target: Array) -> Array:
    """NumPy would silently turn numbers into text."""
    if len({isinstance(labels[0], str) for labels in (y, y_target)}) > 1:
        raise ValueError("y and y_target must hold the same kind of label, but only one is text.")
    return np.concatenate([y, y_target])


def scored_rows(
    X: RowsLike, y: ArrayLike, sample_weight: ArrayLike | None, sample_domain: ArrayLike | None
) -> tuple[RowsLike, Any, Any]:
    """Keep the source rows of a mixed batch, whose target labels are only placeholders."""
    if sample_domain is None:
        return X, y, sample_weight
    X = computed(X)
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    source = np.flatnonzero(check_sample_domain(sample_domain, n_rows) >= 0)
    if len(source) in (0, n_rows):
        return X, y, sample_weight
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)[source]
    return _safe_indexing(X, source), np.array(check_labels(y, n_rows)[source].tolist()), weights


class DomainEstimator(BaseEstimator):
    """Asks scikit-learn's metadata routing for the domain arguments, and accepts sparse rows."""

    __metadata_request__fit: ClassVar = {"sample_domain": True, "X_target": True}
    __metadata_request__predict: ClassVar = {"sample_domain": True, "allow_source": True}
    __metadata_request__predict_proba: ClassVar = __metadata_request__predict
    __metadata_request__decision_function: ClassVar = __metadata_request__predict
    __metadata_request__transform: ClassVar = __metadata_request__predict
    __metadata_request__score: ClassVar = __metadata_request__predict

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class DomainClassifier(ClassifierMixin, DomainEstimator):
    """A classifier whose ``score`` knows about ``sample_domain``."""

    def score(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        allow_source: bool = True,
    ) -> float:
        """Return the accuracy on the source rows of a mixed batch, or on all rows of any other."""
        X, y, sample_weight = scored_rows(X, y, sample_weight, sample_domain)
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))
