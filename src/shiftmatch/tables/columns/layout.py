"""Where each column's features lie: the numbers, then the other columns, then the derived ones."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from shiftmatch.base.types import Rows
from shiftmatch.tables.columns.column import Column
from shiftmatch.tables.columns.derived import clipped
from shiftmatch.tables.columns.numeric import NumericColumn
from shiftmatch.tables.table import Table

_WIDEST_DENSE_CATEGORIES = 256


def of_kind(columns: Sequence[Column], *kinds: str) -> list[Column]:
    return [column for column in columns if column.kind in kinds]


def names_of(columns: Sequence[Column], *kinds: str) -> list[str]:
    return [column.name for column in of_kind(columns, *kinds)]


def numeric(columns: Sequence[Column]) -> list[NumericColumn]:
    return [column for column in columns if isinstance(column, NumericColumn)]


def others(columns: Sequence[Column]) -> list[Column]:
    """Return the columns that have features, but for the numeric ones."""
    return [column for column in columns if column.width and column.kind != "numeric"]


def marked(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.marks_gaps]


def needed(columns: Sequence[Column]) -> list[str]:
    """Return the names of the columns that the features are made from."""
    return [column.name for column in columns if column.width or column.marks_gaps]


def spans(columns: Sequence[Column]) -> list[tuple[str, slice]]:
    """Return each run of features, with its column's name."""
    widths = [(column.name, column.width) for column in (*numeric(columns), *others(columns))]
    widths += [(column.name, 1) for column in (*_with_clipping(columns), *marked(columns))]
    edges = pairwise(accumulate((width for _, width in widths), initial=0))
    return [(name, slice(*ends)) for (name, _), ends in zip(widths, edges, strict=True)]


def feature_names(columns: Sequence[Column]) -> list[str]:
    names = [name for c in (*numeric(columns), *others(columns)) for name in c.feature_names()]
    names += [f"{column.name}_clipped" for column in _with_clipping(columns)]
    return names + [f"{column.name}_missing" for column in marked(columns)]


def is_sparse(columns: Sequence[Column]) -> bool:
    n_levels = sum(column.width for column in of_kind(columns, "categorical"))
    return bool(of_kind(columns, "text")) or n_levels > _WIDEST_DENSE_CATEGORIES


def joined(columns: Sequence[Column], table: Table, numbers: Rows, blocks: list[Rows]) -> Rows:
    """Return all the features, given the scaled numbers and a block for each of `others`."""
    blocks = [block * column.weight for block, column in zip(blocks, others(columns), strict=True)]
    derived = [clipped(c.numbers(table), c.clipping) for c in _with_clipping(columns)]
    derived += [column.gaps(table) for column in marked(columns)]
    blocks += [np.column_stack(derived).astype(numbers.dtype)] if derived else []
    parts = [part for part in (numbers, *blocks) if part.shape[1]] or [numbers]
    if is_sparse(columns):
        return sparse.hstack(list(map(sparse.csr_matrix, parts)), format="csr")
    if not blocks:
        return numbers
    return np.hstack([part.toarray() if sparse.issparse(part) else part for part in parts])


def with_gaps(columns: Sequence[Column], table: Table, rows: Rows) -> Rows:
    """Return a table's features, with NaN again where a number was filled in."""
    gaps = [column.gaps(table) for column in numeric(columns)]
    if not any(map(np.any, gaps)):
        return rows
    features, places = np.nonzero(gaps)
    values = np.full(len(places), np.nan, rows.dtype)
    holes = sparse.csr_matrix((values, (places, features)), rows.shape)
    return rows + (holes if sparse.issparse(rows) else holes.toarray())


def _with_clipping(columns: Sequence[Column]) -> list[NumericColumn]:
    return [column for column in numeric(columns) if column.clipping is not None]
