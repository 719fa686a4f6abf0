"""What the trees split on: a bounded number of dense columns, with one-hot runs made categories.

The runs are found in the numbers themselves, so it does not matter who encoded them.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import CACHED_VALUES, column_moments, row_blocks
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows

MOST_CODES = 255  # of one category, with 0 for none of its columns
_FEWEST_LEVELS = 3
_JUDGED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class TreeInputs:
    """Input ``places[i]`` is the sum of ``factors[i]`` times feature ``columns[i]``.

    The categories come first, and their factors are their codes.
    """

    columns: Annotated[Array, "ints[u]"]
    places: Annotated[Array, "ints[u]"]
    factors: Annotated[Array, "floats[u]"]
    n_categories: Annotated[int, "size[c]"]

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Of very many columns, keep those that go most with the outcome."""
        runs, alone = _runs_and_others(data.X, data.weight)
        if len(alone) > (most := defaults.current.tree_inputs):
            telling = _shares_explained(data.subsample(_JUDGED_ROWS))
            alone = np.sort(alone[np.argsort(-telling[alone], kind="stable")[:most]])
        groups = [*(run[: MOST_CODES - 1] for run in runs), *alone[:, None]]
        sizes = list(map(len, groups))
        factors = np.concatenate([np.arange(1.0, size + 1) for size in sizes])
        return cls(
            np.concatenate(groups), np.repeat(np.arange(len(groups)), sizes), factors, len(runs)
        )

    @property
    def width(self) -> int:
        return int(self.places[-1]) + 1

    def gather(self, X: Rows) -> Array:
        """Return a row of float64 for each input. A gap stays one."""
        shape = self.width, X.shape[1]
        summing = sparse.csr_matrix((self.factors, (self.places, self.columns)), shape)
        if sparse.issparse(X):
            return (summing @ X.T).toarray()
        inputs = np.empty((self.width, len(X)))
        for block in row_blocks(len(X), X.shape[1], CACHED_VALUES):
            inputs[:, block] = summing @ X[block].T
        return inputs

    def __check_stored__(self) -> None:
        require(len(self.columns) and self.columns.min() >= 0, "The trees must have columns.")
        are_in_order = self.places[0] == 0 and np.isin(np.diff(self.places), (0, 1)).all()
        require(are_in_order, "The trees' inputs must be in order.")


def _runs_and_others(X: Rows, weights: Array) -> tuple[list[Array], Array]:
    """Return each run of 0/1 columns of which no row has two, and most rows have one.

    Its commonest column comes first. Then come the other columns, but for those that are empty.
    """
    marks, is_quantity = _marks(X)
    is_used, means = np.diff(marks.indptr) > 0, weights @ marks / weights.sum()
    found: list[list[int]] = []
    taken = np.zeros(X.shape[0], bool)
    for column in np.flatnonzero(is_used & ~is_quantity).tolist():
        rows = marks.indices[marks.indptr[column] : marks.indptr[column + 1]]
        if not found or taken[rows].any():
            found.append([])
            taken[:] = False
        found[-1].append(column)
        taken[rows] = True
    runs = [
        np.array(run)[np.argsort(-means[run], kind="stable")]
        for run in found
        if len(run) >= _FEWEST_LEVELS and means[run].sum() > 0.5
    ]
    others = np.flatnonzero(is_used | is_quantity).tolist() or [0]
    return runs, np.setdiff1d(others, np.concatenate([[], *runs]))


def _marks(X: Rows) -> tuple[Rows, Array]:
    """Return where X is 1, by columns, and which columns have a value that is not 0 or 1."""
    blocks, is_quantity = [], np.zeros(X.shape[1], bool)
    for rows in [X] if sparse.issparse(X) else (X[block] for block in row_blocks(*X.shape)):
        blocks.append(sparse.csr_matrix(ones := rows == 1))
        is_quantity |= np.ravel(((rows != 0) != ones).sum(axis=0)) > 0
    return sparse.vstack(blocks, "csr").tocsc(), is_quantity


def _shares_explained(data: Dataset) -> Array:
    """Return a multiple of the outcome's variance that a line in each column explains."""
    X, y, shares = data.X, data.y, data.weight / data.weight.sum()
    outcomes = np.eye(y.max() + 1)[y] if y.dtype.kind == "i" else y[:, None]
    covariances = X.T @ (shares[:, None] * (outcomes - shares @ outcomes))
    variances = column_moments(X, data.weight)[1]
    return np.sum(covariances**2, axis=1) / np.where(variances > 0, variances, np.inf)
