"""A file's columns in the types of the frame that an estimator from Python was fitted on."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.tables import cells
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.table import Table

# The types of Python objects that a column may hold, as pandas calls them, and as they are read
_OBJECTS = {
    "object[boolean]": "boolean",
    "object[integer]": "Int64",
    "object[floating]": "float64",
    "object[mixed-integer-float]": "float64",
    "object[decimal]": "float64",
    "object[date]": "datetime64[ms]",
    "object[datetime]": "datetime64[ms]",
}


def number_columns(names: list[str], types: ColumnTypes) -> list[str]:
    return [n for n, name in zip(names, types.dtypes, strict=True) if _dtype(name).kind in "biufmM"]


def typed_frame(table: Table, names: list[str], types: ColumnTypes) -> pd.DataFrame:
    columns = zip(names, types.dtypes, types.categories, strict=True)
    return pd.DataFrame({name: _column(table, name, *rest) for name, *rest in columns})


def as_read(table: Table, name: str) -> pd.Series:
    """Return a column of vectors, or else its texts."""
    if pa.types.is_nested(table[name].type):
        return table[name].to_pandas()
    texts, codes = table.spellings(name)
    return pd.Series(np.array([*texts, np.nan], dtype=object)[codes], dtype=object)


def _dtype(name: str) -> Any:
    with suppress(TypeError):
        return pd.api.types.pandas_dtype(_OBJECTS.get(name, name))
    return np.dtype(object)


def _column(table: Table, name: str, dtype_name: Any, categories: Any) -> pd.Series:
    dtype = _dtype(dtype_name)
    if dtype.kind in "biufmM" and not (categories and dtype.kind in "mM"):
        values = _numbers(read_numbers(table, name, dates=dtype.kind == "M"), dtype)
        if dtype_name == "object[date]":
            return values.dt.date
        return values.astype(object).where(values.notna()) if dtype_name in _OBJECTS else values
    values = as_read(table, name)
    if not categories:
        return values.astype(dtype) if isinstance(dtype, pd.StringDtype) else values
    known = {cells.value_key(str(category)): category for category in categories}
    known |= {str(category): category for category in categories}
    texts = values.dropna().unique()
    return values.map({t: known.get(t, known.get(cells.value_key(t), t)) for t in texts})


def _numbers(numbers: Any, dtype: Any) -> pd.Series:
    """Whole numbers and flags stay floats where their type could not hold these."""
    values = pd.Series(numbers)
    if dtype.kind == "m":
        return pd.to_timedelta(values, "s").astype(dtype)
    if dtype.kind == "M":
        moments = pd.to_datetime(values, unit="D", utc=True).dt.round("ms")
        return moments.dt.tz_convert(getattr(dtype, "tz", None)).astype(dtype)
    with suppress(TypeError, ValueError):
        cast = values.astype(dtype)
        if dtype.kind == "f" or cast.astype(float).equals(values):
            return cast
    return values
