"""A ``FrozenEstimator`` does not learn, so it must be given rows like those that it knows."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def holds_frozen(estimator: Any) -> bool:
    """Whether the estimator or any part of it is frozen."""
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return any(isinstance(each, FrozenEstimator) for each in (estimator, *parts))


def refuse_frozen(owner: Any, estimator: Any, means: str) -> None:
    """Refuse a frozen model for a method that works only through the model's fit."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(
            f"{type(owner).__name__} adapts by fitting estimator {means}, and a FrozenEstimator "
            "cannot be fitted. Pass it unfrozen, or use CORAL, LabelShift or AdaptedClassifier."
        )
