"""Fitting and asking an estimator that the caller chose."""

import copy
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import clone, get_config
from sklearn.base import TransformerMixin, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from shiftmatch.base.calibration import class_scores
from shiftmatch.base.frames import is_frame
from shiftmatch.base.given import take_given
from shiftmatch.base.nested import final_estimator, nested_estimators
from shiftmatch.base.types import Array, Given
from shiftmatch.base.warn import silenced
from shiftmatch.base.weighted_fit import fit_weighted

# A search, or SMOTE, may need more rows than are left, and an encoder may then lack a category.
PARTIAL_FIT_ERRORS = (ValueError, IndexError)
_LEAST_PROBABILITY = 1e-4  # so that one confident mistake cannot set a calibration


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

    @classmethod
    def as_given(cls, weights: Array) -> Self:
        """Use the rows of positive weight, and pass their weights on unless all are 1."""
        return cls.unless_ones(weights > 0, weights[weights > 0])


def check_estimator_kind(owner: Any, estimator: Any) -> None:
    """Refuse what is no estimator, or is a class rather than one of its instances."""
    # A stack has no ``predict`` until it is fitted, and then only its tags tell.
    if isinstance(estimator, type) or not (
        hasattr(estimator, "fit") and (hasattr(estimator, "predict") or _kind_of(estimator))
    ):
        kind = "classifier" if is_classifier(owner) else "regressor"
        raise ValueError(f"estimator must be a {kind}; got {estimator!r}.")


def check_same_kind(owner: Any, estimator: Any) -> None:
    """`check_estimator_kind`, which also refuses a regressor for a classifier, and the reverse."""
    check_estimator_kind(owner, estimator)
    kind = get_tags(owner).estimator_type
    if _kind_of(estimator) not in (kind, None):
        raise ValueError(f"estimator must be a {kind}; got {estimator!r}.")


def refuse_frozen(owner: Any, estimator: Any, means: str) -> None:
    """Refuse a frozen model for a method that works only through the model's fit."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(
            f"{type(owner).__name__} adapts by fitting estimator {means}, and a frozen estimator "
            "cannot be fitted. Pass it unfrozen, or use AdaptedClassifier or AdaptedRegressor."
        )


def _kind_of(estimator: Any) -> str | None:
    return get_tags(estimator).estimator_type if hasattr(estimator, "__sklearn_tags__") else None


def unfitted_copy(estimator: Any) -> Any:
    """Return a clone, or a plain copy of an estimator that scikit-learn cannot clone."""
    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # its constructor copies a parameter, as CatBoost's does
        return copy.deepcopy(estimator)


def fit_clone(estimator: Any, X: Given, y: Array, weights: Array | None) -> Any:
    """Return a fitted copy. It keeps scikit-learn's ``transform_output`` as it is now."""
    fitted = unfitted_copy(estimator)
    if (output := get_config()["transform_output"]) != "default":
        for part in nested_estimators(fitted):
            if isinstance(part, TransformerMixin):  # set_output would overrule the caller's own
                vars(part).setdefault("_sklearn_output_config", {"transform": output})
    if weights is None:
        fitted.fit(X, y)
    else:
        fit_weighted(fitted, X, y, weights)
    return fitted


def fold_models(
    estimator: Any, X: Given, y: Array, weights: Array, folds: Array
) -> Iterator[tuple[Array, Any]]:
    """Yield each fold's mask, and a copy fitted on the other rows. Fold −1 is never held out."""
    for fold in np.unique(folds[folds >= 0]):
        held = folds == fold
        rest = Weighting.unless_ones(~held, weights[~held])
        yield held, fit_clone(estimator, take_given(X, ~held), y[~held], rest.weights)


def ask(estimator: Any, method: str, X: Given) -> Array:
    """Call a fitted estimator on rows whose column names the wrapper has already checked.

    The estimator would repeat the wrapper's warning about them. One that was fitted on bare
    numbers would also warn of names that the wrapper knows.
    """
    names_agree = is_frame(X) == hasattr(estimator, "feature_names_in_")
    with nullcontext() if names_agree else silenced(UserWarning):
        answers = np.asarray(getattr(estimator, method)(X))
    return answers[:, 0] if method == "predict" and answers.shape[1:] == (1,) else answers


def scores_by_class(classifier: Any, decisions: Array) -> Array:
    """Return a column for each of ``classes_``, from a classifier's ``decision_function``."""
    scores, k = class_scores(decisions), len(classifier.classes_)
    if k == 2 or getattr(final_estimator(classifier), "decision_function_shape", "") != "ovo":
        return scores
    # Each column is for a pair of classes. A class scores its narrowest lead.
    leads = np.full((len(scores), k, k), np.inf)
    first, second = np.triu_indices(k, 1)
    leads[:, first, second], leads[:, second, first] = scores, -scores
    return leads.min(axis=2)


def ask_scores(classifier: Any, X: Given, classes: Array) -> Array:
    """Return a column for each class: log-probabilities, or else scores, or else a 1 for the vote.

    A class that the classifier never saw gets the lowest.
    """
    known = np.asarray(classifier.classes_)
    if hasattr(classifier, "predict_proba"):
        proba = np.asarray(ask(classifier, "predict_proba", X), np.float64)
        scores, lowest = np.log(proba + _LEAST_PROBABILITY), np.log(_LEAST_PROBABILITY)
    elif hasattr(classifier, "decision_function"):
        decisions = ask(classifier, "decision_function", X).astype(np.float64)
        scores = scores_by_class(classifier, decisions)
        lowest = scores.min(axis=1, keepdims=True) - 1
    else:
        scores, lowest = ask(classifier, "predict", X)[:, None] == known, 0
    if scores.shape[1] != len(known) or not np.isfinite(scores).all():
        raise ValueError(f"{type(classifier).__name__} must give one finite score for each class.")
    places = {label: place for place, label in enumerate(classes.tolist())}
    if unknown := [label for label in known.tolist() if label not in places]:
        raise ValueError(f"estimator has classes that y lacks: {unknown[:10]}.")
    full = np.zeros((len(scores), len(classes))) + lowest
    full[:, [places[label] for label in known.tolist()]] = scores
    return full - full.mean(axis=1, keepdims=True)
