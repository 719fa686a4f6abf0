"""Saying which rows are which: the conventions that every adapting estimator shares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from pandas import factorize
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, _safe_indexing

from shiftmatch.base.dataset import TARGET_ID, Dataset, with_lone_rows
from shiftmatch.base.fingerprints import fingerprints, shortened
from shiftmatch.base.frames import computed, is_lazy
from shiftmatch.base.given import as_readable_by, check_given, stack_given, take_given
from shiftmatch.base.rows import column_moments, stack_rows
from shiftmatch.base.types import Array, Given, Rows, RowsLike
from shiftmatch.base.validation import (
    align_rows,
    check_count,
    check_labels,
    check_rows,
    check_same_columns,
    check_weights,
    record_columns,
)
from shiftmatch.base.warn import warn

_SUSPECT_SCALE_RATIO = 10.0
_SCALE_SAMPLE_ROWS = 200
_LEAST_MEAN_WEIGHT = 0.1
# The y and the sample_domain of each estimator's last fit. They are no part of its state.
_LAST_FIT: WeakKeyDictionary[Any, tuple[Any, Array]] = WeakKeyDictionary()


class _Rows:
    """The rows of ``fit``, each way as a pair: the labelled ones, and the unlabelled or None."""

    def __init__(self, parts: dict[str, Given], labeled: Array) -> None:
        self._parts, self._labeled = parts, labeled
        n_by_keyword = parts["X_target"].shape[0] if "X_target" in parts else 0
        self.n_unlabeled = int(np.count_nonzero(~labeled)) + n_by_keyword

    @cached_property
    def given(self) -> tuple[Given, Given | None]:
        return self._sort(self._parts, stack_given)

    @cached_property
    def numbers(self) -> tuple[Rows, Rows | None]:
        checked = align_rows(*(check_rows(part, name) for name, part in self._parts.items()))
        parts = dict(zip(self._parts, checked, strict=True))
        sorted_rows = self._sort(parts, stack_rows)
        if all(parts[name] is part for name, part in self._parts.items()):
            self.given = sorted_rows  # they were numbers all along, so one copy serves both
        return sorted_rows

    def _sort(self, parts: dict[str, Given], stack: Callable[..., Given]) -> tuple[Any, Any]:
        labeled = [take_given(parts["X"], self._labeled)]
        unlabeled = [] if self._labeled.all() else [take_given(parts["X"], ~self._labeled)]
        for name, side in (("X_target_labeled", labeled), ("X_target", unlabeled)):
            if name in parts:
                side.append(parts[name])
        return stack(*labeled), stack(*unlabeled) if unlabeled else None


@dataclass(frozen=True)
class Domains:
    """The arguments of ``fit``, with the rows both as given and as numbers.

    The labelled rows are those of the caller's X in the caller's order, then ``X_target_labeled``.
    The numbers are made on first use, which raises if a value is not a finite number. They have
    one precision and one format, and copies made by ``dataclasses.replace`` share them.
    """

    _rows: _Rows
    y: Array  # the caller's labels, not encoded
    sample_weight: Array
    domain: Array  # each labelled row's domain id
    in_target: Array  # whether each labelled row comes from the target domain
    group: Array | None = None  # of each labelled row, from 0 up
    unlabeled_domain: Array | None = None  # each unlabelled row's negative id

    @classmethod
    def of_rows(cls, X: Rows, X_unlabeled: Rows | None, *about_labelled: Array) -> Self:
        """Return domains from rows that are already sorted, and the other fields in order."""
        parts = {"X": X} if X_unlabeled is None else {"X": X, "X_target": X_unlabeled}
        return cls(_Rows(parts, np.ones(X.shape[0], bool)), *about_labelled)

    @property
    def X(self) -> Rows:
        return self._rows.numbers[0]

    @property
    def X_unlabeled(self) -> Rows | None:
        return self._rows.numbers[1]

    @property
    def X_given(self) -> Given:
        return self._rows.given[0]

    @property
    def X_unlabeled_given(self) -> Given | None:
        return self._rows.given[1]

    @property
    def n_unlabeled(self) -> int:
        return self._rows.n_unlabeled

    def datasets(self, y: Array) -> tuple[Dataset, Dataset]:
        """Return the labelled rows with this y, and the unlabelled ones, which may be none."""
        ids = np.where(self.in_target, TARGET_ID, self.domain)
        unlabelled = self.X[:0] if self.X_unlabeled is None else self.X_unlabeled
        labelled = Dataset.of(self.X, y, self.sample_weight, ids, self.group)
        return labelled, Dataset.of(unlabelled, domain=self.unlabeled_domain)

    def target_rows(self) -> Rows | None:
        """All rows of the target domain, the unlabelled ones first, or None if there are none."""
        parts = self._target_parts(*self._rows.numbers)
        return stack_rows(*parts) if parts else None

    def target_rows_given(self) -> Given | None:
        """`target_rows`, as the caller gave them."""
        parts = self._target_parts(*self._rows.given)
        return stack_given(*parts) if parts else None

    def _target_parts(self, labeled: Given, unlabeled: Given | None) -> list[Given]:
        parts = [] if unlabeled is None else [unlabeled]
        if self.in_target.any():
            parts.append(take_given(labeled, self.in_target))
        return parts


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


def check_groups(groups: ArrayLike | None, labeled: Array) -> Array | None:
    """Return a number for each labelled row's group. A row without one is a group by itself."""
    if groups is None:
        return None
    names = np.asarray(computed(groups))
    if names.shape != labeled.shape:
        raise ValueError(f"groups has shape {names.shape}, but X has {len(labeled)} rows.")
    return numbered_groups(names[labeled])


