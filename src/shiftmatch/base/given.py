"""Rows as the caller gave them: a data frame keeps its names, categories and gaps.

Only the shape is checked here. Whoever reads the values judges them.
"""

from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.base.frames import as_pandas, computed, is_frame, is_pandas, is_polars
from shiftmatch.base.nested import is_from, nested_estimators
from shiftmatch.base.records import are_records, records_frame
from shiftmatch.base.rows import stack_rows, take_rows
from shiftmatch.base.types import Array, Given, RowsLike
from shiftmatch.base.validation import (
    align_rows,
    check_recorded_columns,
    check_rows,
    check_sparse_structure,
    recorded_names,
)


def check_given(X: RowsLike, name: str) -> Given:
    """Return X in a form whose rows can be counted and selected, copying only if it must."""
    X = computed(X)
    if sparse.issparse(X):
        check_sparse_structure(X, name)
    elif not (isinstance(X, np.ndarray) or is_frame(X)):
        X = _as_array(X, name)
    is_documents = len(X.shape) == 1 and getattr(X.dtype, "kind", "O") in "OSUT"
    if 0 in X.shape or not (len(X.shape) == 2 or is_documents):
        check_rows(X, name)  # raises, and says what is wrong with the shape
    return X.tocsr() if sparse.issparse(X) else X


def check_new_given(estimator: Any, X: RowsLike, optional: Collection[str] = ()) -> Given:
    """Check new rows against the columns that ``estimator`` recorded, and give them its types.

    A dict need not have the ``optional`` columns.
    """
    types = getattr(estimator, "column_types_", None)
    if are_records(X) and hasattr(estimator, "n_features_in_"):  # or else its fit was of dicts
        X = records_frame(X, recorded_names(estimator), optional)
        X = X if types is None else types.cast(X)
    else:
        X = check_given(X, "X")
        check_recorded_columns(estimator, X)
    return X if types is None else types.applied(X)


def as_readable_by(estimator: Any, X: Given) -> Given:
    """Return polars' categories as pandas', for a booster: LightGBM would abort the process."""
    if not is_polars(X):
        return X
    parts = [
        *nested_estimators(estimator.estimator if type(estimator) is FrozenEstimator else estimator)
    ]
    is_direct = not any(isinstance(part, Pipeline) and len(part) > 1 for part in parts)
    has_booster = any(is_from(part, "lightgbm", "xgboost", "catboost") for part in parts)
    has_categories = any(
        kind in (nw.Categorical, nw.Enum) for kind in nw.from_native(X).schema.dtypes()
    )
    return as_pandas(X) if is_direct and has_booster and has_categories else X


def is_table(X: Given) -> bool:
    """Whether the rows are a data frame, documents, or an array with text."""
    if sparse.issparse(X):
        return False
    if is_frame(X) or len(X.shape) == 1:
        return True
    return X.dtype.kind in "OSUT" and any(isinstance(cell, str) for cell in X.flat)


def take_given(X: Given, rows: Array) -> Given:
    """Select rows by a mask or by position. A mask's unbroken run of an array is a view."""
    if rows.dtype != bool:
        return _safe_indexing(X, rows)
    if not is_frame(X):
        return take_rows(X, rows)
    return X if rows.all() else _safe_indexing(X, np.flatnonzero(rows))


def stack_given(*parts: Given) -> Given:
    """Put rows with the same columns one under another: sparse if any are, else like the first."""
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return stack_rows(*align_rows(*(check_rows(part, "X") for part in parts)))
    if not is_frame(first := parts[0]):
        return np.concatenate([np.asarray(part) for part in parts])
    frames = [part if is_frame(part) else _like(first, np.asarray(part)) for part in parts]
    if is_pandas(first):
        return _stack_pandas(list(map(as_pandas, frames)))
    types = ColumnTypes.of(first)
    assert types is not None
    polars = nw.get_native_namespace(first)  # narwhals' own concat needs equal types
    return polars.concat(map(types.applied, frames), how="vertical_relaxed")


def _as_array(X: RowsLike, name: str) -> Array:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} is not usable: {error}") from None
    # NumPy turns the numbers that stand beside text into text.
    return np.asarray(X, dtype=object) if array.dtype.kind in "SU" else array


def _stack_pandas(frames: list[Given]) -> Given:
    import pandas as pd  # the caller has; for everyone else it would only slow the import

    first = frames[0]
    repeats_labels = first.index.append([frame.index for frame in frames[1:]]).has_duplicates
    stacked = pd.concat(frames, ignore_index=repeats_labels)
    # pandas gives up a column's categories unless all parts have the same ones.
    for position, dtype in enumerate(first.dtypes if first.ndim == 2 else ()):
        if isinstance(dtype, pd.CategoricalDtype):
            values = stacked.iloc[:, position].astype(object)
            added = [value for value in values.dropna().unique() if value not in dtype.categories]
            categories = [*dtype.categories, *added] if added else dtype.categories
            stacked.isetitem(
                position, values.astype(pd.CategoricalDtype(categories, dtype.ordered))
            )
    return stacked


def _like(frame: Given, values: Array) -> Given:
    frame = as_pandas(frame.head(0))
    names = {"columns": frame.columns} if frame.ndim == 2 else {"name": frame.name}
    return type(frame)(values, **names).infer_objects()
