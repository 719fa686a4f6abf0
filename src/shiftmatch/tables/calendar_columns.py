"""Columns that only restate a row's batch or its date, such as the month's name or the year.

They differ between batches by definition, so they are no sign of a shift. A number that changes
with the month, such as an interest rate, is not one of them.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array
from shiftmatch.tables.batch_names import BatchNames
from shiftmatch.tables.table import Table

_ROWS = 2000
_FEWEST_VALUES = 3  # two may follow the calendar by chance, unless they spell it
_LINEAR = 0.99999


def restating_columns(columns: Mapping[Any, pd.Series], batches: BatchNames) -> list[Any]:
    """``batches`` are of one table, whose values ``columns`` have."""
    rows = _sample(batches)
    return _restating({name: values.iloc[rows] for name, values in columns.items()}, batches, rows)


def restating_in_table(table: Table, by: str, batches: BatchNames) -> list[str]:
    rows = _sample(batches)
    sample, columns = table.take(rows), {}
    for name in table.names:
        if name != by and not table.is_unreadable(name) and not table[name].type.num_fields:
            texts, codes = sample.spellings(name)
            columns[name] = pd.Series(np.array([*texts, None], object)[codes])
    return _restating(columns, batches, rows)


def _sample(batches: BatchNames) -> Array:
    return spaced_rows(np.flatnonzero(batches.names[0] != ""), _ROWS)


def _restating(sampled: Mapping[Any, pd.Series], batches: BatchNames, rows: Array) -> list[Any]:
    (names,), (order,) = batches.names, batches.order
    fields = _fields(order[rows], names[rows], batches.are_periods)
    return [name for name, values in sampled.items() if _restates(values, fields)]


def _fields(order: Array, names: Array, are_dates: bool) -> pd.DataFrame:
    if not are_dates:
        numbers = pd.to_numeric(names, errors="coerce")
        return pd.DataFrame({"batch": names, "number": numbers})
    days = pd.to_datetime(np.floor(order), unit="D")
    parts = "year", "quarter", "month", "day", "day_of_year", "day_of_week"
    fields = pd.DataFrame({part: getattr(days, part) for part in parts})
    return fields.assign(
        batch=names,
        week=days.isocalendar()["week"].to_numpy(int),
        time=order,
        date=np.floor(order),
        months=12 * days.year + days.month,
        year_month=100 * days.year + days.month,
        month_name=days.month_name().str[:3].str.lower(),
    )


def _restates(values: pd.Series, fields: pd.DataFrame) -> bool:
    is_filled = values.notna().to_numpy()
    values, fields = values[is_filled], fields[is_filled]
    if len(values) < 2 * _FEWEST_VALUES:
        return False
    texts = values.astype(object).map(str).to_numpy()
    has_many, numbers = len(set(texts)) >= _FEWEST_VALUES, pd.to_numeric(texts, errors="coerce")
    if np.isfinite(numbers).all():
        known = fields.select_dtypes("number").to_numpy(float).T
        with np.errstate(all="ignore"):
            is_linear = has_many and np.any(np.abs(np.corrcoef(numbers, known)[0, 1:]) > _LINEAR)
        return bool(is_linear or (known == numbers).all(axis=1).any())
    if len(set(texts)) > len(texts) / 2:
        return False
    pairs = fields.assign(text=texts)
    for part in fields.columns.intersection(["batch", "year", "quarter", "month", "day_of_week"]):
        found = pairs.drop_duplicates([part, "text"])
        if not found[part].is_unique:
            continue
        # A season is not one to one with the month, but comes back with it.
        recurs = part == "month" and found["text"].nunique() > 1 and _has_recurred(fields)
        spelt = found["month_name" if part == "month" else part].astype(str)
        is_spelt = all(
            word in text.lower() for word, text in zip(spelt, found["text"], strict=True)
        )
        if recurs or (found["text"].is_unique and (has_many or is_spelt)):
            return True
    return False


def _has_recurred(fields: pd.DataFrame) -> bool:
    return bool(fields["months"].nunique() > fields["month"].nunique())
