"""Columns with a vector in each cell, such as an embedding. Its entries keep one common scale."""

from collections.abc import Sequence

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.tables.features.kinds import Column
from shiftmatch.tables.numbers import read_vectors, vector_lengths
from shiftmatch.tables.options import Notes, quoted
from shiftmatch.tables.table import Table

_WILD = 20  # times the distance from the middle that nine rows in ten are within


def fit_vectors(column: Column, tables: Sequence[Table]) -> Column:
    lengths = np.concatenate([vector_lengths(table, column["name"]) for table in tables])
    width = int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax()) + 1
    rows = np.concatenate([read_vectors(table, column["name"], width) for table in tables])
    rows = rows[~np.isnan(rows).any(axis=1)].astype(np.float64)
    middle = np.median(rows, axis=0) if len(rows) else np.zeros(width)
    distances = np.linalg.norm(rows - middle, axis=1) if len(rows) else np.zeros(1)
    return {"middle": middle, "radius": float(np.quantile(distances, 0.9, method="lower"))}


def encode_vectors(column: Column, table: Table, notes: Notes) -> Array:
    """A gap becomes the middle, and a wild vector is drawn in towards it."""
    name, middle, radius = column["name"], column["middle"], column["radius"]
    rows = read_vectors(table, name, len(middle))
    gaps = np.isnan(rows)
    sentence = f"filled missing numbers of column {quoted(name)} in {{rows}} with their median."
    notes.tally(f"{table.origin}: {sentence}", table.lines[gaps.any(axis=1)], routine=True)
    rows = np.where(gaps, middle.astype(rows.dtype), rows)
    distances = np.linalg.norm(rows - middle, axis=1)
    wild = distances > (_WILD * radius or np.inf)
    sentence = f"in {{rows}}, column {quoted(name)} is far from all others, and is drawn in."
    notes.tally(f"{table.origin}: {sentence}", table.lines[wild])
    rows[wild] = middle + (rows[wild] - middle) * (radius / distances[wild, None])
    return rows
