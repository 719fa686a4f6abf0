"""Row weights for any estimator: by the keyword that reaches its learners, or else as repeats."""

from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from shiftmatch.base.given import take_given
from shiftmatch.base.nested import nested_estimators
from shiftmatch.base.types import Array, Given

_ENSEMBLES = (StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor)
_MOST_GROWTH = 3  # of the number of rows, by repeats


def fit_weighted(estimator: Any, X: Given, y: Array, weights: Array) -> None:
    """Fit the estimator itself."""
    may_route = get_config()["enable_metadata_routing"] and not _resamples(estimator)
    if may_route and _has_requested_weights(estimator, weights):
        estimator.fit(X, y, sample_weight=weights)
    elif keyword := _weight_keyword(estimator):
        with config_context(enable_metadata_routing=False):
            estimator.fit(X, y, **{keyword: weights})
    else:
        is_quantity = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
        places = _repeats(weights, np.zeros(len(y)) if is_quantity else y)
        estimator.fit(take_given(X, places), y[places])


def _resamples(estimator: Any) -> bool:
    """Weights would pass such a step by, and no longer be those of the rows."""
    return any(hasattr(part, "fit_resample") for part in nested_estimators(estimator))


def _has_requested_weights(estimator: Any, weights: Array) -> bool:
    """Whether the caller has told metadata routing where they go, in every step that may ask."""
    try:
        routing = get_routing_for_object(estimator)
        if hasattr(routing, "route_params"):
            routing.route_params(caller="fit", params={"sample_weight": weights})
    except (NotImplementedError, UnsetMetadataPassedError):
        return False
    return bool(routing.consumes("fit", ["sample_weight"]))


def _weight_keyword(estimator: Any) -> str | None:
    """Return the keyword without metadata routing. ``**kwargs`` alone promises nothing."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        needs_routing = set(estimator.transform_input or ()) - {"X_val"}  # which is a default
        keyword = None if _resamples(estimator) or needs_routing else _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    if isinstance(estimator, TransformedTargetRegressor):
        regressor = estimator.regressor
        return "sample_weight" if regressor is None else _weight_keyword(regressor)
    parameters = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    if grid := parameters.get("param_grid") or parameters.get("param_distributions"):
        swaps_estimators = any(True for _ in nested_estimators(grid))
        return None if swaps_estimators else _weight_keyword(estimator.estimator)
    inner = (part for part in nested_estimators(parameters) if hasattr(type(part), "predict"))
    takes = has_fit_parameter(estimator, "sample_weight") or isinstance(estimator, _ENSEMBLES)
    passes_on = all(_weight_keyword(part) == "sample_weight" for part in inner)
    return "sample_weight" if takes and passes_on else None


def _repeats(weights: Array, classes: Array) -> Array:
    """Return each row's place about as often as its weight says, and each class's at least once.

    A row of the median weight comes once. So a few heavy rows are added, and cost no light ones.
    """
    unit = np.clip(np.median(weights), weights.mean() / _MOST_GROWTH, weights.mean())
    order = np.argsort(classes, kind="stable")
    counts = np.diff(np.round(np.cumsum(weights[order] / unit)), prepend=0).astype(np.intp)
    firsts = np.unique(classes[order], return_index=True)[1]
    counts[firsts] = np.maximum(counts[firsts], 1)
    return np.sort(np.repeat(order, counts))
