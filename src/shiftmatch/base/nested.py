"""The estimators within a pipeline, a search or an ensemble."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

THRESHOLDED = FixedThresholdClassifier, TunedThresholdClassifierCV


def nested_estimators(value: Any) -> Iterator[Any]:
    """Yield an estimator and all among its parameters, without looking into frozen ones."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from nested_estimators(item)
    elif hasattr(type(value), "fit"):
        yield value
        if hasattr(value, "get_params") and not isinstance(value, FrozenEstimator):
            yield from nested_estimators(value.get_params(deep=False))


def holds_frozen(estimator: Any) -> bool:
    """Whether the estimator or any part of it is frozen, and so must get rows like its own."""
    return any(isinstance(each, FrozenEstimator) for each in nested_estimators(estimator))


def final_estimator(fitted: Any) -> Any:
    """Return the estimator whose answers a pipeline, a search or a wrapper passes on."""
    if isinstance(fitted, FrozenEstimator):
        return final_estimator(fitted.estimator)
    if isinstance(fitted, Pipeline):
        return final_estimator(fitted.steps[-1][1])
    if is_from(fitted, "shiftmatch") and getattr(fitted, "estimator_", None) is not None:
        return final_estimator(fitted.estimator_)
    return final_estimator(fitted.best_estimator_) if hasattr(fitted, "best_estimator_") else fitted


def without_threshold(fitted: Any) -> Any:
    """Return the model whose probabilities a threshold, or a frozen estimator, passes on."""
    if isinstance(fitted, FrozenEstimator):
        return without_threshold(fitted.estimator)
    if isinstance(fitted, THRESHOLDED):
        return without_threshold(getattr(fitted, "estimator_", fitted.estimator))
    return fitted


def is_from(estimator: Any, *libraries: str) -> bool:
    """Whether its class, or a base of it, is of one of these libraries. None is imported."""
    return any(kind.__module__.partition(".")[0] in libraries for kind in type(estimator).__mro__)
