"""A few coordinates for rows of any kind, for work that needs only to know which are alike."""

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale
from sklearn.utils.extmath import randomized_svd

from shiftmatch.base.given import is_table
from shiftmatch.base.types import Array, Given, Rows
from shiftmatch.base.validation import check_magnitude, check_rows
from shiftmatch.base.warn import silenced
from shiftmatch.tables.encoder import TableEncoder

_FARTHEST = 5  # deviations


def leading_components(X: Given, count: int, seed: int, *, is_encoded: bool = False) -> Array:
    """Return the rows along at most ``count`` principal directions. Gaps are filled."""
    rows = _features(X, is_encoded)
    if sparse.issparse(rows):
        # Centring would fill the matrix. More directions take in the mean, which is removed below.
        rows = _projected(rows, count + 8, seed)
    return _projected(rows - rows.mean(axis=0), count, seed)


def _features(X: Given, is_encoded: bool) -> Rows:
    with silenced(), config_context(transform_output="default"):
        if is_table(X):
            return TableEncoder().fit_transform(X)
        rows = check_rows(X, "X", gaps=True)
        check_magnitude(rows, "X")
        rows = SimpleImputer(keep_empty_features=True).fit_transform(rows)
        is_ready = is_encoded or sparse.issparse(rows)
        return rows if is_ready else scale(rows).clip(-_FARTHEST, _FARTHEST)


def _projected(rows: Rows, count: int, seed: int) -> Array:
    left, lengths, _ = randomized_svd(rows, min(count, *rows.shape), random_state=seed)
    return (left * lengths).astype(np.float64)
