"""One table cut into batches by a column, each held against the same reference."""

from dataclasses import dataclass, replace

import numpy as np

from shiftmatch.kernels.tasks import map_small_tasks
from shiftmatch.tables.batch_rows import BatchRows
from shiftmatch.tables.compare.column_shifts import ColumnShift, holm
from shiftmatch.tables.compare.comparison import Shift, measure_shift
from shiftmatch.tables.inputs import encode_tables
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, listed, quoted
from shiftmatch.tables.table import Table

_LANDMARKS = 128  # one of many batches gets a quicker test of the same level


@dataclass(frozen=True)
class Batch:
    name: str
    rows: int
    shift: Shift
    columns: list[ColumnShift]


def cut(
    table: Table, by: str, every: str | None, notes: Notes
) -> tuple[dict[str, Table], list[str]]:
    """Return the batches in order, and the columns left out of them for restating the batch."""
    if table.block is not None:
        raise ValueError(f"{table.origin} is a sparse matrix, which has no column for --by.")
    _, codes, names, restating = BatchRows.of(table, by, every, notes)
    if restating[1:]:
        notes.add(f"Left out {listed(restating[1:])}, as saying no more than {quoted(by)}.")
    rest, batches = table.without(restating), {}
    for code, name in enumerate(names):
        if len(rows := np.flatnonzero(codes == code)) > 1:
            batches[name] = rest.take(rows)
        else:
            notes.collect("Left out the batches of one row: {texts}.", [quoted(name)])
    return batches, restating


def compare_batches(
    reference: Table,
    batches: dict[str, Table],
    read: ReadOptions,
    features: FeatureOptions,
    limit: int | None,
    seed: int,
    notes: Notes,
) -> list[Batch]:
    """Return each batch's shift, with its p-value corrected for the number of batches."""

    def compared(name: str, table: Table) -> Batch:
        inputs = encode_tables([reference, table], read, features, Notes())
        return Batch(name, len(table), *measure_shift(inputs, limit, seed, notes, _LANDMARKS))

    found = map_small_tasks(compared, [*batches.items()])
    corrected = holm([batch.shift.pvalue for batch in found])
    return [
        replace(batch, shift=replace(batch.shift, pvalue=pvalue))
        for batch, pvalue in zip(found, corrected, strict=True)
    ]
