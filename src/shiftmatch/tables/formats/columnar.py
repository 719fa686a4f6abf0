"""Files that Arrow reads, whose columns have types: Parquet, Feather, and folders of them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from shiftmatch.tables.formats.archives import files_in
from shiftmatch.tables.formats.isolated import load_isolated
from shiftmatch.tables.formats.typed import frame_table
from shiftmatch.tables.options import ReadOptions
from shiftmatch.tables.table import CHUNK_CELLS, Table


def read_columnar(path: Path, origin: str, options: ReadOptions) -> Iterator[Table]:
    parts = files_in(path) if path.is_dir() else [""]
    size, start = CHUNK_CELLS * (64 if options.whole else 1), 1
    try:
        empty = _joined(
            [_with_keys(next(_pieces(path / part, origin, size)), part) for part in parts]
        )
    except pa.ArrowTypeError as error:
        raise ValueError(f"The files of {origin} disagree on a column's type ({error}).") from None
    # Parquet stores categories that are numbers as plain numbers.
    stored = (empty.schema.pandas_metadata or {}).get("columns", ())
    coded = {c["name"] for c in stored if (c.get("metadata") or {}).get("ordered") is False}
    for part in parts:
        for piece in filter(len, _pieces(path / part, origin, size)):
            piece.validate(full=True)  # a damaged offset would crash whatever follows it
            table = frame_table(_joined([empty, _with_keys(piece, part)]), origin, options)
            yield replace(table, lines=table.lines + start, coded=table.coded | coded)
            start += len(table)


def _pieces(path: Path, origin: str, size: int) -> Iterator[Any]:
    """Yield a table without rows, and then the rows in tables of about so many cells."""
    with pa.OSFile(str(path)) as file:
        magic = file.read_at(4, 0)
        file.seek(0)
        if magic.startswith(b"PAR"):
            reader = parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
            schema = reader.schema_arrow
            batches = reader.iter_batches(size // max(1, reader.metadata.num_columns) + 1)
        elif magic == b"ARRO":
            reader = pa.ipc.open_file(file)
            schema, batches = reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            is_old = magic == b"FEA1"
            batches = (
                load_isolated(path, origin).to_reader() if is_old else pa.ipc.open_stream(file)
            )
            schema = batches.schema
        yield pa.Table.from_batches([], schema)
        step = size // max(1, len(schema)) + 1
        for batch in batches:
            yield from (pa.table(batch.slice(row, step)) for row in range(0, len(batch), step))


def _joined(tables: list[Any]) -> Any:
    alike = all(table.schema == tables[0].schema for table in tables)
    return pa.concat_tables(tables, promote_options="none" if alike else "permissive")


def _with_keys(table: Any, part: str) -> Any:
    """Add the columns that Hive keeps in folders' names. Arrow would read the key 007 as 7."""
    for name, key in re.findall(r"([^/=]+)=([^/]*)/", part):
        if (name := unquote(name)) not in table.column_names:
            text = "" if key == "__HIVE_DEFAULT_PARTITION__" else unquote(key)
            table = table.append_column(name, pa.repeat(text, len(table)))
    return table
