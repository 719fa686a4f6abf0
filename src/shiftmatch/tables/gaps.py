"""Columns as a table holds them: trimmed, and with every way of writing a gap made null."""

from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.tables import cells
from shiftmatch.tables.options import ReadOptions


def tidy_columns(values: Any, names: list[str], options: ReadOptions) -> list[Any]:
    """Cut columns that lie one after another apart, having tidied all of them at once."""
    size, tidy = len(values) // len(names), tidy_column(values, cells.gap_words(options))
    columns = [tidy.slice(start, size) for start in range(0, len(values), size)]
    for place, name in enumerate(names if options.id_column else ()):
        if cells.is_id_column(options, name):
            own = values.slice(place * size, size)
            columns[place] = tidy_column(own, cells.gap_words(options, name))
    return columns


def tidy_column(column: Any, gaps: frozenset[str]) -> Any:
    """Return an Arrow array as numbers, vectors or trimmed text, with every kind of gap null."""
    kind, codes = column.type, _numeric_codes(gaps)
    if hasattr(kind, "value_type") and _is_number(kind.value_type):
        return column
    if _is_number(kind):
        column = column.cast(pa.float32()) if pa.types.is_float16(kind) else column
        values = column.to_numpy(zero_copy_only=False)
        with np.errstate(over="ignore"):
            rounded = np.array(codes, values.dtype if values.dtype.kind == "f" else None)
        absent = np.isnan(values) | np.isin(values, rounded)
        return pc.if_else(pa.array(absent), None, column) if absent.any() else column
    if pa.types.is_nested(kind):
        raise pa.ArrowNotImplementedError
    column = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    keys = pc.ascii_lower(column) if "".join(gaps).isascii() else pc.utf8_lower(column)
    # A program that writes floats turns the code -999 into -999.0. But 1.000 may be a thousand.
    spelt = {f"{c:.{n}f}".replace(".", m) for c in codes for n in (0, 1, 2, 4, 5, 6) for m in ".,"}
    words = gaps | {text for text in spelt if float(text.replace(",", ".")) in codes}
    absent = pc.is_in(keys, pa.array(list(words), pa.large_string()))
    return pc.if_else(absent, None, column) if pc.any(absent).as_py() else column


def _is_number(kind: Any) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


@cache
def _numeric_codes(gaps: frozenset[str]) -> list[float]:
    codes = []
    for word in gaps - {"nan"}:
        with suppress(ValueError):
            codes.append(float(word))
    return codes
