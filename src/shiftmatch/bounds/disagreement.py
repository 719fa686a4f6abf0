"""The disagreement discrepancy of Rosenfeld and Garg (2023): a distance for one model.

The HΔH-distance asks how differently any two classifiers can disagree in the two domains. Here one
of the two is the model, and the other a critic that is trained to agree with it on the source and
to disagree on the target. On n source and m target rows that the critic has not seen,

    target error ≤ source error + target disagreement − source disagreement + ε,
    ε = √((n + 4m) ln(1/δ) / (2nm)),

with probability 1 − δ, provided that the true labels' own difference is no more than the critic's.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import scale

from shiftmatch.base.calibration import class_scores
from shiftmatch.base.given import check_given, stack_given, take_given
from shiftmatch.base.types import Array, Given, RowsLike, Seed
from shiftmatch.base.validation import (
    check_labels,
    check_number,
    check_same_columns,
    seeded_generator,
)
from shiftmatch.bounds.critic import fit_critic
from shiftmatch.bounds.result import Bound, bound_from
from shiftmatch.tables.components import leading_components

_MOST_ROWS, _FEWEST_ROWS = 30_000, 6  # of each domain
_DIRECTIONS = 2


def disagreement_bound(
    model: Any,
    X: RowsLike,
    y: ArrayLike,
    *,
    X_target: RowsLike,
    delta: float = 0.05,
    random_state: Seed = None,
) -> Bound:
    """Bound a fitted classifier's error on the target, without target labels.

    The critic is linear in the model's scores and the rows' two leading principal components. A
    richer one gives a safer bound that is nearer to 1. It learns from a third of the rows, and is
    measured on the others. The model must be one rule for both domains, so shiftmatch's estimators
    treat every row as a target row here.

    Parameters
    ----------
    model : classifier
        Any fitted one, with ``predict_proba`` or ``decision_function``.
    X, y : array-like or data frame, and array-like
        Source rows that the model has not learnt from, and their labels.
    X_target : array-like or data frame
    delta : float, default=0.05
        The probability that the bound fails by the luck of the sample.
    random_state : int or RandomState, optional

    Returns
    -------
    Bound
        With the terms ``"source_error"``, ``"discrepancy"`` and ``"confidence"``.

    Examples
    --------
    >>> from shiftmatch import WeightedSVC, datasets
    >>> task = datasets.make_shifted(1000, 1000, random_state=0)
    >>> X, y = task.X_source, task.y_source
    >>> model = WeightedSVC().fit(X[:500], y[:500])
    >>> bound = disagreement_bound(model, X[500:], y[500:], X_target=task.X_target, random_state=0)
    >>> bool(1 - model.score(task.X_target, task.y_target) < bound.value < 1)
    True
    """
    delta, rng = check_number(delta, "delta", 0, 1, above=True), seeded_generator(random_state)
    if not hasattr(model, "predict_proba") and not hasattr(model, "decision_function"):
        raise ValueError("model must be a classifier with predict_proba or decision_function.")
    X, X_target = check_given(X, "X"), check_given(X_target, "X_target")
    check_same_columns(X, X_target, ("X", "X_target"))
    y = check_labels(y, X.shape[0])
    if min(len(y), X_target.shape[0]) < _FEWEST_ROWS:
        raise ValueError(f"X and X_target each need at least {_FEWEST_ROWS} rows.")
    source, target = (rng.permutation(each.shape[0])[:_MOST_ROWS] for each in (X, X_target))
    rows = stack_given(take_given(X, source), take_given(X_target, target))
    predicted = np.ravel(model.predict(rows))
    if not np.isin(y, model.classes_).any():
        raise ValueError("y has no label that is among the model's classes.")
    chosen = (predicted[:, None] == np.asarray(model.classes_)).astype(np.float64)
    points = _points(model, rows, int(rng.integers(2**31 - 1)))

    places = np.arange(len(points))
    in_source, learnt = places < len(source), places % 3 == 0
    critic = fit_critic(points[learnt], chosen[learnt], in_source[learnt])
    disputed = (points @ critic).argmax(axis=1) != chosen.argmax(axis=1)
    on_source, on_target = disputed[in_source & ~learnt], disputed[~in_source & ~learnt]
    n, m = len(on_source), len(on_target)
    terms = {
        "source_error": np.mean((predicted[in_source] != y[source])[~learnt[in_source]]),
        "discrepancy": max(
            on_target.mean() - on_source.mean(), 0.0
        ),  # the model itself would have 0
        "confidence": np.sqrt((n + 4 * m) * np.log(1 / delta) / (2 * n * m)),
    }
    return bound_from(terms, "any way in which the labels change that the critic cannot imitate")


def _points(model: Any, rows: Given, seed: int) -> Array:
    if hasattr(model, "predict_proba"):
        scores = np.log(np.maximum(model.predict_proba(rows), 1e-12), dtype=np.float64)
    else:
        scores = class_scores(np.asarray(model.decision_function(rows), np.float64))
    if scores.shape[1] < 2 or not np.isfinite(scores).all():
        raise ValueError("The model must give a finite score for each of at least two classes.")
    scores -= scores.mean(axis=1, keepdims=True)
    places = scale(leading_components(rows, _DIRECTIONS, seed))
    return np.c_[scores / (scores.std() or 1), places, np.ones(len(scores))]
