"""Tables whose columns already have types: Parquet files and data frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shiftmatch.tables import cells
from shiftmatch.tables.options import Notes, ReadOptions, listed, quoted
from shiftmatch.tables.table import CHUNK_CELLS, Table, final_names, tidy_column


def read_parquet(path: Path, origin: str, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        plain = [index for index, kind in enumerate(schema.types) if not pa.types.is_nested(kind)]
        if nested := [field.name for field in schema if pa.types.is_nested(field.type)]:
            if not plain:
                raise ValueError(f"{origin} has only lists or records, in {listed(nested)}.")
            notes.add(f"{origin}: ignored {listed(nested)}, whose cells are lists or records.")
        start = 1
        for whole in file.iter_batches(max(1, CHUNK_CELLS // max(1, len(schema)))):
            batch = whole.select(plain)
            yield typed_table(batch.schema.names, batch.columns, origin, options, start)
            start += batch.num_rows


def frame_table(frame: Any, options: ReadOptions) -> Table:
    """Return a pandas data frame as a table. A column of mixed objects is read as text."""
    series = (frame.iloc[:, position] for position in range(frame.shape[1]))
    columns = [pa.array(s.astype("string") if s.dtype == object else s) for s in series]
    return typed_table(list(map(str, frame.columns)), columns, "the data frame", options)


def typed_table(
    names: list[str], columns: list[Any], origin: str, options: ReadOptions, start: int = 1
) -> Table:
    if not columns:
        raise ValueError(f"{origin} has no columns.")
    names = final_names(names, origin, options)
    tidied = []
    for name, column in zip(names, columns, strict=True):
        try:
            tidied.append(tidy_column(column, cells.gap_words(options, name)))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise ValueError(
                f"{origin}: column {quoted(name)} holds {column.type}, which is neither numbers "
                "nor text. Split it into plain columns, or remove it."
            ) from None
    lines = np.arange(start, start + len(columns[0]))
    return Table(origin, names, tidied, lines, decimal=options.decimal or ".")
