"""Handing ``sample_domain`` to an estimator or a pipeline, with metadata routing on or off."""

from inspect import signature
from typing import Any

from sklearn import clone, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from shiftmatch.base.domains import DomainEstimator, ids_if_fitted_on
from shiftmatch.base.frames import computed
from shiftmatch.base.types import Array, RowsLike

_DOMAIN_SETTINGS = ("labeled_target_domain", "alpha", "domain_weights")


def predict_in_domain(estimator: Any, X: RowsLike, ids: Array | None) -> Array:
    """Predict, telling every step that asks which domain each row is from."""
    return _call(estimator, "predict", computed(X), ids)


def fit_in_domains(estimator: Any, X: RowsLike, y: Array, ids: Array) -> Any:
    """Fit, telling every step that asks which domain each row is from."""
    names = _domain_keywords(estimator, "fit")
    if not names:
        raise ValueError(f"The fit of {type(estimator).__name__} takes no sample_domain.")
    return estimator.fit(X, y, **dict.fromkeys(names, ids))


def training_ids(estimator: Any, y: Any) -> Array | None:
    """Return the rows' ``sample_domain``, if the estimator was fitted on this very y."""
    found = (ids_if_fitted_on(part, y) for part in _parts(estimator))
    return next((ids for ids in found if ids is not None), None)


def without_domain_settings(estimator: Any) -> Any:
    """Return a clone that expects no labelled target and no particular sources."""
    fresh = clone(estimator)
    for part in _parts(fresh):
        if isinstance(part, DomainEstimator):
            defaults = signature(type(part)).parameters
            part.set_params(**{n: defaults[n].default for n in _DOMAIN_SETTINGS if n in defaults})
    return fresh


def _parts(estimator: Any) -> list[Any]:
    nested = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return [estimator, *nested]


def _call(estimator: Any, method: str, X: RowsLike, ids: Array | None) -> Any:
    if ids is None:
        return getattr(estimator, method)(X)
    if _is_unrouted_pipeline(estimator):
        # Such a pipeline has no way to pass an argument to its transformers.
        *transformers, last = (step for _, step in _steps(estimator))
        for step in transformers:
            X = _call(step, "transform", X, ids)
        return _call(last, method, X, ids)
    return getattr(estimator, method)(X, **dict.fromkeys(_domain_keywords(estimator, method), ids))


def _domain_keywords(estimator: Any, method: str) -> list[str]:
    if _is_unrouted_pipeline(estimator):
        return [
            f"{name}__{keyword}"
            for name, step in _steps(estimator)
            for keyword in _domain_keywords(step, method)
        ]
    if "sample_domain" in signature(getattr(estimator, method)).parameters:
        return ["sample_domain"]
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(estimator).consumes(method, ["sample_domain"]))
    return []


def _is_unrouted_pipeline(estimator: Any) -> bool:
    return isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]


def _steps(pipeline: Pipeline) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if step not in (None, "passthrough")]
