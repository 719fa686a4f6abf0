"""Encoders and table models of formats 1 and 2."""

from typing import Any

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.tables.columns.categorical import CategoricalColumn
from shiftmatch.tables.columns.column import Column, LeftOutColumn
from shiftmatch.tables.columns.matrix import SparseMatrix
from shiftmatch.tables.columns.numeric import NumericColumn
from shiftmatch.tables.columns.text import TextColumn
from shiftmatch.tables.columns.vector import VectorColumn

Fields = dict[str, Any]
_LARGEST = np.finfo(np.float64).max
_RENAMED = {"gaps": "gap_share", "range": "tame", "dates": "takes_dates"}


def upgrade_encoder(state: Fields) -> None:
    """The command's encoder was a class of its own, which a `TableEncoder` held.

    Format 2 calls it "Encoding", and format 1 "TableEncoder".
    """
    if "_encoding" in state:
        inner = vars(state.pop("_encoding"))
        state |= {key: inner[key] for key in ("columns_", "matrix_", "scaler_", "unit_rows_")}
        return
    state["columns_"] = columns = list(map(_column, state["columns_"]))
    width, ranges = state.pop("block_width_"), state.pop("block_ranges_", None)
    if ranges is not None:
        ranges = np.array([np.r_[row[0], limits_of_range(row[1:]).flat] for row in ranges])
    state["matrix_"] = SparseMatrix(width, ranges) if width else None
    state["kinds_"], state["notes_"] = {column.name: column.kind for column in columns}, []
    state["n_features_in_"] = width or len(columns)


def _column(stored: Fields) -> Column:
    fields = {_RENAMED.get(key, key): value for key, value in stored.items()}
    match fields.pop("kind"):
        case "numeric":
            limits = limits_of_range(fields["tame"]) if "tame" in fields else None
            return NumericColumn(**fields, limits=limits)
        case "categorical":
            unknown = {"spellings": fields["levels"], "unusual": [], "exact": False}
            return CategoricalColumn(**unknown | fields)
        case "text":
            return TextColumn(terms=fields.pop("levels"), **fields)
        case "vector":
            radius = fields.pop("radius")
            limits = np.array([[-_LARGEST, 0, 0], [20 * radius or _LARGEST, radius, 0]])
            return VectorColumn(**fields, limits=limits)
        case reason:
            return LeftOutColumn(**fields, reason=reason)


def limits_of_range(ends: Array) -> Array:
    """Format 2 moved a value from over five lengths past a column's range to half a length."""
    low, high = map(float, ends)
    if not (length := high - low):
        return np.array([[-_LARGEST, low, 0], [_LARGEST, high, 0]])
    return np.array(
        [[low - 5 * length, low - length / 2, 0], [high + 5 * length, high + length / 2, 0]]
    )
