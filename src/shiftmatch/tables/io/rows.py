"""Rows of text, held in one Arrow array so that ordinary rows never pass through Python."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.base.types import Array

LISTS = pa.large_list(pa.large_string())


class Row(NamedTuple):
    number: int
    cells: list[str]

    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


@dataclass(frozen=True)
class Grid:
    numbers: Array  # each row's, as an editor or a spreadsheet counts
    rows: Any  # LISTS, of trimmed cells

    @classmethod
    def of(cls, numbers: Any, rows: Any) -> Self:
        trimmed = pc.utf8_trim_whitespace(rows.values)
        return cls(
            np.asarray(numbers), pa.LargeListArray.from_arrays(rows.offsets.cast("i8"), trimmed)
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: slice | Array) -> "Grid":
        rows = self.rows[which] if isinstance(which, slice) else self.rows.filter(pa.array(which))
        return Grid(self.numbers[which], rows)

    def __add__(self, other: "Grid") -> "Grid":
        return Grid(np.r_[self.numbers, other.numbers], pa.concat_arrays([self.rows, other.rows]))

    def listed(self) -> list[Row]:
        cells = map(list, self.rows.to_numpy(zero_copy_only=False))
        return list(map(Row, self.numbers.tolist(), cells))

    def lengths(self) -> Array:
        return np.diff(self.rows.offsets)

    def reaches(self) -> Array:
        """Return each row's length up to its last value."""
        offsets = np.asarray(self.rows.offsets) - self.rows.offsets[0].as_py()
        ends = np.r_[0, np.flatnonzero(pc.binary_length(self.rows.flatten())) + 1]
        return np.maximum(ends[np.searchsorted(ends, offsets[1:], "right") - 1] - offsets[:-1], 0)

    def columns(self, width: int) -> Any:
        """Return so many columns one after another, with nulls where a row ends short."""
        places = np.arange(width)[:, None]
        cells, absent = np.asarray(self.rows.offsets)[:-1] + places, places >= self.lengths()
        return self.rows.values.take(pa.array(cells.ravel(), mask=absent.ravel()))
