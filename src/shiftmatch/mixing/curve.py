"""The target error as a function of α."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor

from shiftmatch.base.given import check_new_given
from shiftmatch.base.outcomes import check_numbers
from shiftmatch.base.types import Array, RowsLike
from shiftmatch.base.validation import check_labels
from shiftmatch.base.wrapper import wrapper_domains
from shiftmatch.mixing.alpha import AlphaWeightedClassifier, AlphaWeightedRegressor
from shiftmatch.mixing.path import ALPHA_GRID, check_alphas, path_losses
from shiftmatch.svm.linear import WeightedLinearSVC


def alpha_error_curve(
    X: RowsLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    X_target_labeled: RowsLike,
    y_target: ArrayLike,
    X_test: RowsLike,
    y_test: ArrayLike,
    alphas: ArrayLike | None = None,
    estimator: Any = None,
) -> tuple[Array, Array]:
    """Return the α-weighted learner's test error at each α.

    A `WeightedLinearSVC` starts each fit from the one before, so give the α in order. To choose α
    without test labels, use ``AlphaWeightedClassifier(alpha="cv")``.

    Parameters
    ----------
    X, y, sample_weight, X_target_labeled, y_target
        As in `AlphaWeightedClassifier.fit`.
    X_test, y_test
        Further labelled target rows, which are only scored.
    alphas : array-like, optional
        By default 0, 0.1, …, 1.
    estimator : classifier or regressor, optional
        By default ``WeightedLinearSVC()``.

    Returns
    -------
    alphas, errors : ndarray
        The error rate, or for a regressor the mean squared error.
    """
    classify = estimator is None or not is_regressor(estimator)
    model = (AlphaWeightedClassifier if classify else AlphaWeightedRegressor)(estimator)
    target = {"X_target_labeled": X_target_labeled, "y_target": y_target}
    domains = wrapper_domains(model, X, y, sample_weight, **target)
    grid = check_alphas(ALPHA_GRID if alphas is None else alphas)

    rows = check_new_given(model, X_test)
    labels = check_labels(y_test, rows.shape[0], "y_test")
    if not classify:
        labels = check_numbers(labels, "y_test")
    elif not set(labels.tolist()) & set(domains.y.tolist()):
        raise ValueError("y_test has no label in common with y and y_target.")
    template = WeightedLinearSVC() if estimator is None else estimator
    losses = path_losses(template, domains, grid, rows, labels, classify=classify)
    return grid, np.array([loss.mean() for loss in losses])
