"""Fitting any estimator to weighted rows, some of whose classes may have no weight."""

import warnings
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn import clone, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from shiftmatch.base.domains import DomainClassifier, DomainEstimator, Domains
from shiftmatch.base.rows import take_rows
from shiftmatch.base.types import Array, RowsLike
from shiftmatch.base.validation import check_new_rows
from shiftmatch.svm.kernel_dual import NEVER
from shiftmatch.svm.linear import WeightedLinearSVC


def weight_keyword(estimator: Any) -> str:
    """Return the keyword by which ``estimator.fit`` takes row weights, or refuse the estimator."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last_step = estimator.steps[-1]
        return f"{name}__{weight_keyword(last_step)}"
    parameters = signature(estimator.fit).parameters if hasattr(estimator, "fit") else {}
    takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
    if "sample_weight" not in parameters and not takes_any:
        raise ValueError(f"estimator must take sample_weight in fit, but {estimator!r} does not.")
    return "sample_weight"


def fit_weighted(estimator: Any, domains: Domains, weights: Array) -> Any:
    """Fit a clone to the rows of positive weight; many estimators would still look at the rest."""
    used = weights > 0
    keywords = {weight_keyword(estimator): weights[used]}
    return clone(estimator).fit(take_rows(domains.X, used), domains.y[used], **keywords)


class Wrapper(DomainEstimator):
    """An estimator around ``self.estimator`` that also takes labelled target rows."""

    __metadata_request__fit: ClassVar = {"X_target_labeled": True, "y_target": True}
    estimator: Any

    def _template(self) -> Any:
        return WeightedLinearSVC() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self._template(), "__sklearn_tags__"):
            tags.input_tags.sparse = get_tags(self._template()).input_tags.sparse
        return tags


def _offers(method: str) -> Callable[[Any], bool]:
    return lambda wrapper: hasattr(wrapper._template(), method)


class WrapperClassifier(DomainClassifier, Wrapper):
    """Answers for all of ``classes_``, although ``estimator_`` knows only those that had weight."""

    classes_: Array

    def _fit_estimator(self, domains: Domains, weights: Array) -> None:
        self.weights_ = weights
        self.weighted_classes_ = np.unique(domains.y[weights > 0])
        if len(self.weighted_classes_) > 1:
            self.estimator_ = fit_weighted(self._template(), domains, weights)
            return
        self.estimator_ = None
        warnings.warn(
            f"All the weight is on rows of class {self.weighted_classes_[0]}, so only that class "
            "will be predicted. Give the other domains some weight.",
            UserWarning,
            stacklevel=3,
        )

    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's class. The keywords are accepted for skada, and change nothing."""
        rows = check_new_rows(self, X)
        if self.estimator_ is None:
            return np.repeat(self.weighted_classes_, rows.shape[0])
        return self.estimator_.predict(rows)

    @available_if(_offers("decision_function"))
    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the estimator's scores. A class that had no weight scores hugely negative."""
        scores = self._ask("decision_function", X)
        if len(self.weighted_classes_) == len(self.classes_):
            return scores
        if len(self.classes_) == 2:
            return scores[:, 0] * (1 if self.weighted_classes_[0] == self.classes_[1] else -1)
        return self._widen(
            np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, NEVER
        )

    @available_if(_offers("predict_proba"))
    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the estimator's probabilities. A class that had no weight gets 0."""
        return self._widen(self._ask("predict_proba", X), 0.0)

    def _ask(self, method: str, X: RowsLike) -> Array:
        rows = check_new_rows(self, X)
        if self.estimator_ is None:
            return np.ones((rows.shape[0], 1))
        return getattr(self.estimator_, method)(rows)

    def _widen(self, columns: Array, missing: float) -> Array:
        full = np.full((len(columns), len(self.classes_)), missing)
        full[:, np.searchsorted(self.classes_, self.weighted_classes_)] = columns
        return full
