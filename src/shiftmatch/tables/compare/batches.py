"""One table cut into batches by a column, each held against the same reference."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.columns import categorical
from shiftmatch.tables.compare.column_shifts import ColumnShift, holm
from shiftmatch.tables.compare.comparison import Shift, measure_shift
from shiftmatch.tables.inputs import encode_tables
from shiftmatch.tables.numbers import parse_numbers
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, quoted
from shiftmatch.tables.table import Table

_MOST_BATCHES, _PLENTY = 200, 40
_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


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
    names, order = _batch_names(table, by, every, notes)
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


def _batch_names(table: Table, by: str, every: str | None, notes: Notes) -> tuple[Array, Array]:
    """Return each row's batch, or "", and a number by which to sort it."""
    texts = table.spellings(by)[0]
    values, are_words = parse_numbers(table, by, dates=True)
    if texts and all(map(cells.is_date, texts)) and not are_words.any():
        days = pd.to_datetime(np.floor(values), unit="D")
        if every is None:
            few = (
                name for name, code in _PERIODS.items() if days.to_period(code).nunique() <= _PLENTY
            )
            every = next(few, "year")
            notes.add(
                f"The dates in {quoted(by)} are grouped by {every} (see --every).", routine=True
            )
        codes, periods = pd.factorize(days.to_period(_PERIODS[every]))
        return np.array([*map(str, periods), ""], dtype=object)[codes], values
    if every is not None:
        raise ValueError(f"--every needs dates in column {quoted(by)}.")
    spellings = categorical.commonest_spellings([table], by, False) | {"": ""}
    names = np.array(
        [spellings[key] for key in categorical.categories_of(table, by, False)], object
    )
    return names, np.arange(len(table)) if are_words.any() else values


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
