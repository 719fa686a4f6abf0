"""Files that Arrow reads, whose columns have types: Parquet, Feather, and folders of them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import dataset

from shiftmatch.tables.io.archives import arrow_format, files_in
from shiftmatch.tables.io.typed import frame_table
from shiftmatch.tables.options import ReadOptions
from shiftmatch.tables.table import CHUNK_CELLS, Table

_PARQUET = dataset.ParquetFileFormat(pre_buffer=False, use_buffered_stream=True)  # in little memory
_RUN_CELLS = 1 << 22


class RowRun(NamedTuple):
    """So many rows of a file, or of some of its row groups, after skipping some."""

    fragment: Any
    skipped: int
    n_rows: int
    first_line: int


class Columnar(NamedTuple):
    """What the files of one table have in common."""

    origin: str
    schema: Any
    coded: frozenset[str]

    def chunks(self, files: list[Any], options: ReadOptions) -> Iterator[Table]:
        size = CHUNK_CELLS * (64 if options.whole else 1) // max(1, len(self.schema)) + 1
        line = 1
        for file in files:
            for batch in filter(len, self._batches(file, size)):
                yield self._table([batch], line, options)
                line += len(batch)

    def runs(self, files: list[Any]) -> Iterator[RowRun]:
        """Cut the rows into runs of bounded size, from the files' metadata alone."""
        most, line = _RUN_CELLS // max(1, len(self.schema)) + 1, 1
        for fragment, n_rows in (pair for file in files for pair in _row_groups(file, most)):
            ends = np.linspace(0, n_rows, -(-n_rows // most) + 1).astype(int).tolist()
            yield from (RowRun(fragment, a, b - a, line + a) for a, b in pairwise(ends))
            line += n_rows

    def read(self, options: ReadOptions, run: RowRun) -> Table:
        kept, start, stop = [], run.skipped, run.skipped + run.n_rows
        for batch in self._batches(run.fragment, CHUNK_CELLS // max(1, len(self.schema)) + 1):
            kept += [batch[max(start, 0) : stop]] * (start < len(batch))
            start, stop = start - len(batch), stop - len(batch)
            if stop <= 0:
                break
        return self._table(kept, run.first_line, options)

    def _batches(self, fragment: Any, size: int) -> Iterator[Any]:
        return fragment.to_batches(self.schema, batch_size=size, batch_readahead=0)

    def _table(self, batches: list[Any], line: int, options: ReadOptions) -> Table:
        for batch in batches:
            batch.validate(full=True)  # a damaged offset would crash whatever follows it
        table = frame_table(pa.Table.from_batches(batches, self.schema), self.origin, options)
        return replace(table, lines=table.lines + line, coded=table.coded | self.coded)


def _row_groups(file: Any, most: int) -> Iterator[tuple[Any, int]]:
    """Yield parts of a file that can be read alone, and their rows. Small groups are joined."""
    if not isinstance(file, dataset.ParquetFileFragment):
        yield file, file.count_rows()
        return
    sizes = np.array([group.num_rows for group in file.row_groups], np.int64)
    parts = (np.cumsum(sizes) - 1) // most
    for part in np.unique(parts):
        ids = np.flatnonzero(parts == part)
        yield file.subset(row_group_ids=ids.tolist()), int(sizes[ids].sum())


def is_columnar(path: Path) -> bool:
    return path.is_dir() or arrow_format(path) is not None


def read_columnar(path: Path, origin: str, options: ReadOptions) -> Iterator[Table]:
    table, files = open_columnar(path, origin)
    return table.chunks(files, options)


def open_columnar(path: Path, origin: str) -> tuple[Columnar, list[Any]]:
    """Return the table and its files, of which only the metadata is read."""
    path, parts = path.resolve(), files_in(path) if path.is_dir() else [""]
    # Hive keeps columns in folders' names. They are text, or Arrow would read the key 007 as 7.
    keys = pa.schema(dict.fromkeys(re.findall(r"([^/=]+)=[^/]*/", "/".join(parts)), pa.string()))
    found = dataset.dataset(
        [str(path / part) for part in parts],
        format=_PARQUET if arrow_format(path / parts[0]) == "parquet" else "ipc",
        partitioning=dataset.partitioning(keys, flavor="hive") if len(keys) else None,
        partition_base_dir=str(path),
    )
    files = list(found.get_fragments())
    schemas = [file.physical_schema for file in files]
    try:
        schema = (
            pa.unify_schemas(schemas, promote_options="permissive") if files[1:] else schemas[0]
        )
    except pa.ArrowTypeError as error:
        raise ValueError(f"The files of {origin} disagree on a column's type ({error}).") from None
    schema = pa.schema([*schema, *(k for k in keys if k.name not in schema.names)], schema.metadata)
    # Parquet stores categories that are numbers as plain numbers.
    stored = (schema.pandas_metadata or {}).get("columns", ())
    coded = {c["name"] for c in stored if (c.get("metadata") or {}).get("ordered") is False}
    return Columnar(origin, schema, frozenset(coded)), files
