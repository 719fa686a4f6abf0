"""The estimators that ``--method`` and ``--task`` offer, and ``--set``."""

import json
from enum import StrEnum
from typing import Any

import typer

import shiftmatch
from shiftmatch.tables.options import BY_CLASS


class Method(StrEnum):
    AUTO = "auto"
    DMM = "dmm"
    CORAL = "coral"
    SUBSPACE_ALIGNMENT = "subspace-alignment"
    OPTIMAL_TRANSPORT = "optimal-transport"
    IMPORTANCE_WEIGHTED = "importance-weighted"
    LABEL_SHIFT = "label-shift"
    KMM = "kmm"
    TCA = "tca"
    TJM = "tjm"
    LSSA = "lssa"
    ALPHA = "alpha"
    ALPHA_REGRESSION = "alpha-regression"
    MULTI_SOURCE = "multi-source"
    SVM = "svm"
    LINEAR_SVM = "linear-svm"


class LabelKind(StrEnum):
    AUTO = "auto"
    CLASSES = "classes"
    QUANTITY = "quantity"


_CLASS_NAMES = {
    Method.AUTO: "AdaptedClassifier",
    Method.SUBSPACE_ALIGNMENT: "SubspaceAlignment",
    Method.OPTIMAL_TRANSPORT: "OptimalTransport",
    Method.IMPORTANCE_WEIGHTED: "ImportanceWeighted",
    Method.LABEL_SHIFT: "LabelShift",
    Method.ALPHA: "AlphaWeightedClassifier",
    Method.ALPHA_REGRESSION: "AlphaWeightedRegressor",
    Method.MULTI_SOURCE: "MultiSourceClassifier",
    Method.SVM: "WeightedSVC",
    Method.LINEAR_SVM: "WeightedLinearSVC",
}
_FOR_EITHER = (
    Method.AUTO,
    Method.CORAL,
    Method.SUBSPACE_ALIGNMENT,
    Method.OPTIMAL_TRANSPORT,
    Method.IMPORTANCE_WEIGHTED,
)
_WRAPPABLE = (Method.SVM, Method.LINEAR_SVM)
_NOT_SETTABLE = {"labeled_target_domain", "encoder", "classifier"}
_WORDS = {"true": True, "false": False, "none": None}


def settle_task(
    method: Method, task: LabelKind, settings: list[str], class_flags: list[str]
) -> LabelKind:
    """Return the task as far as the command line tells it. ``class_flags`` are those given."""
    if method not in _FOR_EITHER:
        own = LabelKind.QUANTITY if method == Method.ALPHA_REGRESSION else LabelKind.CLASSES
        if task not in (LabelKind.AUTO, own):
            others = ", ".join(_FOR_EITHER)
            message = f"{method} is not for {task}; these are for both: {others}"
            raise typer.BadParameter(message, param_hint="--task")
        task = own
    if task == LabelKind.QUANTITY and "--relabel" in class_flags:
        raise typer.BadParameter("a regression has no classes", param_hint="--relabel")
    if task == LabelKind.AUTO and (
        class_flags or _names(settings) & {*BY_CLASS, "estimator", "threshold"}
    ):
        return LabelKind.CLASSES
    return task


def build_estimator(
    method: Method, settings: list[str], seed: int, task: LabelKind = LabelKind.CLASSES
) -> Any:
    """Return the method's estimator with each NAME=VALUE set, in order."""
    is_quantity = task == LabelKind.QUANTITY or method == Method.ALPHA_REGRESSION
    estimator = getattr(shiftmatch, _CLASS_NAMES.get(method, method.name))()
    if is_quantity and method == Method.AUTO:
        estimator = shiftmatch.AdaptedRegressor()
    elif is_quantity and method in _FOR_EITHER:
        estimator.set_params(estimator=build_estimator(Method.AUTO, [], seed, task))
    if method == Method.AUTO:
        estimator.set_params(encoder="passthrough")  # the command has encoded the rows
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or name not in _settable(estimator):
            known = ", ".join(sorted(_settable(estimator)))
            if method == Method.AUTO and not is_quantity:
                known += ". For DMM's own, pass --method dmm"
            raise typer.BadParameter(
                f"{setting!r} is not NAME=VALUE with one of {method}'s names: {known}",
                param_hint="--set",
            )
        if name != "estimator":
            estimator.set_params(**{name: _value(text)})
        elif text in _WRAPPABLE and not is_quantity:
            estimator.set_params(estimator=build_estimator(Method(text), [], seed))
        else:
            message = "the estimator inside a classifier is svm or linear-svm"
            raise typer.BadParameter(message, param_hint="--set")
    return estimator


def _names(settings: list[str]) -> set[str]:
    return {setting.partition("=")[0].strip() for setting in settings}


def _settable(estimator: Any) -> set[str]:
    return {name for name in estimator.get_params() if name.split("__")[-1] not in _NOT_SETTABLE}


def _value(text: str) -> Any:
    for candidate in (text, f"[{text}]"):
        try:
            return json.loads(candidate)
        except json.JSONDecodeError:
            continue
    if ":" in text:  # left:3,stayed:1
        pairs = (pair.rpartition(":") for pair in text.split(","))
        return {key.strip(): _value(value.strip()) for key, _, value in pairs}
    try:
        return float(text)  # JSON does not know .5
    except ValueError:
        return _WORDS.get(text.lower(), text)
