"""A column's values as numbers, however they are spelt, and without guessing at 1,234."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.dates import day_readings
from shiftmatch.tables.notation import notation_of, without_unit
from shiftmatch.tables.options import Notation, option, quoted
from shiftmatch.tables.table import Table

_TRIED_CELLS = 100
LARGEST = 1e150  # the square must still be finite


def parse_numbers(table: Table, name: str, *, dates: bool = False) -> tuple[Array, Array]:
    """Return the values, NaN where there is none, and a mask of the cells that are not numbers.

    A duration counts as its seconds. With ``dates``, a date counts as its days since 1970.
    """
    if (name, dates) not in table.parsed:
        table.parsed[name, dates] = _parse(table, name, dates)
    return table.parsed[name, dates]


def _parse(table: Table, name: str, dates: bool) -> tuple[Array, Array]:
    column, is_text = table[name], table.holds_text(name)
    notation = notation_of(table, name)
    # Arrow's parser is far faster, and right unless a point may group thousands.
    if (
        not is_text
        or notation.decimal == "."
        or not pc.any(pc.match_substring(column, ".")).as_py()
    ):
        column = without_unit(column, notation.unit) if is_text else column
        if is_text and notation.decimal == ",":
            column = pc.replace_substring(column, ",", ".")
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            column[:_TRIED_CELLS].cast(pa.float64(), safe=False)  # failing is slow, for each cell
            values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            return values, np.zeros(len(table), dtype=bool)

    texts, codes = table.spellings(name)
    values, unreadable = np.full(len(texts) + 1, np.nan), np.zeros(len(texts) + 1, dtype=bool)
    for index, text in enumerate(texts):
        try:
            value = _value(text, notation, dates)
        except ValueError as error:
            place = table.place(int(np.argmax(codes == index)), name)
            raise ValueError(f"{place}: {quoted(text)} {error}") from None
        values[index], unreadable[index] = np.nan if value is None else value, value is None
    return values[codes], unreadable[codes]


def _value(text: str, notation: Notation, dates: bool) -> float | None:
    """Return NaN for a gap, and None for what is no number."""
    if numbers := cells.readings(text.removesuffix(notation.unit)):
        if len(meanings := sorted(set(numbers.values()), key=abs)) == 1:
            return meanings[0]
        if notation.decimal is None:
            raise ValueError(
                f"may be {meanings[0]:g} or {meanings[1]:g}. "
                f"Say which with {option('decimal', '.')} or {option('decimal', ',')}."
            )
        return numbers[notation.decimal]
    if dates and (days := day_readings(text)):
        if len(set(days.values())) == 1:
            return days.popitem()[1]
        if notation.day_first is None:
            raise ValueError(
                "may have the day or the month first, and the other dates do not settle it. Write "
                "them as 2024-12-31."
            )
        return days[notation.day_first]
    if (duration := cells.seconds(text)) is not None:
        return duration
    word = cells.fold(text)
    return np.nan if word in cells.GAPS_AMONG_NUMBERS else cells.TRUTH_VALUES.get(word)


def read_numbers(table: Table, name: str, advice: str = "", *, dates: bool = False) -> Array:
    """Return a column that must hold numbers, with NaN for its gaps."""
    values, unreadable = parse_numbers(table, name, dates=dates)
    bad = unreadable | (np.abs(values) > LARGEST)
    if bad.any():
        row = int(bad.argmax())
        text = table.texts(name)[row]
        fault = "is not a number" if unreadable[row] else "is infinite or too large"
        if dates and cells.is_date(text):
            fault = "is no valid date"
        raise ValueError(
            f"{table.place(row, name)}: {quoted(text)} {fault}. "
            f"If it means no value, pass {option('missing', text)}.{advice}"
        )
    return values


def vector_lengths(table: Table, name: str) -> Array:
    """Return the length of each cell's list, which is 0 for a gap."""
    return pc.list_value_length(_lists(table, name)).fill_null(0).to_numpy()


def read_vectors(table: Table, name: str, width: int) -> Array:
    """Return a column of lists as a matrix, with NaN for its gaps."""
    lengths, entries = vector_lengths(table, name), _lists(table, name).flatten()
    for row in np.flatnonzero((lengths != width) & (lengths > 0))[:1]:
        raise ValueError(f"{table.place(row, name)} has {lengths[row]:,} numbers, not {width:,}.")
    is_single = entries.type in (pa.float16(), pa.float32())
    rows = np.full((len(table), width), np.nan, np.float32 if is_single else np.float64)
    try:
        if pa.types.is_large_string(entries.type):
            entries = entries.cast(pa.float64())
        rows[lengths > 0] = entries.to_numpy(zero_copy_only=False).reshape(-1, width)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{table.origin}, column {quoted(name)}: {error}.") from None
    for row in np.flatnonzero((np.abs(rows) > np.float64(LARGEST)).any(axis=1))[:1]:
        raise ValueError(f"{table.place(row, name)} has a number that is infinite or too large.")
    return rows


def _lists(table: Table, name: str) -> Any:
    """A file of text holds a vector as [0.1, 0.2]."""
    if pa.types.is_nested((column := table[name]).type):
        return column
    if (name, "lists") not in table.parsed:
        texts = pc.replace_substring(column.cast(pa.large_string()), ",", " ")
        table.parsed[name, "lists"] = pc.utf8_split_whitespace(pc.utf8_trim(texts, "[] \r\n"))
    return table.parsed[name, "lists"]
