"""Whether an estimator does better on new features than on the rows, beyond chance.

Both are cross-validated on the same folds. Among the rows that only one of them gets right, a sign
test gives the p-value. That speaks for the target only if it is like the source.
"""

from typing import Any

import numpy as np
from scipy import special

from shiftmatch.base import defaults
from shiftmatch.base.rows import content_keys, take_rows
from shiftmatch.base.splits import folds
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.warn import silenced
from shiftmatch.base.wrapped import PARTIAL_FIT_ERRORS, ask, fold_models

_FOLDS = 3


def features_help(estimator: Any, features: Array, rows: Rows, y: Array, weights: Array) -> bool:
    """Equal rows are held out together, and count once."""
    codes, keys = np.unique(y, return_inverse=True)[1], content_keys(rows)
    numbers = folds(codes, _FOLDS, keys)
    counted = np.unique(keys + 1j * codes, return_index=True)[1]
    try:
        new, old = (
            _are_right(estimator, X, y, weights, numbers)[counted] for X in (features, rows)
        )
    except PARTIAL_FIT_ERRORS:  # the estimator may not manage with fewer rows
        return False
    losses, n_disputed = np.count_nonzero(old & ~new), np.count_nonzero(old != new)
    return bool(special.bdtr(losses, n_disputed, 0.5) < defaults.current.evidence_level)


def _are_right(estimator: Any, X: Rows, y: Array, weights: Array, numbers: Array) -> Array:
    is_right = np.zeros(len(y), bool)
    with silenced():  # the fit on all rows gives any warning that matters
        for held, model in fold_models(estimator, X, y, weights, numbers):
            is_right[held] = ask(model, "predict", take_rows(X, held)) == y[held]
    return is_right
