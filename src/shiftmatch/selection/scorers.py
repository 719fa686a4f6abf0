"""Scorers that judge a fitted model on held-out source rows, and never see a target label.

A search hands its scorer only the held-out rows. Scorers that also need the target's rows are
therefore given the search's X and ``sample_domain`` when they are made.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRequest

from shiftmatch.base.domains import check_sample_domain
from shiftmatch.base.types import Array, RowsLike
from shiftmatch.base.validation import check_labels, check_number, check_rows, check_weights
from shiftmatch.base.warn import warn
from shiftmatch.discrepancy.weights import match_weights
from shiftmatch.selection.routing import (
    fit_in_domains,
    predict_in_domain,
    training_ids,
    without_domain_settings,
)


class SourceScorer:
    """The score on held-out source rows: the protocol of Cao, Long and Wang (2018).

    Unlike ``scoring="accuracy"``, it tells the model that these are source rows, which matters
    to `DomainScaler` and `LSSA`. With several sources, that needs metadata routing.

    Parameters
    ----------
    sample_domain : array of shape (n_rows,)
        As passed to the search.
    metric : callable, default=sklearn.metrics.accuracy_score
        ``metric(y_true, y_predicted, sample_weight=)``. Higher must be better.
    """

    def __init__(
        self, sample_domain: ArrayLike, *, metric: Callable[..., float] = accuracy_score
    ) -> None:
        if not callable(metric):
            raise ValueError(f"metric must be a function such as accuracy_score; got {metric!r}.")
        if sample_domain is None:
            raise ValueError("sample_domain must say which rows are which; got None.")
        self._ids = check_sample_domain(sample_domain, np.size(sample_domain))
        self._metric = metric

    def __call__(
        self,
        estimator: Any,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sample_domain: ArrayLike | None = None,
    ) -> float:
        """Score a fitted estimator on X, less any rows whose ``sample_domain`` is negative."""
        n_rows = _count_rows(X)
        if sample_domain is None:
            sample_domain = self._ids if n_rows == len(self._ids) else training_ids(estimator, y)
        if sample_domain is None and np.sum(self._ids >= 0) < n_rows < len(self._ids):
            warn(
                "There are more rows to score than the source has, and no sample_domain says which "
                "are the target's, so the score is NaN. Turn on scikit-learn's metadata routing."
            )
            return np.nan
        ids = self._held_out_ids(sample_domain, n_rows)
        source = np.arange(n_rows) if ids is None else np.flatnonzero(ids >= 0)
        if len(source) == 0:
            raise ValueError(
                "There are no source rows to score. Use a splitter such as SourceKFold."
            )
        labels = np.array(check_labels(y, n_rows)[source].tolist())
        X = _safe_indexing(X, source)
        weights = check_weights(sample_weight, n_rows)[source] * self._importance(X)
        predicted = self._predict(estimator, X, None if ids is None else ids[source])
        return float(self._metric(labels, predicted, sample_weight=weights))

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for the held-out rows' ``sample_domain`` and ``sample_weight``."""
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("sample_domain", "sample_weight"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks each one this."""
        return True

    def __repr__(self) -> str:
        return f"{type(self).__name__}(metric={getattr(self._metric, '__name__', self._metric)})"

    def _held_out_ids(self, sample_domain: ArrayLike | None, n_rows: int) -> Array | None:
        if sample_domain is not None:
            return check_sample_domain(sample_domain, n_rows)
        sources = np.unique(self._ids[self._ids >= 0])
        return np.repeat(sources, n_rows) if len(sources) == 1 else None

    def _target_rows(self, X: RowsLike) -> RowsLike:
        in_target = check_sample_domain(self._ids, _count_rows(X)) < 0
        if not in_target.any():
            raise ValueError(
                f"{type(self).__name__} needs target rows: no sample_domain is negative."
            )
        return _safe_indexing(X, np.flatnonzero(in_target))

    def _importance(self, X: RowsLike) -> Array | float:
        return 1.0

    def _predict(self, estimator: Any, X: RowsLike, ids: Array | None) -> Array:
        return predict_in_domain(estimator, X, ids)


class ImportanceWeightedScorer(SourceScorer):
    """The score on held-out source rows, weighted to resemble the target.

    Importance-weighted cross-validation (Sugiyama, Krauledat and Müller, 2007). The weights come
    from `match_weights` on the columns of X, so they are the same for every candidate model.

    Parameters
    ----------
    X, sample_domain
        As passed to the search. X must be numeric.
    metric : callable, default=sklearn.metrics.accuracy_score
        As in `SourceScorer`.
    max_weight : float, default=10
    ridge : float, default=0.01
        As in `match_weights`. Together they limit the variance that weighting adds.
    """

    def __init__(
        self,
        X: RowsLike,
        sample_domain: ArrayLike,
        *,
        metric: Callable[..., float] = accuracy_score,
        max_weight: float = 10.0,
        ridge: float = 0.01,
    ) -> None:
        super().__init__(sample_domain, metric=metric)
        self._X_target = check_rows(self._target_rows(X), "X")
        self._max_weight = check_number(max_weight, "max_weight", low=1)
        self._ridge = check_number(ridge, "ridge")

    def _importance(self, X: RowsLike) -> Array:
        return match_weights(X, self._X_target, max_weight=self._max_weight, ridge=self._ridge)


class CircularScorer(SourceScorer):
    """The score, on held-out source rows, of a model adapted back from the target.

    Circular, or reverse, validation (Bruzzone and Marconcini, 2010). The model labels the target.
    A clone learns from those labels with the source as its unlabelled target, and is scored on
    the held-out rows. So each score costs one more fit, which gets no ``sample_weight`` and
    no true target labels.

    Parameters
    ----------
    X, sample_domain
        As passed to the search.
    metric : callable, default=sklearn.metrics.accuracy_score
        As in `SourceScorer`.
    """

    def __init__(
        self,
        X: RowsLike,
        sample_domain: ArrayLike,
        *,
        metric: Callable[..., float] = accuracy_score,
    ) -> None:
        super().__init__(sample_domain, metric=metric)
        self._X, self._X_target = X, self._target_rows(X)

    def _predict(self, estimator: Any, X: RowsLike, ids: Array | None) -> Array:
        in_target = self._ids < 0
        guesses = predict_in_domain(estimator, self._X_target, self._ids[in_target])
        if is_classifier(estimator) and len(np.unique(guesses)) == 1:
            # Nothing can be fitted to one class, and whatever could would predict it everywhere.
            return np.repeat(guesses[:1], _count_rows(X))
        labels = np.repeat(guesses[:1], len(in_target))
        labels[in_target] = guesses
        reversed_ids = np.where(in_target, 1, -1)
        reverse = fit_in_domains(without_domain_settings(estimator), self._X, labels, reversed_ids)
        return predict_in_domain(reverse, X, np.full(_count_rows(X), -1))


def _count_rows(X: RowsLike) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)
