"""Files that Arrow reads, whose columns have types."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from shiftmatch.tables.formats.typed import index_of, typed_table
from shiftmatch.tables.options import ReadOptions
from shiftmatch.tables.table import CHUNK_CELLS, Table


def read_parquet(path: Path, origin: str, options: ReadOptions) -> Iterator[Table]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        index = index_of(file.schema_arrow)
        start, width = 1, max(1, file.metadata.num_columns)
        for batch in file.iter_batches(max(1, CHUNK_CELLS * (64 if options.whole else 1) // width)):
            table = typed_table(batch.schema.names, batch.columns, origin, options, start)
            yield replace(table, index=index)
            start += batch.num_rows
