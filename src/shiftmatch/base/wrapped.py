"""Fitting and asking an estimator that the caller chose."""

import warnings
from inspect import Parameter, signature
from typing import Any, NamedTuple, Self

from sklearn import clone, get_config
from sklearn.pipeline import Pipeline

from shiftmatch.base.types import Array, Given


class Weighting(NamedTuple):
    """Which labelled rows an estimator learns from, and how much from each."""

    used: Array  # a mask
    weights: Array | None  # of the used rows; with None the estimator need not take weights

    @classmethod
    def positive(cls, weights: Array) -> Self:
        """Use only the rows of positive weight; many estimators would still look at the rest."""
        return cls(weights > 0, weights[weights > 0])

    @classmethod
    def unless_ones(cls, used: Array, weights: Array) -> Self:
        """Give the used rows these weights, or none if all are 1."""
        return cls(used, None if (weights == 1).all() else weights)


def weight_keyword(estimator: Any) -> str:
    """Return the keyword by which ``estimator.fit`` takes row weights, or refuse the estimator."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last_step = estimator.steps[-1]
        return f"{name}__{weight_keyword(last_step)}"
    parameters = signature(estimator.fit).parameters if hasattr(estimator, "fit") else {}
    takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
    if "sample_weight" not in parameters and not takes_any:
        raise ValueError(
            "The rows have weights, so estimator must take sample_weight in fit, but "
            f"{estimator!r} takes no sample_weight."
        )
    return "sample_weight"


def fit_clone(estimator: Any, X: Given, y: Array, weights: Array | None) -> Any:
    """Return a fitted clone. A pipeline's weights go to its last step."""
    keywords = {} if weights is None else {weight_keyword(estimator): weights}
    return clone(estimator).fit(X, y, **keywords)


def ask(estimator: Any, method: str, X: Given) -> Array:
    """Call a fitted estimator on rows whose column names the wrapper has already checked.

    The estimator would repeat the wrapper's warning about them. One that was fitted on bare
    numbers, as older model files hold, would also warn of names that the wrapper knows.
    """
    if hasattr(X, "columns") == hasattr(estimator, "feature_names_in_"):
        return getattr(estimator, method)(X)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (has|does not have valid) feature names", UserWarning)
        return getattr(estimator, method)(X)
