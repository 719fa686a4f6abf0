"""One table cut into batches by a column, each held against the same reference."""

from dataclasses import dataclass, replace

import pandas as pd

from shiftmatch.tables.batch_names import batch_names
from shiftmatch.tables.compare.column_shifts import ColumnShift, holm
from shiftmatch.tables.compare.comparison import Shift, measure_shift
from shiftmatch.tables.inputs import encode_tables
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, quoted
from shiftmatch.tables.table import Table

_MOST_BATCHES = 200


@dataclass(frozen=True)
class Batch:
    name: str
    rows: int
    shift: Shift
    columns: list[ColumnShift]


def cut(table: Table, by: str, every: str | None, notes: Notes) -> dict[str, Table]:
    """Return the batches without the column: dates and numbers rising, and else as they come."""
    if table.block is not None:
        raise ValueError(f"{table.origin} is a sparse matrix, which has no column for --by.")
    (names,), (order,), _ = batch_names([table], by, every, notes)
    sentence = f"{table.origin}: left out {{rows}} without a value in {quoted(by)}."
    notes.tally(sentence, table.lines[names == ""])
    groups = pd.Series(order).groupby(names, sort=False).indices
    groups.pop("", None)
    if len(groups) > _MOST_BATCHES:
        raise ValueError(
            f"Column {quoted(by)} would make {len(groups):,} batches, and the limit is "
            f"{_MOST_BATCHES}. Dates can be grouped with --every."
        )
    rest, batches = table.without([by]), {}
    for name in sorted(groups, key=lambda name: order[groups[name][0]]):
        if len(groups[name]) > 1:
            batches[name] = rest.take(groups[name])
        else:
            notes.collect("Left out the batches of one row: {texts}.", [quoted(name)])
    return batches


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
    found = []
    for name, table in batches.items():
        inputs = encode_tables([reference, table], read, features, Notes())
        found.append(Batch(name, len(table), *measure_shift(inputs, limit, seed, notes)))
    corrected = holm([batch.shift.pvalue for batch in found])
    return [
        replace(batch, shift=replace(batch.shift, pvalue=pvalue))
        for batch, pvalue in zip(found, corrected, strict=True)
    ]