def numbered_groups(names: Array) -> Array:
    codes = factorize(names)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def ids_of_new_rows(
    sample_domain: ArrayLike | None, n_rows: int, target_id: int | None = None
) -> Array:
    """Return the ids as a `Dataset` has them. Without ``sample_domain``, all are target rows."""
    if sample_domain is None:
        return np.full(n_rows, TARGET_ID)
    ids = check_sample_domain(sample_domain, n_rows)
    return np.where(ids == target_id, TARGET_ID, ids)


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
    groups: ArrayLike | None = None,
    check_values: bool = True,
) -> Domains:
    """Check the arguments of ``fit`` and sort their rows into labelled and unlabelled ones.

    Records the columns on the estimator, and reads its ``labeled_target_domain`` if it has one.
    Without ``check_values`` the rows may hold anything, until they are asked for as numbers.
    """
    X = as_readable_by(getattr(estimator, "estimator", None), check_given(X, "X"))
    record_columns(estimator, X)
    ids = check_sample_domain(sample_domain, X.shape[0])
    labeled = ids >= 0
    if not labeled.any():
        raise ValueError("sample_domain is negative on every row, so there are no source rows.")
    labels = check_labels(y, len(ids))[labeled]
    weights = check_weights(sample_weight, len(ids))[labeled]
    if not weights.any():
        raise ValueError("sample_weight is zero on all labelled rows.")
    _warn_if_light(weights[weights > 0])
    _LAST_FIT[estimator] = y, ids
    if (X_target_labeled is None) != (y_target is None):
        raise ValueError("X_target_labeled and y_target must be given together.")

    given = {"X_target": X_target, "X_target_labeled": X_target_labeled}
    extra = {name: _check_extra(X, T, name) for name, T in given.items() if T is not None}
    rows, group = _Rows({"X": X, **extra}, labeled), check_groups(groups, labeled)
    unlabeled_ids = np.r_[ids[~labeled], np.full(rows.n_unlabeled - np.sum(~labeled), TARGET_ID)]
    ids = ids[labeled]
    if check_values:
        _ = rows.numbers

    target_id = getattr(estimator, "labeled_target_domain", None)
    if target_id is None:
        target_id = ids.max() + 1
    check_count(target_id, "labeled_target_domain", low=0)
    if X_target_labeled is not None:
        n_added = extra["X_target_labeled"].shape[0]
        labels = _join_labels(labels, check_labels(y_target, n_added, "y_target"))
        weights = np.concatenate([weights, np.ones(n_added)])
        ids = np.concatenate([ids, np.full(n_added, target_id)])
        group = with_lone_rows(group, n_added)
    if sample_domain is not None:
        check_target_id(getattr(estimator, "labeled_target_domain", None), ids)
    domains = Domains(rows, labels, weights, ids, ids == target_id, group, unlabeled_ids)
    _remember_target_labels(estimator, domains)
    return domains


def _remember_target_labels(estimator: Any, domains: Domains) -> None:
    """So that `assess` never scores them."""
    vars(estimator).pop("_learnt_target", None)
    if domains.in_target.any():
        rows = take_given(domains.X_given, domains.in_target)
        estimator._learnt_target = shortened(fingerprints(rows))


def learnt_target_rows(estimator: Any) -> Array | None:
    """Return the fingerprints of the labelled target rows of a fit, if it had any."""
    return getattr(estimator, "_learnt_target", None)


def ids_if_fitted_on(estimator: Any, y: Any) -> Array | None:
    """Return the ``sample_domain`` of the estimator's fit, if this very y was its labels.

    A search asks for a training score with the y of the fit, but does not say which rows are which.
    """
    if not isinstance(estimator, DomainEstimator):
        return None
    labels, ids = _LAST_FIT.get(estimator, (None, None))
    return ids if labels is y else None


def check_target_id(target_id: int | None, ids: Array) -> None:
    """Refuse a ``labeled_target_domain`` that leaves the labelled target among the sources."""
    labelled = np.unique(ids[ids >= 0]).tolist()
    if target_id is not None and target_id not in labelled and len(labelled) > 1:
        raise absent_target(target_id, labelled)


def absent_target(target_id: int, labelled: list[int]) -> ValueError:
    return ValueError(
        f"labeled_target_domain is {target_id}, but that domain has no rows: the labelled rows "
        f"have the ids {labelled}."
    )


def _warn_if_light(weights: Array) -> None:
    if weights.max() < 1 and weights.mean() < _LEAST_MEAN_WEIGHT:
        warn(
            f"sample_weight has a mean of {weights.mean():.2g}. A weight counts as so many copies "
            f"of its row, so the model learns as little as from {weights.sum():.3g} rows. Divide "
            "the weights by their mean."
        )


def _check_extra(X: Given, extra: RowsLike, name: str) -> Given:
    check_same_columns(X, extra, ("X", name))
    extra = check_given(extra, name)
    check_same_columns(X, extra, ("X", name))
    if len(X.shape) != len(extra.shape):
        flat, other = ("X", name) if len(X.shape) == 1 else (name, "X")
        raise ValueError(f"{flat} is not usable: it has one dimension, but {other} has two.")
    _warn_if_scaler_skipped(X, extra, name)
    return extra


def _sample_moments(X: Given) -> tuple[Array, Array]:
    rows = np.linspace(0, X.shape[0] - 1, min(X.shape[0], _SCALE_SAMPLE_ROWS)).astype(np.intp)
    return column_moments(check_rows(take_given(X, rows), "X"))


def _warn_if_scaler_skipped(X: Given, extra: Given, name: str) -> None:
    """Rows passed by keyword bypass a pipeline's earlier steps, which shows in their scale."""
    try:
        (mean, variance), (extra_mean, extra_variance) = map(_sample_moments, (X, extra))
    except (TypeError, ValueError):
        return  # rows with text or gaps have no scale to compare
    spread, extra_spread = np.sqrt(variance.sum()), np.sqrt(extra_variance.sum())
    reach = np.hypot(extra_spread, np.linalg.norm(extra_mean - mean))
    too_narrow = extra.shape[0] >= 10 and 0 < _SUSPECT_SCALE_RATIO * extra_spread < spread
    if too_narrow or reach > _SUSPECT_SCALE_RATIO * spread > 0:
        warn(
            f"{name} is on a very different scale from X. Was a scaler applied to X alone? In a "
            f"Pipeline, pass all rows in X with sample_domain, or set transform_input=['{name}']."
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


def score_batch(
    estimator: Any, metric: Any, X: RowsLike, y: ArrayLike, weights: Any, sample_domain: Any
) -> float:
    """Score the source rows of a mixed batch, or all rows of any other."""
    if is_lazy(X):  # only its predictions are gathered
        predicted = estimator.predict(X, sample_domain=sample_domain).compute()
        given = map(computed, (y, weights, sample_domain))
        predicted, y, weights = scored_rows(predicted, *given)
        return float(metric(y, predicted, sample_weight=weights))
    X, y, weights = scored_rows(X, y, weights, sample_domain)
    ids = None if sample_domain is None else np.asarray(sample_domain)
    if ids is not None and (ids >= 0).any():
        ids = ids[ids >= 0]
    return float(metric(y, estimator.predict(X, sample_domain=ids), sample_weight=weights))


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
        return score_batch(self, accuracy_score, X, y, sample_weight, sample_domain)


class DomainRegressor(RegressorMixin, DomainEstimator):
    """A regressor whose ``score`` knows about ``sample_domain``."""

    def score(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        allow_source: bool = True,
    ) -> float:
        """Return R² on the source rows of a mixed batch, or on all rows of any other."""
        return score_batch(self, r2_score, X, y, sample_weight, sample_domain)
