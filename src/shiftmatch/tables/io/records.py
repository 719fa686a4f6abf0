"""JSON Lines, and JSON arrays of records. Arrow's reader would refuse a key of mixed types."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftmatch.tables.io.decoding import read_lines
from shiftmatch.tables.io.typed import frame_table
from shiftmatch.tables.options import Notes, ReadOptions
from shiftmatch.tables.table import CHUNK_CELLS, Table

_MOST_GAPS = 1000  # for each value


def read_records(path: Path, origin: str, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    """The file is read twice, since any record may bring a new key."""
    names, n_rows, n_values = dict[str, Any](), 0, 0
    for _, record in _records(path, origin, options, Notes()):
        names |= record
        n_rows, n_values = n_rows + 1, n_values + len(record)
    if n_rows * len(names) >= _MOST_GAPS * n_values:
        raise ValueError(f"{origin} is JSON, but its records have hardly a key in common.")
    records = _records(path, origin, options, notes)
    while chunk := dict(islice(records, None if options.whole else CHUNK_CELLS // len(names) + 1)):
        frame = pd.DataFrame(list(chunk.values()), columns=list(names), dtype=object)
        yield replace(frame_table(frame, origin, options), lines=np.array(list(chunk)))


def _records(path: Path, origin: str, options: ReadOptions, notes: Notes) -> Iterator[Any]:
    """Yield each record with the number of its line, or of its place in an array."""
    lines = enumerate(chain.from_iterable(read_lines(path, origin, options, notes)), 1)
    filled = ((number, line) for number, line in lines if line.strip())
    head = list(islice(filled, 2))
    rows: Iterator[Any] = chain(head, filled)
    if is_array := head[0][1].lstrip().startswith("["):
        rows = enumerate(json.loads("".join(line for _, line in rows)), 1)
    for number, row in rows:
        try:
            record = row if is_array else json.loads(row)
        except json.JSONDecodeError:
            record = None
        if type(record) is not dict or (len(head) == 1 and not is_array and _is_table(record)):
            raise ValueError(
                f"{origin} is JSON, but row {number} is not one whole record. Save an array of "
                "records, or one on each line."
            )
        yield number, dict(_flat(record))


def _is_table(only: dict[str, Any]) -> bool:
    """Whether a file's only object holds columns or records, and so is no record itself."""
    firsts = (value[0] for value in only.values() if value and type(value) is list)
    is_nested = all(type(value) in (dict, list) for value in only.values())
    return is_nested or any(type(first) in (dict, list) for first in firsts)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        name = prefix + key
        yield from _flat(value, name + ".") if type(value) is dict else [(name, value)]
