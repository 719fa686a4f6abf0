"""The arguments of `assess` that say more of each row: its group and its batch."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from shiftmatch.base.domains import numbered_groups
from shiftmatch.base.frames import as_pandas, column_names, computed, is_pandas
from shiftmatch.base.types import Array, Given
from shiftmatch.base.validation import check_choice
from shiftmatch.tables.batch_names import PERIODS, BatchNames, are_dated, batch_codes, batch_names
from shiftmatch.tables.batch_rows import BatchRows
from shiftmatch.tables.calendar_columns import restating_columns
from shiftmatch.tables.io.typed import frame_table
from shiftmatch.tables.options import Notes, ReadOptions, in_python_terms


def per_row(
    given: Any, parts: list[Given], name: str, first_will_do: bool = False
) -> list[pd.Series | None]:
    """Return each part's values, from a column's name or from one value for each row.

    With ``first_will_do``, the values may be for the first part alone.
    """
    if isinstance(given, str):
        found = [_column(X, given) for X in parts]
        if all(values is None for values in found):
            raise ValueError(f"{name} names the column {given!r}, which the rows do not have.")
        return found
    given = computed(given)
    if np.ndim(given) != 1:
        raise ValueError(f"{name} must be a column's name, or have one value for each row.")
    values = pd.Series(given)
    sizes = [X.shape[0] for X in parts]
    ends = np.cumsum(sizes).tolist()
    if len(values) != ends[-1] and not (first_will_do and len(values) == ends[0]):
        raise ValueError(
            f"{name} must be a column's name, or have a value for each of "
            f"{' + '.join(f'{size:,}' for size in sizes)} rows; got {len(values):,}."
        )
    return [
        values.iloc[end - size : end] if end <= len(values) else None
        for end, size in zip(ends, sizes, strict=True)
    ]


def group_codes(parts: list[pd.Series | None]) -> Array | None:
    """A row without a name is a group by itself."""
    known = [part.astype(object) for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    return numbered_groups(pd.concat(known).to_numpy())


def batches_of(by: Any, every: str | None, parts: list[Given]) -> BatchRows:
    """Dates are grouped into periods. Other batches keep the caller's own values as their names."""
    check_choice(every, "every", (None, *PERIODS))
    found = per_row(by, parts, "by")
    if any(values is None for values in found):
        raise ValueError(f"X_target and X_target_labeled must both have the column {by!r}.")
    values = pd.concat(found, ignore_index=True)
    title = by if isinstance(by, str) else str(values.name or "batch")
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.tz_localize(None)  # the caller's own calendar
    with in_python_terms():
        table = frame_table(values.to_frame(title), "by", ReadOptions())
        batches = batch_names([table], table.names[0], every, Notes())
        batches = batches if batches.are_periods else _as_given(values)
        codes, names = batch_codes(batches, title)
    if every is None and values[codes >= 0].nunique() == len(names):
        names = values[codes >= 0].groupby(codes[codes >= 0]).first().tolist()
    columns = {}
    if all(column_names(X) for X in parts):
        columns = dict(pd.concat(list(map(as_pandas, parts)), ignore_index=True).items())
    return BatchRows(title, codes, names, [title, *map(str, restating_columns(columns, batches))])


def _as_given(values: pd.Series) -> BatchNames:
    """Words come as they are met, and anything else in its own order."""
    are_words = values.dtype != "category" and all(isinstance(v, str) for v in values.dropna())
    order, distinct = pd.factorize(values, sort=not are_words or are_dated(values.dropna()))
    texts = [str(value) or repr(value) for value in distinct]
    return BatchNames([np.array([*texts, ""], object)[order]], [order], are_periods=False)


def without_columns(X: Given, names: list[str]) -> Given:
    present = [name for name in names if name in (column_names(X) or ())]
    if not present:
        return X
    return X.drop(columns=present) if is_pandas(X) else nw.from_native(X).drop(present).to_native()


def _column(X: Given, name: str) -> pd.Series | None:
    if name not in (column_names(X) or ()):
        return None
    return X[name] if is_pandas(X) else nw.from_native(X)[name].to_pandas()
