"""Columns of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa

from shiftmatch.base.stored import require
from shiftmatch.base.types import Array
from shiftmatch.tables.columns import wild
from shiftmatch.tables.columns.column import Column, FitTables
from shiftmatch.tables.columns.derived import fit_clipping
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notation, Notes, option
from shiftmatch.tables.table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class NumericColumn(Column):
    """The encoder scales all of these together, so they are read by `read_columns`."""

    kind = "numeric"
    width = 1

    takes_dates: Annotated[bool, "flag"]  # which then become days
    median: Annotated[float, "floats[]"] = 0.0
    notation: Annotated[Notation | None, "Notation?"] = None
    tame: Annotated[Any, "floats[e]?"] = None  # the range without wild values
    usual: Annotated[Any, "floats[e]?"] = None  # which most of a new file should lie in
    limits: Annotated[Any, "floats[s,l]?"] = None  # for `wild.drawn_in`
    clipping: Annotated[Any, "floats[c]?"] = None  # for `derived.clipped`

    @classmethod
    def fit(cls, name: str, given: FitTables) -> Self:
        tables, options, n_sources = given.tables, given.options, len(given.sources)
        column = cls(name=name, takes_dates=options.kinds.get(name) == "numeric")
        numbers = list(map(column.numbers, tables))
        parts = [values[~np.isnan(values)] for values in numbers]
        ranges, everything = wild.find_ranges(parts), np.concatenate(parts)
        parts = [part[~wild.is_beyond(part, ranges.tame)] for part in parts]
        # A new file is held to the sources, or to the target if that is scaled on its own.
        is_apart = given.has_target and options.scale == "per-domain"
        pooled = np.concatenate(parts)
        typical = np.sort(parts[-1] if is_apart else np.concatenate(parts[:n_sources]))
        tenth = len(typical) // 10
        return replace(
            column,
            gap_share=max(float(np.isnan(values).mean()) for values in numbers[:n_sources]),
            median=float(np.median(pooled)) if len(pooled) else 0.0,
            notation=tables[-1].notations.get(name, Notation()),
            tame=ranges.tame,
            usual=typical[[tenth, -1 - tenth]] if len(typical) else ranges.tame.copy(),
            limits=wild.fit_limits(everything, ranges.tame),
            clipping=fit_clipping(everything, ranges) if options.scale != "none" else None,
        )

    def numbers(self, table: Table) -> Array:
        """Return the values, with NaN in the gaps."""
        remedy = f"{option('categorical')} or {option('ignore', self.name)}"
        advice = f" If the column is not numeric, fit with {remedy}."
        return read_numbers(table, self.name, advice, dates=self.takes_dates)

    def feature_names(self) -> list[str]:
        return [self.name]

    def gaps(self, table: Table) -> Array:
        return np.isnan(self.numbers(table))

    def __check_stored__(self) -> None:
        super().__check_stored__()
        has_ends = np.shape(self.tame) == np.shape(self.usual) == (2,)
        require(has_ends or self.gap_share is None, "A column's range must have two ends.")
        wild.check_limits(self.limits, self.clipping)


def read_columns(
    columns: Sequence[NumericColumn], table: Table, notes: Notes, wild_as: str
) -> Array:
    """Return the columns side by side, with gaps filled.

    ``wild_as`` says what becomes of wild values: "given", "drawn in" or "median".
    """
    single = columns and all(pa.types.is_float32(table[column.name].type) for column in columns)
    values = np.empty((len(table), len(columns)), np.float32 if single else np.float64)
    has_gap = np.zeros(len(table), dtype=bool)
    for index, column in enumerate(columns):
        numbers = column.numbers(table)
        gaps = np.isnan(numbers)
        has_gap |= gaps
        if wild_as == "median":
            gaps |= wild.is_beyond(numbers, column.tame)
        elif wild_as == "drawn in" and column.limits is not None:
            numbers = wild.drawn_in(numbers, column.limits)
        values[:, index] = np.where(gaps, column.median, numbers)
    sentence = "filled missing numbers in {rows} with their column's median."
    notes.tally(f"{table.origin}: {sentence}", table.lines[has_gap], routine=True)
    return values
