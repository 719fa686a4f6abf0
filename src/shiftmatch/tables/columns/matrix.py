"""The matrix of a sparse file, which stands in for all of its columns."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from shiftmatch.base.types import Array, Rows
from shiftmatch.tables.columns import wild
from shiftmatch.tables.options import Notes
from shiftmatch.tables.table import Table

# Counts of words come in bursts, so a sparse column's largest value is suspect only past so many
# times its least, and wild only past so many times its tame ones.
_BLATANT, _WILD = 100, 20


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """``limits`` has the index and the limits of each column with a wild value, if there is any."""

    width: Annotated[int, "size[d]"]
    limits: Annotated[Array | None, "floats[w,e]?"] = None

    @classmethod
    def fit(cls, tables: list[Table]) -> Self | None:
        """Return None for tables with columns."""
        if not (width := max(0 if t.block is None else t.block.shape[1] for t in tables)):
            return None
        blocks = [cls(width).transform(table, Notes(), "given") for table in tables]
        largest, least = np.zeros(width), np.full(width, np.inf)
        for block in blocks:
            np.maximum.at(largest, block.indices, np.abs(block.data))
            np.minimum.at(
                least, block.indices, np.where(block.data == 0, np.inf, np.abs(block.data))
            )
        suspects = np.flatnonzero(largest > _BLATANT * least)
        by_column, found = [block[:, suspects].tocsc() for block in blocks], []
        for place, index in enumerate(suspects):
            parts = [M.data[M.indptr[place] : M.indptr[place + 1]] for M in by_column]
            low, high = wild.find_ranges(parts).tame
            ends = np.array([min(low, 0), max(high, 0)])
            if largest[index] > _WILD * np.abs(ends).max():
                found.append([index, *wild.fit_limits(np.concatenate(parts), ends).flat])
        return cls(width, np.array(found, np.float64) if found else None)

    def transform(self, table: Table, notes: Notes, wild_as: str) -> Rows:
        """Return the matrix at the fitted width. A wild value's median is 0."""
        block, width, limits = table.block, self.width, self.limits
        if block is None:
            raise ValueError(f"{table.origin} must be a sparse matrix, like the other data.")
        if block.shape[1] != width and not table.open_ended:
            raise ValueError(f"{table.origin} has {block.shape[1]:,} columns, not {width:,}.")
        sentence = (
            f"ignored features past number {width - 1}, which no fitted row had, in {{rows}}."
        )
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
            notes.collect(
                f"{table.origin}: wild values, which set no scale, are in {{texts}}.", cells
            )
            if wild_as != "given":
                block.data[own] = 0 if wild_as == "median" else drawn
        return block

    def __check_stored__(self) -> None:
        if self.limits is not None:
            wild.check_limits(self.limits[:, 1:].reshape(len(self.limits), 2, -1))
