"""Columns with a vector in each cell, such as an embedding. Its entries keep one common scale."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.tables.columns import wild
from shiftmatch.tables.columns.column import Column, FitTables
from shiftmatch.tables.numbers import read_vectors, vector_lengths
from shiftmatch.tables.options import Notes, quoted
from shiftmatch.tables.table import Table

_WILD = 20  # times the distance from the middle that nine rows in ten are within


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorColumn(Column):
    kind = "vector"

    middle: Annotated[Array, "floats[t]"]
    limits: Annotated[Array, "floats[s,l]"]  # for `wild.drawn_in`, of the distance from the middle

    @classmethod
    def fit(cls, name: str, given: FitTables) -> Self:
        lengths = np.concatenate([vector_lengths(table, name) for table in given.tables])
        width = int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax()) + 1
        rows = np.concatenate([read_vectors(table, name, width) for table in given.tables])
        rows = rows[~np.isnan(rows).any(axis=1)].astype(np.float64)
        middle = np.median(rows, axis=0) if len(rows) else np.zeros(width)
        distances = np.linalg.norm(rows - middle, axis=1) if len(rows) else np.zeros(1)
        far = distances > (_WILD * np.quantile(distances, 0.9, method="lower") or np.inf)
        tame = distances[~far] if len(np.unique(distances[far])) < wild.FEWEST_REAL else distances
        limits = wild.fit_limits(distances, np.array([0, tame.max()]))
        return cls(name=name, gap_share=given.gap_share(name), middle=middle, limits=limits)

    @property
    def width(self) -> int:
        return len(self.middle)

    def transform(self, table: Table, notes: Notes) -> Array:
        """A gap becomes the middle, and a wild vector is drawn in towards it."""
        name, middle = self.name, self.middle
        rows = read_vectors(table, name, len(middle))
        gaps = np.isnan(rows)
        sentence = f"filled missing numbers of column {quoted(name)} in {{rows}} with their median."
        notes.tally(f"{table.origin}: {sentence}", table.lines[gaps.any(axis=1)], routine=True)
        rows = np.where(gaps, middle.astype(rows.dtype), rows)
        distances = np.linalg.norm(rows - middle, axis=1)
        drawn = wild.drawn_in(distances, self.limits)
        far = drawn != distances
        sentence = f"in {{rows}}, column {quoted(name)} is far from all others, and is drawn in."
        notes.tally(f"{table.origin}: {sentence}", table.lines[far])
        rows[far] = middle + (rows[far] - middle) * (drawn[far] / distances[far])[:, None]
        return rows

    def __check_stored__(self) -> None:
        super().__check_stored__()
        wild.check_limits(self.limits)
