"""The estimators that ``--method`` offers, and ``--set``."""

import json
from enum import StrEnum
from typing import Any

import typer

import shiftmatch


class Method(StrEnum):
    DMM = "dmm"
    KMM = "kmm"
    TCA = "tca"
    TJM = "tjm"
    LSSA = "lssa"
    ALPHA = "alpha"
    ALPHA_REGRESSION = "alpha-regression"
    MULTI_SOURCE = "multi-source"
    SVM = "svm"
    LINEAR_SVM = "linear-svm"


_CLASS_NAMES = {
    Method.ALPHA: "AlphaWeightedClassifier",
    Method.ALPHA_REGRESSION: "AlphaWeightedRegressor",
    Method.MULTI_SOURCE: "MultiSourceClassifier",
    Method.SVM: "WeightedSVC",
    Method.LINEAR_SVM: "WeightedLinearSVC",
}
_WRAPPABLE = (Method.SVM, Method.LINEAR_SVM)
_WORDS = {"true": True, "false": False, "none": None}


def build_estimator(method: Method, settings: list[str], seed: int) -> Any:
    """Return the method's estimator with each NAME=VALUE set, in order."""
    estimator = getattr(shiftmatch, _CLASS_NAMES.get(method, method.name))()
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        known = sorted(estimator.get_params().keys() - {"labeled_target_domain"})
        if not equals or name not in known:
            raise typer.BadParameter(
                f"{setting!r} is not NAME=VALUE with one of {method}'s names: {', '.join(known)}",
                param_hint="--set",
            )
        if name != "estimator":
            estimator.set_params(**{name: _value(text)})
        elif text in _WRAPPABLE and method != Method.ALPHA_REGRESSION:
            estimator.set_params(estimator=build_estimator(Method(text), [], seed))
        else:
            message = "the estimator inside a classifier is svm or linear-svm"
            raise typer.BadParameter(message, param_hint="--set")
    return estimator


def _value(text: str) -> Any:
    for candidate in (text, f"[{text}]"):
        try:
            return json.loads(candidate)
        except json.JSONDecodeError:
            continue
    try:
        return float(text)  # JSON does not know .5
    except ValueError:
        return _WORDS.get(text.lower(), text)
