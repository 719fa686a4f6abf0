"""The batch that a column puts each row in: a name, or a date's period."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.columns import categorical
from shiftmatch.tables.numbers import parse_numbers
from shiftmatch.tables.options import Notes, option, quoted
from shiftmatch.tables.table import Table

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_YEAR_FIRST = re.compile(r"(19|20)\d\d\D")
_MOST_BATCHES = 200
_PLENTY = 40  # periods; by default they are the shortest that make no more


class BatchNames(NamedTuple):
    """The lists have an array for each table."""

    names: list[Array]  # "" for a gap
    order: list[Array]  # numbers by which to sort: dates and numbers rise, and names come as met
    are_periods: bool  # then the order is in days since 1970


def batch_names(tables: list[Table], column: str, every: str | None, notes: Notes) -> BatchNames:
    texts = [text for table in tables for text in table.spellings(column)[0]]
    parsed = [parse_numbers(table, column, dates=True) for table in tables]
    values, are_words = map(np.concatenate, zip(*parsed, strict=True))
    are_dates = bool(texts) and all(map(cells.is_date, texts)) and not are_words.any()
    if are_dates:
        names = _periods(pd.to_datetime(np.floor(values), unit="D"), column, every, notes)
    elif every is not None:
        raise ValueError(f"{option('every')} needs dates in column {quoted(column)}.")
    else:
        spellings = categorical.commonest_spellings(tables, column, False) | {"": ""}
        keys = np.concatenate([categorical.categories_of(t, column, False) for t in tables])
        names = np.array([spellings[key] for key in keys], object)
    order = np.arange(len(names)) if are_words.any() else values
    if are_words.any() and are_dated(names[names != ""]):
        order = np.unique(names, return_inverse=True)[1]
    ends = np.cumsum(list(map(len, tables)))[:-1]
    return BatchNames(np.split(names, ends), np.split(order, ends), are_dates)


def are_dated(names: Iterable[str]) -> bool:
    """Whether all begin with a year, as 2026-03 and 2026Q1 do, and so sort in time."""
    return all(map(_YEAR_FIRST.match, set(names)))


def batch_codes(batches: BatchNames, column: str) -> tuple[Array, list[Any]]:
    """Return the number of each row's batch in the last table, or −1, and the names in order."""
    names, order = batches.names[-1], batches.order[-1]
    ranked = pd.Index(pd.unique(names[np.argsort(order, kind="stable")])).drop("", errors="ignore")
    if len(ranked) > _MOST_BATCHES:
        raise ValueError(
            f"Column {quoted(column)} would make {len(ranked):,} batches, and the limit is "
            f"{_MOST_BATCHES}. Dates can be grouped into longer periods."
        )
    if ranked.empty:
        raise ValueError(f"Column {quoted(column)} has no values, so it makes no batches.")
    return ranked.get_indexer(names), ranked.tolist()


def _periods(days: pd.DatetimeIndex, column: str, every: str | None, notes: Notes) -> Array:
    if every is None:
        few = (name for name, code in PERIODS.items() if days.to_period(code).nunique() <= _PLENTY)
        every = next(few, "year")
        sentence = f"The dates in {quoted(column)} are grouped by {every} (see --every)."
        notes.add(sentence, routine=True)
    codes, periods = pd.factorize(days.to_period(PERIODS[every]))
    return np.array([*map(str, periods), ""], dtype=object)[codes]
