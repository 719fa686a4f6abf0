"""What the baselines share: each adapts without reading labels, then fits a classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from shiftmatch.base.domains import DomainClassifier, check_sample_domain, split_domains
from shiftmatch.base.rows import take_rows
from shiftmatch.base.types import Array, Rows, RowsLike
from shiftmatch.base.validation import check_new_rows, encode_classes
from shiftmatch.svm.kernel import WeightedSVC


@dataclass(frozen=True)
class SourceAndTarget:
    """The checked arguments of ``fit``, less the source rows of zero weight."""

    source: Rows
    labels: Array
    weights: Array
    target: Rows | None
    kept: Array  # which of the caller's source rows these are


def _classifier_has(method: str) -> Callable[["Baseline"], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self._classifier()), method)


class Baseline(DomainClassifier):
    """A classifier around ``estimator``. Subclasses say which features and weights it gets."""

    estimator: Any

    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the class of each row, which need not have been seen in ``fit``."""
        features = self._new_features(X, sample_domain)
        return self.estimator_.predict(features)

    @available_if(_classifier_has("decision_function"))
    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the classifier's scores: one column a class, or one in all for two classes."""
        features = self._new_features(X, sample_domain)
        return self.estimator_.decision_function(features)

    @available_if(_classifier_has("predict_proba"))
    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the class probabilities, if ``estimator`` has them."""
        features = self._new_features(X, sample_domain)
        return self.estimator_.predict_proba(features)

    def _classifier(self) -> Any:
        return WeightedSVC() if self.estimator is None else self.estimator

    def _fit_classifier(self, features: Rows, labels: Array, weights: Array) -> None:
        classifier = clone(self._classifier())
        if (weights == 1).all():
            self.estimator_ = classifier.fit(features, labels)
        elif has_fit_parameter(classifier, "sample_weight"):
            self.estimator_ = classifier.fit(features, labels, sample_weight=weights)
        else:
            raise ValueError(
                f"The rows have weights, but the fit of estimator={type(classifier).__name__} "
                "takes no sample_weight."
            )
        self.classes_ = self.estimator_.classes_

    def _new_features(self, X: RowsLike, sample_domain: ArrayLike | None) -> Rows:
        rows = check_new_rows(self, X)
        in_source = np.zeros(rows.shape[0], dtype=bool)
        if sample_domain is not None:
            in_source = check_sample_domain(sample_domain, rows.shape[0]) >= 0
        return self._features(rows, in_source)

    def _features(self, rows: Rows, in_source: Array) -> Rows:
        return rows

    def _check_problem(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        sample_domain: ArrayLike | None,
        X_target: RowsLike | None,
    ) -> SourceAndTarget:
        if not (hasattr(self._classifier(), "fit") and hasattr(self._classifier(), "predict")):
            raise ValueError(f"estimator must be a classifier; got {self.estimator!r}.")
        domains = split_domains(
            self, X, y, sample_weight, sample_domain=sample_domain, X_target=X_target
        )
        classes, codes = encode_classes(domains.y, domains.sample_weight)
        kept = domains.sample_weight > 0
        return SourceAndTarget(
            source=take_rows(domains.X, kept),
            labels=classes[codes[kept]],
            weights=domains.sample_weight[kept],
            target=domains.X_unlabeled,
            kept=kept,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")
