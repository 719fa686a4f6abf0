"""Files that Arrow reads, whose columns have types: Parquet, Feather, and folders of them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from pyarrow import dataset

from shiftmatch.tables.io.archives import arrow_format, files_in
from shiftmatch.tables.io.typed import frame_table
from shiftmatch.tables.options import ReadOptions
from shiftmatch.tables.table import CHUNK_CELLS, Table

_PARQUET = dataset.ParquetFileFormat(pre_buffer=False, use_buffered_stream=True)  # in little memory


def read_columnar(path: Path, origin: str, options: ReadOptions) -> Iterator[Table]:
    path, parts = path.resolve(), files_in(path) if path.is_dir() else [""]
    # Hive keeps columns in folders' names. They are text, or Arrow would read the key 007 as 7.
    keys = pa.schema(dict.fromkeys(re.findall(r"([^/=]+)=[^/]*/", "/".join(parts)), pa.string()))
    found = dataset.dataset(
        [str(path / part) for part in parts],
        format=_PARQUET if arrow_format(path / parts[0]) == "parquet" else "ipc",
        partitioning=dataset.partitioning(keys, flavor="hive") if len(keys) else None,
        partition_base_dir=str(path),
    )
    files, start = list(found.get_fragments()), 1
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
    size = CHUNK_CELLS * (64 if options.whole else 1) // max(1, len(schema)) + 1
    for file in files:
        for batch in filter(len, file.to_batches(schema, batch_size=size, batch_readahead=0)):
            batch.validate(full=True)  # a damaged offset would crash whatever follows it
            table = frame_table(pa.Table.from_batches([batch], schema), origin, options)
            yield replace(table, lines=table.lines + start, coded=table.coded | coded)
            start += len(table)
