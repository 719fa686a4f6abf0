"""The one wrapper, which puts any estimator behind an adapter.

An adapter is a subclass that defines ``fit_adapter``, and ``map_rows`` if it also transforms.
Without a transform, the estimator gets the caller's own rows in ``fit`` and in every prediction.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.base.domains import (
    DomainClassifier,
    DomainEstimator,
    DomainRegressor,
    Domains,
    ids_of_new_rows,
    score_batch,
    split_domains,
)
from shiftmatch.base.given import check_new_given, take_given
from shiftmatch.base.outcomes import NEVER, shown_classes, with_checked_labels
from shiftmatch.base.rows import take_rows
from shiftmatch.base.strays import find_strays
from shiftmatch.base.types import Array, Given, RowsLike
from shiftmatch.base.validation import check_new_rows
from shiftmatch.base.warn import warn
from shiftmatch.base.wrapped import (
    Weighting,
    ask,
    check_estimator_kind,
    fit_clone,
    refuse_frozen,
    scores_by_class,
)
from shiftmatch.partitions.outputs import by_partition


class Wrapper(DomainEstimator):
    """Fits an adapter, and then a clone of ``estimator`` with its weights and features."""

    estimator: Any
    estimator_: Any

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Fit the adapter alone, and return which labelled rows to learn from and how much."""
        raise NotImplementedError

    def _default_estimator(self) -> Any:
        raise NotImplementedError

    def fit(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        X_target: RowsLike | None = None,
    ) -> Self:
        """Fit on source rows, and target rows given by ``X_target`` or ``sample_domain``."""
        return self._fit(X, y, sample_weight, sample_domain=sample_domain, X_target=X_target)

    @by_partition
    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's prediction. Without ``sample_domain``, the rows are target rows."""
        features = self._new_features(X, sample_domain)
        return ask(self.estimator_, "predict", features)

    def _template(self) -> Any:
        return self._default_estimator() if self.estimator is None else self.estimator

    @atomic_fit
    def _fit(self, X: RowsLike, y: ArrayLike, sample_weight: Any, **target: Any) -> Self:
        domains = wrapper_domains(self, X, y, sample_weight, **target)
        self._fit_estimator(domains, self.fit_adapter(domains))
        return self

    def _fit_estimator(self, domains: Domains, weighting: Weighting) -> None:
        used = weighting.used
        if hasattr(self, "map_rows"):
            features = self.map_rows(take_rows(domains.X, used), ~domains.in_target[used])
        else:
            features = take_given(domains.X_given, used)
            self.column_types_ = None if self.estimator is None else ColumnTypes.of(features)
        if weighting.weights is not None:
            refuse_frozen(self, self.estimator, "to weighted rows")
        self.estimator_ = fit_clone(self._template(), features, domains.y[used], weighting.weights)

    def _new_features(self, X: RowsLike, sample_domain: ArrayLike | None) -> Given:
        check_is_fitted(self)
        if not hasattr(self, "map_rows"):
            return check_new_given(self, X)
        rows = check_new_rows(self, X)
        return self.map_rows(rows, ids_of_new_rows(sample_domain, rows.shape[0]) >= 0)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if not hasattr(self, "map_rows") and hasattr(self._template(), "__sklearn_tags__"):
            tags.input_tags.sparse = get_tags(self._template()).input_tags.sparse
        return tags


def wrapper_domains(
    wrapper: Wrapper, X: RowsLike, y: ArrayLike, sample_weight: Any, **target: Any
) -> Domains:
    """Check the arguments of a wrapper's ``fit``. A caller's estimator may take text or gaps."""
    check_estimator_kind(wrapper, wrapper._template())
    needs_numbers = wrapper.estimator is None
    domains = split_domains(wrapper, X, y, sample_weight, check_values=needs_numbers, **target)
    domains = with_checked_labels(wrapper, domains)
    if needs_numbers or hasattr(wrapper, "map_rows"):
        _warn_of_strays(domains, by_class=is_classifier(wrapper))
    return domains


def _warn_of_strays(domains: Domains, by_class: bool) -> None:
    """The single methods are as published, so they keep every row."""
    effect, groups = "may spoil the fit", [domains.domain] + [domains.y] * by_class
    find_strays(domains.X, domains.sample_weight > 0, groups, "labelled", effect)
    if domains.X_unlabeled is not None:
        find_strays(domains.X_unlabeled, np.ones(domains.n_unlabeled, bool), [], "target", effect)


