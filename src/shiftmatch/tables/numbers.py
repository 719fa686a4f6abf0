"""A column's values as numbers, however they are spelt, and without guessing at 1,234."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.options import quoted
from shiftmatch.tables.table import Table

_LARGEST = 1e150  # the square must still be finite
_SECONDS_A_DAY = 86_400


def parse_numbers(table: Table, name: str, *, dates: bool = False) -> tuple[Array, Array]:
    """Return the values, NaN where there is none, and a mask of the cells that are not numbers.

    With ``dates``, an ISO date counts as its days since 1970.
    """
    column = table[name]
    # Arrow's parser is far faster, and right unless a point may group thousands.
    is_text = pa.types.is_large_string(column.type)
    if not is_text or table.decimal == "." or not pc.any(pc.match_substring(column, ".")).as_py():
        with suppress(pa.ArrowInvalid):
            values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            return values, np.zeros(len(table), dtype=bool)

    texts, codes = table.spellings(name)
    found = [cells.readings(text) for text in texts]
    proven = {mark for options in found if len(options) == 1 for mark in options}
    mark = proven.pop() if len(proven) == 1 else table.decimal
    values, unreadable = np.full(len(texts) + 1, np.nan), np.zeros(len(texts) + 1, dtype=bool)
    for index, (text, options) in enumerate(zip(texts, found, strict=True)):
        meanings = set(options.values())
        if len(meanings) == 1:
            values[index] = meanings.pop()
        elif meanings and mark:
            values[index] = options[mark]
        elif meanings:
            raise ValueError(
                f"{table.place(int(np.argmax(codes == index)), name)}: {quoted(text)} may be "
                f"{min(meanings, key=abs):g} or {max(meanings, key=abs):g}. "
                "Say which with --decimal point or --decimal comma."
            )
        elif (word := cells.fold(text)) not in cells.GAPS_AMONG_NUMBERS:
            values[index] = cells.TRUTH_VALUES.get(word, _days(text) if dates else np.nan)
            unreadable[index] = np.isnan(values[index])
    return values[codes], unreadable[codes]


def read_numbers(table: Table, name: str, advice: str = "", *, dates: bool = False) -> Array:
    """Return a column that must hold numbers, with NaN for its gaps."""
    values, unreadable = parse_numbers(table, name, dates=dates)
    bad = unreadable | (np.abs(values) > _LARGEST)
    if bad.any():
        row = int(bad.argmax())
        text = table.texts(name)[row]
        fault = "is not a number" if unreadable[row] else "is infinite or too large"
        if dates and cells.is_date(text):
            fault = "is a date, but not in the form 2024-12-31"
        raise ValueError(
            f"{table.place(row, name)}: {quoted(text)} {fault}. "
            f"If it means no value, pass --missing {quoted(text)}.{advice}"
        )
    return values


def _days(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _SECONDS_A_DAY
