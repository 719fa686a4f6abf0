"""Dates in the usual spellings, and without guessing at 01/02/2024."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import pandas as pd

from shiftmatch.base.warn import silenced
from shiftmatch.tables import cells

_YEAR_LAST = re.compile(r"(?:[a-z]+,? )?(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)(.*)", re.I)
_SECONDS_A_DAY = 86_400
_FIRST_YEAR = 1969  # that two digits stand for, as in POSIX


def day_readings(text: str) -> dict[bool, float]:
    """Return a date's days since 1970, under whether the day comes before the month."""
    if not (match := _YEAR_LAST.fullmatch(text)):
        days = _days(text)
        return {} if days is None else {True: days, False: days}
    first, mark, second, digits, rest = match.groups()
    year = int(digits) if len(digits) == 4 else _FIRST_YEAR + (int(digits) - _FIRST_YEAR) % 100
    orders = {True: (second, first)} | ({} if mark == "." else {False: (first, second)})
    found = {
        day_first: _days(f"{year:04}-{month:0>2}-{day:0>2}{rest}")
        for day_first, (month, day) in orders.items()
        if int(month) <= 12
    }
    return {day_first: days for day_first, days in found.items() if days is not None}


def proven_order(texts: Iterable[str]) -> bool | None:
    """Return whether the day comes first, or None if the texts prove neither or both."""
    proofs = map(day_readings, filter(_YEAR_LAST.fullmatch, texts))
    orders = {order for found in proofs if len(found) == 1 for order in found}
    return orders.pop() if len(orders) == 1 else None


def _days(text: str) -> float | None:
    moment = None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        with suppress(ValueError, OverflowError), silenced():  # of unknown time zones
            moment = pd.Timestamp(text).to_pydatetime() if cells.is_date(text) else None
    if moment is None:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _SECONDS_A_DAY