def _offers(method: str) -> Callable[[Wrapper], bool]:
    def check(wrapper: Wrapper) -> bool:
        fitted = getattr(wrapper, "estimator_", None)
        return hasattr(wrapper._template() if fitted is None else fitted, method)

    return check


class WrapperClassifier(DomainClassifier, Wrapper):
    """The wrapper of a classifier."""

    # If set, ``classes_`` also has the classes that ``estimator_`` never saw, and
    # ``weighted_classes_`` has those that it did. With only one of these, ``estimator_`` is None.
    _keeps_unweighted_classes: ClassVar[bool] = False

    @by_partition
    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's class. Without ``sample_domain``, the rows are target rows."""
        features = self._new_features(X, sample_domain)
        if self.estimator_ is None:
            return np.repeat(self.weighted_classes_, features.shape[0])
        return ask(self.estimator_, "predict", features)

    @available_if(_offers("decision_function"))
    @by_partition
    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the estimator's scores. A class that had no weight scores hugely negative."""
        scores = self._columns("decision_function", X, sample_domain)
        if not self._lacks_classes():
            return scores
        if len(self.classes_) == 2:
            return scores[:, 0] * (1 if self.weighted_classes_[0] == self.classes_[1] else -1)
        is_fitted = self.estimator_ is not None
        return self._widen(scores_by_class(self.estimator_, scores) if is_fitted else scores, NEVER)

    @available_if(_offers("predict_proba"))
    @by_partition
    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the estimator's probabilities. A class that had no weight gets 0."""
        columns = self._columns("predict_proba", X, sample_domain)
        return self._widen(columns, 0.0) if self._keeps_unweighted_classes else columns

    def _fit_estimator(self, domains: Domains, weighting: Weighting) -> None:
        if not self._keeps_unweighted_classes:
            super()._fit_estimator(domains, weighting)
            self.classes_ = np.asarray(self.estimator_.classes_)
            return
        self.classes_ = np.unique(domains.y)
        self.weighted_classes_ = np.unique(domains.y[weighting.used])
        if len(self.weighted_classes_) > 1:
            super()._fit_estimator(domains, weighting)
            return
        self.estimator_ = None
        warn(
            f"All the weight is on rows of class {shown_classes(self.weighted_classes_)}, so only "
            "that class will be predicted. Give the other domains some weight."
        )

    def _lacks_classes(self) -> bool:
        return self._keeps_unweighted_classes and len(self.weighted_classes_) < len(self.classes_)

    def _columns(self, method: str, X: RowsLike, sample_domain: ArrayLike | None) -> Array:
        features = self._new_features(X, sample_domain)
        if self.estimator_ is None:
            return np.ones((features.shape[0], 1))
        return ask(self.estimator_, method, features)

    def _widen(self, columns: Array, missing: float) -> Array:
        full = np.full((len(columns), len(self.classes_)), missing)
        known = self.weighted_classes_ if self.estimator_ is None else self.estimator_.classes_
        full[:, np.searchsorted(self.classes_, known)] = columns
        return full


class WrapperRegressor(DomainRegressor, Wrapper):
    """The wrapper of a regressor."""


class WrapperOfEither(Wrapper):
    """A regressor around a regressor, and a classifier around anything else."""

    @available_if(_offers("decision_function"))
    @by_partition
    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the estimator's scores."""
        features = self._new_features(X, sample_domain)
        return ask(self.estimator_, "decision_function", features)

    @available_if(_offers("predict_proba"))
    @by_partition
    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the estimator's probabilities."""
        features = self._new_features(X, sample_domain)
        return ask(self.estimator_, "predict_proba", features)

    def score(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        allow_source: bool = True,
    ) -> float:
        """Return accuracy or R² on the source rows of a mixed batch, or on all of any other."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return score_batch(self, metric, X, y, sample_weight, sample_domain)

    @property
    def classes_(self) -> Array:
        return np.asarray(self.estimator_.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags, template = super().__sklearn_tags__(), self._template()
        if hasattr(template, "__sklearn_tags__") and is_regressor(template):
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags
