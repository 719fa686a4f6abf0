"""Tables whose columns already have types, such as data frames."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from shiftmatch.base.frames import computed, is_polars
from shiftmatch.tables import cells
from shiftmatch.tables.gaps import tidy_column
from shiftmatch.tables.options import ReadOptions
from shiftmatch.tables.table import Table, final_names


def frame_table(frame: Any, origin: str, options: ReadOptions) -> Table:
    """Return a pandas, polars or Arrow frame as a table, whose rows count from 0."""
    frame = frame if isinstance(frame, pa.Table) else computed(frame)
    index: frozenset[str] = frozenset()
    if isinstance(frame, pd.DataFrame):
        names, columns = frame.columns, [_from_pandas(series) for _, series in frame.items()]
    elif isinstance(frame, pa.Table):
        names, columns, index = frame.column_names, frame.columns, index_of(frame.schema)
    elif is_polars(frame):
        names = frame.columns
        columns = list(map(_from_polars, nw.from_native(frame).iter_columns()))
    else:
        raise TypeError(f"{origin} must be a path or a data frame, not {type(frame).__name__}.")
    table = typed_table(list(map(str, names)), columns, origin, options, start=0)
    if not len(table):
        raise ValueError(f"{origin} has no rows.")
    coded = (
        name
        for name, column in zip(table.names, columns, strict=True)
        if pa.types.is_dictionary(column.type) and not column.type.ordered
    )
    return replace(table, index=index, coded=frozenset(coded))


def index_of(schema: Any) -> frozenset[str]:
    stored = (schema.pandas_metadata or {}).get("index_columns", ())
    return frozenset(name for name in stored if isinstance(name, str) and name in schema.names)


def _from_pandas(series: pd.Series) -> Any:
    dtype = series.cat.categories.dtype if series.dtype == "category" else series.dtype
    if not isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):  # Arrow keeps only their innards
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):  # mixed objects
            return pa.array(series)
    objects = series.astype(object)
    texts = {cell for cell in objects if isinstance(cell, str)}
    gaps = cells.gap_words(ReadOptions()) | cells.GAPS_AMONG_NUMBERS
    are_numbers = all(text.strip().lower() in gaps or cells.readings(text) for text in texts)
    spelt = objects.map(partial(_spelt, among_numbers=are_numbers), na_action="ignore")
    return pa.array(spelt, pa.large_string())


def _spelt(cell: Any, among_numbers: bool) -> str:
    """A true number is written without a decimal mark, since the texts may have another."""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if not (among_numbers and isinstance(cell, float | np.floating | Decimal) and "." in str(cell)):
        return str(cell)
    exponent = int(Decimal(str(cell)).as_tuple().exponent)
    return f"{Decimal(str(cell)).scaleb(-exponent)}e{exponent:+03}"


def _from_polars(series: nw.Series[Any]) -> Any:
    is_object = series.dtype == nw.Object
    return _from_pandas(pd.Series(series.to_list())) if is_object else series.to_arrow()


def typed_table(
    names: list[str], columns: list[Any], origin: str, options: ReadOptions, start: int = 1
) -> Table:
    if not columns:
        raise ValueError(f"{origin} has no columns.")
    names, tidied, unreadable = final_names(names, origin, options), [], {}
    for name, column in zip(names, columns, strict=True):
        try:
            tidied.append(tidy_column(_plain(column, options), cells.gap_words(options, name)))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            unreadable[name] = str(column.type)
            tidied.append(pa.nulls(len(column), pa.large_string()))
    lines = np.arange(start, start + len(columns[0]))
    return Table(
        origin, names, tidied, lines, decimal=options.decimal or ".", unreadable=unreadable
    )


def _plain(column: Any, options: ReadOptions) -> Any:
    """Return numbers, text or lists of numbers, the same however the values are stored."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(column.storage, options)
    if pa.types.is_dictionary(kind):
        return _plain(column.dictionary, options).take(column.indices)
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return column.cast(pa.large_string()).cast(pa.float64())  # the direct cast rounds twice
    if pa.types.is_float16(kind):  # so coarse that only its shortest spelling equals other files'
        return pa.array(column.to_numpy(zero_copy_only=False).astype(str).astype(np.float32))
    if pa.types.is_duration(kind) and not options.raw_durations:
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_fixed_size_binary(kind) and kind.byte_width == 16:
        return pa.array(
            [cell and str(UUID(bytes=cell)) for cell in column.to_pylist()], pa.large_string()
        )
    return column
