"""Parquet and Feather tables that are too large to hold: their partitions, and a sample."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.base.memory import machine_memory
from shiftmatch.partitions.collection import Partitions
from shiftmatch.partitions.sampling import (
    MOST_CATEGORIES,
    TARGET_PARTS,
    Description,
    Keys,
    draw,
    sample_size,
    take_census,
)
from shiftmatch.tables.io.archives import unpack
from shiftmatch.tables.io.columnar import Columnar, RowRun, is_columnar, open_columnar
from shiftmatch.tables.io.reading import joined_tables, naming_damage, split_part
from shiftmatch.tables.options import ReadOptions
from shiftmatch.tables.table import Table

_MOST_VALUES = 64_000_000  # of the files that a command holds whole
_BYTES_OF_A_VALUE = 100  # twice what such a fit needs


@dataclass(frozen=True)
class TableRuns:
    """A table on disk, cut into runs of rows that can each be read alone."""

    table: Columnar
    runs: list[RowRun]
    n_values: int

    @classmethod
    def of(cls, name: str) -> Self | None:
        """Return None for any other kind of file."""
        path, part = split_part(name)
        if part or not (path.is_file() or path.is_dir()) or not is_columnar(path):
            return None
        with naming_damage(name):
            path = unpack(path, part, name, Path)[0] if path.is_dir() else path
            if not is_columnar(path):
                return None
            table, files = open_columnar(path, name)
            runs = list(table.runs(files))
            return cls(table, runs, sum(map(_count_values, files))) if runs else None

    @property
    def n_rows(self) -> int:
        return sum(run.n_rows for run in self.runs)

    def partitions(self, options: ReadOptions) -> Partitions:
        """Each is a `Table`."""
        used = frozenset(filter(options.is_used, [*self.table.schema.names, *options.names]))
        options = replace(options, is_used=used.__contains__)  # which holds no other table
        reads = [(partial(_read, self.table, options, run),) for run in self.runs]
        return Partitions(operator.call, reads, [run.n_rows for run in self.runs])


def _read(table: Columnar, options: ReadOptions, run: RowRun) -> Table:
    with naming_damage(table.origin):
        return table.read(options, run)


def _count_values(file: Any) -> int:
    """A cell of text or a vector counts by its bytes."""
    n_cells = file.count_rows() * len(file.physical_schema)
    n_bytes = sum(group.total_byte_size for group in getattr(file, "row_groups", ()))
    return int(max(n_cells, n_bytes // 8))


def are_too_large(tables: Sequence[TableRuns | None]) -> bool:
    n_values = sum(table.n_values for table in tables if table)
    return n_values > min(_MOST_VALUES, machine_memory() / _BYTES_OF_A_VALUE)


def sample_table(
    parts: Partitions, label: str | None, domain: str | None, seed: int, title: str
) -> tuple[Table, int]:
    """Return a sample that has every label, domain and category, and the count of all labels.

    Rows with and without a label are sampled apart, so that a target's few labels are all there.
    """
    describe = partial(_describe, label, domain)
    census = take_census(parts, describe, title)
    size = sample_size(census.width)
    most = size if census.strata.total() <= size else size // TARGET_PARTS
    wanted = {key: min(count, most) for key, count in census.strata.items()}
    drawn = draw(parts, describe, census, wanted, Table.take, seed, title)
    return joined_tables(drawn), census.strata[True,]


def _describe(label: str | None, domain: str | None, table: Table) -> Description:
    named = [table.own_name(name) for name in (label, domain) if name and name in table]
    categories, n_values = {}, 0
    for name in dict.fromkeys([*named, *table.names]):
        column = table[name]
        may_be_coded = name in named or name in table.coded or table.holds_text(name)
        if (
            may_be_coded
            and not pa.types.is_nested(column.type)
            and pc.count_distinct(column).as_py() <= MOST_CATEGORIES
        ):
            texts, codes = table.spellings(name)
            categories[name] = Keys(codes + 1, [None, *texts])
        else:
            n_values += max(len(table), column.nbytes // 8)
    has_label = np.zeros(len(table), bool)
    if label and label in table:
        has_label = np.asarray(table[label].is_valid())
    return Description(Keys.of(has_label), categories, n_values)
