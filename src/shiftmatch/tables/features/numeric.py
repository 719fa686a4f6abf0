"""Columns of numbers, and the matrix of a sparse file."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shiftmatch.base.types import Array, Rows
from shiftmatch.tables.features import wild
from shiftmatch.tables.features.derived import fit_clipping
from shiftmatch.tables.features.kinds import Column
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notes, quoted
from shiftmatch.tables.table import Table

# Counts of words come in bursts, so a sparse column's largest value is suspect only past so many
# times its least, and wild only past so many times its tame ones.
_BLATANT, _WILD = 100, 20


def fit_numbers(column: Column, tables: Sequence[Table], usual: slice, scaled: bool) -> Column:
    """New files are expected to resemble ``tables[usual]``."""
    parts = [values[~np.isnan(values)] for values in (numbers_of(column, t) for t in tables)]
    ranges, everything = wild.find_ranges(parts), np.concatenate(parts)
    parts = [part[~wild.is_beyond(part, ranges.tame)] for part in parts]
    pooled, typical = np.concatenate(parts), np.sort(np.concatenate(parts[usual]))
    tenth = len(typical) // 10
    return {
        "median": float(np.median(pooled)) if len(pooled) else 0.0,
        "range": ranges.tame,
        "limits": wild.fit_limits(everything, ranges.tame),
        "clipping": fit_clipping(everything, ranges) if scaled else None,
        "usual": typical[[tenth, -1 - tenth]] if len(typical) else ranges.tame.copy(),
    }


def numbers_of(column: Column, table: Table) -> Array:
    name = column["name"]
    advice = f" If the column is not numeric, fit with --categorical or --ignore {quoted(name)}."
    return read_numbers(table, name, advice, dates=column["dates"])


def encode_numbers(columns: Sequence[Column], table: Table, notes: Notes, wild_as: str) -> Array:
    """Return the columns side by side, with gaps filled.

    ``wild_as`` says what becomes of wild values: "given", "drawn in" or "median".
    """
    single = columns and all(pa.types.is_float32(table[column["name"]].type) for column in columns)
    values = np.empty((len(table), len(columns)), np.float32 if single else np.float64)
    has_gap = np.zeros(len(table), dtype=bool)
    for index, column in enumerate(columns):
        numbers = numbers_of(column, table)
        gaps = np.isnan(numbers)
        has_gap |= gaps
        if wild_as == "median":
            gaps |= wild.is_beyond(numbers, column["range"])
        elif wild_as == "drawn in" and "limits" in column:
            numbers = wild.drawn_in(numbers, column["limits"])
        values[:, index] = np.where(gaps, column["median"], numbers)
    sentence = "filled missing numbers in {rows} with their column's median."
    notes.tally(f"{table.origin}: {sentence}", table.lines[has_gap], routine=True)
    return values


def fit_block(blocks: list[Rows]) -> Array | None:
    """Return the index and the limits of each sparse column that has a wild value, if any."""
    width = blocks[0].shape[1]
    largest, least = np.zeros(width), np.full(width, np.inf)
    for block in blocks:
        np.maximum.at(largest, block.indices, np.abs(block.data))
        np.minimum.at(least, block.indices, np.where(block.data == 0, np.inf, np.abs(block.data)))
    suspects = np.flatnonzero(largest > _BLATANT * least)
    by_column, found = [block[:, suspects].tocsc() for block in blocks], []
    for place, index in enumerate(suspects):
        parts = [M.data[M.indptr[place] : M.indptr[place + 1]] for M in by_column]
        low, high = wild.find_ranges(parts).tame
        ends = np.array([min(low, 0), max(high, 0)])
        if largest[index] > _WILD * np.abs(ends).max():
            found.append([index, *wild.fit_limits(np.concatenate(parts), ends).flat])
    return np.array(found, np.float64) if found else None


def encode_block(
    table: Table, width: int, limits: Array | None, notes: Notes, wild_as: str
) -> Rows:
    """Return a sparse file's matrix at the fitted width. A wild value's median is 0."""
    block = table.block
    if block is None:
        raise ValueError(f"{table.origin} must be a sparse matrix, like the other data.")
    if block.shape[1] != width and not table.open_ended:
        raise ValueError(f"{table.origin} has {block.shape[1]:,} columns, not {width:,}.")
    sentence = f"ignored features past number {width - 1}, which no fitted row had, in {{rows}}."
    notes.tally(f"{table.origin}: {sentence}", table.lines[block[:, width:].getnnz(axis=1) > 0])
    block = block[:, :width].copy()
    block.resize(len(table), width)
    if limits is None:
        return block
    entries = np.flatnonzero(np.isin(block.indices, limits[:, 0]))
    for index, own_limits in zip(limits[:, 0], limits[:, 1:].reshape(-1, 2, 3), strict=True):
        own = entries[block.indices[entries] == index]
        drawn = wild.drawn_in(block.data[own], own_limits)
        moved = drawn != block.data[own]
        own, drawn = own[moved], drawn[moved]
        lines = table.lines[np.searchsorted(block.indptr, own, "right") - 1]
        cells = (f"row {line}, column {index + (not table.open_ended):.0f}" for line in lines)
        notes.collect(f"{table.origin}: wild values, which set no scale, are in {{texts}}.", cells)
        if wild_as != "given":
            block.data[own] = 0 if wild_as == "median" else drawn
    return block
