"""Any fitted model, as something that can be asked about source rows and target rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from shiftmatch.adapted.classifier import decides_by_probability
from shiftmatch.adapted.estimator import Adapted
from shiftmatch.assessment.metrics import Answers
from shiftmatch.base.dataset import SOURCE_ID, TARGET_ID
from shiftmatch.base.domains import DomainEstimator, learnt_target_rows
from shiftmatch.base.fingerprints import among, fingerprints
from shiftmatch.base.types import Array, Given
from shiftmatch.base.wrapped import scores_by_class
from shiftmatch.dmm.estimator import DMM


@runtime_checkable
class ModelOfFiles(Protocol):
    """What ``shiftmatch fit`` saves."""

    estimator_: Any
    classes_: Array

    def features(self, data: Any, in_source: bool = False) -> Given: ...


@dataclass(frozen=True)
class ModelAdapter:
    """``labels`` is what the caller calls each of the estimator's classes; None for a quantity."""

    estimator: Any
    labels: Array | None
    steps: tuple[Any, ...] = ()  # which come before the estimator
    sees_only_source: bool = False  # so that it treats target rows as it would source rows
    is_encoded: bool = False  # so that `rows` gives features on one scale
    domains: pd.Series | None = None  # where they are several, each row's id by its fingerprint

    @classmethod
    def of(cls, model: Any, name: str = "model") -> Self:
        """Open up whatever holds one of our estimators, as those must be told a row's domain."""
        if isinstance(model, type) or not hasattr(model, "predict"):
            raise ValueError(f"{name} must be a fitted classifier or regressor; got {model!r}.")
        if isinstance(model, BaseEstimator):
            check_is_fitted(model)
        if isinstance(model, FrozenEstimator):
            return cls.of(model.estimator, name)
        if hasattr(model, "best_estimator_"):
            return cls.of(model.best_estimator_, name)
        if isinstance(model, ModelOfFiles):
            labels = model.classes_ if len(model.classes_) else None
            return cls(model.estimator_, labels, (model,), is_encoded=True)
        if type(model) is Pipeline and any(isinstance(s, DomainEstimator) for _, s in model.steps):
            inner = cls.of(model.steps[-1][1], name)
            steps = (step for _, step in model.steps[:-1] if step not in (None, "passthrough"))
            return replace(inner, steps=(*steps, *inner.steps))
        labels = getattr(model, "classes_", None)
        return cls(model, None if labels is None else np.asarray(labels))

    def with_domains(self, rows: Given, ids: Array) -> Self:
        """Say which domain each row is of, so that any part of them is asked about as that."""
        domains = pd.Series(ids, fingerprints(rows))
        return replace(self, domains=domains[~domains.index.duplicated()])

    def target_ids(self, X: Given) -> Array:
        """Return which target each row is of."""
        if self.domains is None:
            return np.full(X.shape[0], TARGET_ID)
        return self._ids(self.rows(X), in_source=False)

    def rows(self, X: Given, in_source: bool = False) -> Given:
        """Return the rows as the estimator gets them."""
        for step in self.steps:
            is_file = isinstance(step, ModelOfFiles)
            X = (
                step.features(X, in_source)
                if is_file
                else self._call(step, "transform", X, in_source)
            )
        return X

    def answers(self, X: Given, classes: Array, in_source: bool = False) -> Answers:
        """``classes`` is sorted, and has all of ``labels``."""
        assert self.labels is not None
        rows, model = self.rows(X, in_source), self.estimator
        columns = np.searchsorted(classes, self.labels)

        def widened(values: Array, absent: float) -> Array:
            if values.shape != (X.shape[0], len(columns)) or not np.isfinite(values).all():
                raise ValueError("The model must give one finite score for each row and class.")
            full = np.full((len(values), len(classes)), absent)
            full[:, columns] = values
            return full

        scores = proba = None
        if hasattr(model, "predict_proba"):
            scores = proba = widened(self._numbers("predict_proba", rows, in_source), 0.0)
        elif hasattr(model, "decision_function"):
            values = scores_by_class(model, self._numbers("decision_function", rows, in_source))
            scores = widened(values, values.min())
        if proba is not None and decides_by_probability(model):  # too slow to ask twice
            return Answers(np.eye(len(classes))[proba.argmax(axis=1)], scores, proba)
        predicted = np.ravel(self._call(model, "predict", rows, in_source))
        return Answers(
            widened(predicted[:, None] == np.asarray(model.classes_), 0.0), scores, proba
        )

    def quantities(self, X: Given, in_source: bool = False) -> Array:
        predicted = self._numbers("predict", self.rows(X, in_source), in_source)
        if predicted.size != X.shape[0] or not np.isfinite(predicted).all():
            raise ValueError("The model must predict one finite number for each row.")
        return predicted.ravel()

    def has_learnt(self, X: Given, marking: Callable[[Array, Array], Array] = among) -> Array:
        """Mark the target rows whose labels the fit was given. Only our estimators can tell."""
        known = learnt_target_rows(self.estimator)
        if known is None:
            return np.zeros(X.shape[0], bool)
        return marking(fingerprints(self.rows(X)), known)

    def _numbers(self, method: str, rows: Given, in_source: bool) -> Array:
        return np.asarray(self._call(self.estimator, method, rows, in_source), np.float64)

    def _ids(self, rows: Given, in_source: bool) -> Array:
        assert self.domains is not None
        pooled = SOURCE_ID if in_source else TARGET_ID
        ids = self.domains.reindex(fingerprints(rows), fill_value=pooled).to_numpy()
        return np.where((ids >= 0) == in_source, ids, pooled)

    def _call(self, part: Any, method: str, X: Given, in_source: bool) -> Any:
        if self.domains is not None and isinstance(part, Adapted | DMM):
            return getattr(part, method)(X, sample_domain=self._ids(X, in_source))
        if (in_source or self.sees_only_source) and isinstance(part, DomainEstimator):
            return getattr(part, method)(X, sample_domain=_source_ids(part, X.shape[0]))
        return getattr(part, method)(X)


def _source_ids(part: Any, count: int) -> Array:
    """An ensemble has a map for its sources pooled. Elsewhere, the first stands for all."""
    if isinstance(part, Adapted | DMM):
        return np.full(count, SOURCE_ID)
    known = getattr(part, "domains_", np.arange(1, 3))
    sources = known[(known >= 0) & (known != getattr(part, "labeled_target_domain", None))]
    return np.full(count, sources[0] if len(sources) else -1)
