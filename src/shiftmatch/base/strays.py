"""Rows so remote that a few of them would set the basis and the bandwidth alone."""

import numpy as np
from scipy import sparse

from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import CACHED_VALUES, row_blocks, spaced_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_magnitude
from shiftmatch.base.warn import warn

_FEWEST_ROWS = 20
# A quantile of the distances from the middle, and the factor past it at which a row is a stray.
_REACHES = ((0.95, 10), (0.75, 100))


def find_strays(
    X: Rows, judged: Array, groups: list[Array], what: str, effect: str = "are not used for fitting"
) -> Array:
    """Mark the strays among the ``judged`` rows, and warn of them.

    Each of ``groups`` sorts the rows, as by class. A group that is remote as a whole is kept.
    """
    if judged.sum() < _FEWEST_ROWS:
        return np.zeros_like(judged)
    distances = _distances(X)
    reaches = [far * np.quantile(distances[judged], q, method="lower") for q, far in _REACHES]
    stray = judged & (distances > min(filter(None, reaches), default=np.inf))
    for group in groups if stray.any() else ():
        codes = np.unique(group, return_inverse=True)[1]
        stray &= (2 * np.bincount(codes, stray) <= np.bincount(codes, judged))[codes]
    if stray.any():
        warn(
            f"{stray.sum():,} of the {what} rows, first number {stray.argmax():,}, lie over 10 "
            f"times as far out as nearly all others, and {effect}. Do they hold a code for missing "
            "values?"
        )
    return stray


def _distances(X: Rows) -> Array:
    if sparse.issparse(X):
        return np.sqrt(np.asarray(X.multiply(X).sum(axis=1)).ravel())
    centre = np.median(spaced_rows(X, 15), axis=0)
    blocks = (X[rows] - centre for rows in row_blocks(len(X), X.shape[1], CACHED_VALUES))
    return np.sqrt(np.concatenate([np.einsum("ij,ij->i", b, b) for b in blocks]))


def without_strays(data: Dataset, unlabelled: Dataset) -> tuple[Dataset, Dataset]:
    """Refuse rows that are too large, and leave out those that lie very far from the rest."""
    check_magnitude(data.X, "X")
    data = data.hiding(find_strays(data.X, data.weight > 0, [data.y, data.domain], "labelled"))
    if not len(unlabelled):
        return data, unlabelled
    check_magnitude(unlabelled.X, "X_target")
    strays = find_strays(unlabelled.X, np.ones(len(unlabelled), bool), [], "target")
    return data, unlabelled.where(~strays)
