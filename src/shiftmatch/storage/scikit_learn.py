"""The few classes of scikit-learn's that a model file holds without asking for trust."""

import math
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from shiftmatch.storage.foreign import is_foreign
from shiftmatch.storage.registry import name_of

Fields = dict[str, Any]
_PENALTIES: dict[str | None, Fields] = {"l1": {"l1_ratio": 1}, None: {"C": math.inf}}
# The linear models predict from these public attributes alone.
_DIAGNOSTICS = dict.fromkeys(("n_iter_", "solver_", "rank_", "singular_", "dual_gap_"), "data")
_CLASSIFIER = {"classes_": "labels[k]", "coef_": "floats[m,d]", "intercept_": "floats[m]|floats[]"}
_REGRESSOR = {"coef_": "floats[d]", "intercept_": "floats[]"}
LINEAR_FORMS = {
    **dict.fromkeys(("LogisticRegression", "LinearSVC"), _CLASSIFIER | _DIAGNOSTICS),
    **dict.fromkeys(("LinearRegression", "Ridge"), _REGRESSOR | _DIAGNOSTICS),
}
FORMS = LINEAR_FORMS | {
    "FixedThresholdClassifier": {"n_features_in_": "size[d]?", "estimator_": "data"}
}


def with_fixed_threshold(model: Any) -> Any:
    """Return a tuned threshold as a fixed one, without the scorer that chose it."""
    if type(model) is not TunedThresholdClassifierCV:
        return model
    check_is_fitted(model)
    fixed = FixedThresholdClassifier(
        FrozenEstimator(model.estimator_),
        threshold=float(model.best_threshold_),
        pos_label=model._curve_scorer._get_pos_label(),
        response_method=model.response_method,
    )
    fixed.estimator_ = fixed.estimator
    return fixed


def for_this_release(parameters: Fields, known: Fields) -> Fields:
    """Return a linear model's parameters as the installed release has them.

    Those that it no longer has steered only the fit. ``multi_class`` is the exception, and stays
    to be refused.
    """
    if "penalty" not in known:
        parameters |= _PENALTIES.get(parameters.get("penalty", "l2"), {})
    for old, new in (("C", "alpha"), ("alpha", "C")):  # each is the other's reciprocal
        if old in parameters and new in known and known.get(old, "deprecated") == "deprecated":
            value = parameters.pop(old)
            parameters[new] = 1 / value if value else math.inf
    return {key: value for key, value in parameters.items() if key in (*known, "multi_class")}


def check_pipeline(pipeline: Pipeline) -> None:
    steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
    are_known = all(name_of(type(step)) or is_foreign(step) for step in steps)
    if not steps or pipeline.memory is not None or not are_known:
        raise ValueError("A Pipeline in a model file has estimators as steps, and no memory.")
