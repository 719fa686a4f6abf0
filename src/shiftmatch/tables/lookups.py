"""A fitted encoder as lookups and arrays, so that a request is encoded in microseconds.

They serve frames and dicts whose cells are plain: numbers in numeric columns, and categories as the
fit spelt them. A column that has anything else, or anything to warn of, is also read as a `Table`,
so every message and every doubtful cell still has one home.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from shiftmatch.base.frames import is_polars
from shiftmatch.base.records import records_frame
from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.columns import layout, wild
from shiftmatch.tables.columns.categorical import CategoricalColumn
from shiftmatch.tables.columns.column import Column
from shiftmatch.tables.columns.derived import clipped
from shiftmatch.tables.columns.watch import FAR, FEWEST_ROWS, Watch, may_be_apart
from shiftmatch.tables.encoder import TableEncoder, options_of, warn_of
from shiftmatch.tables.io.typed import frame_table
from shiftmatch.tables.numbers import LARGEST
from shiftmatch.tables.options import Notes, in_python_terms

_FEW_ROWS = 16  # of a frame, which are read faster as Python's objects than column by column
_NUMBERS = frozenset({float, int, bool, type(None), np.float64, np.int64})
_SHORT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,8})(\.\d{0,3}[1-9])?", re.ASCII)
_UNKNOWN = -2  # the code of a cell that no lookup has


class _Values(NamedTuple):
    numbers: Array  # a column for each numeric one, with NaN in the gaps
    codes: Array  # likewise for the categories
    dtype: type = np.float64


@dataclass(frozen=True, eq=False)
class Lookups:
    encoder: TableEncoder
    names: list[str]  # of all columns, in the fit's order
    numeric: Sequence[Any]
    categorical: Sequence[CategoricalColumn]
    places: list[int]  # of the numeric columns among ``names``, and then of the categories
    by_name: Any  # picks those cells from a dict, and one more so that it always gives a tuple
    by_place: Any  # likewise from a list
    levels: list[dict[Any, int]]  # each category's code, by the cells that stand for it
    starts: Array  # of each categorical column's features, and then of the derived ones
    quiet: Array  # the least and the greatest numbers that are neither drawn in nor warned of
    usual: Array
    clipped: list[int]  # places among ``numeric``, as is the next
    marked: list[int]

    @classmethod
    def of(cls, encoder: TableEncoder) -> Self | None:
        """Return None unless the features are dense numbers and categories, with their gaps."""
        columns, names = encoder.columns_, list(encoder.kinds_)
        numeric = layout.numeric(columns)
        categorical = [c for c in layout.others(columns) if isinstance(c, CategoricalColumn)]
        read: list[Column] = [*numeric, *categorical]
        is_plain = (
            {column.name for column in read} == set(encoder.needed_columns())
            and not (layout.is_sparse(columns) or encoder.matrix_ or encoder.unit_rows_)
            and encoder.keep_gaps
            and (encoder.missing, encoder.not_missing, encoder.scale) == (None, None, "pooled")
            and all(c.weight == 1 and c.gap_share is not None for c in read)
            and all(c.limits is not None for c in numeric)
        )
        if not is_plain:
            return None
        places = {name: place for place, name in enumerate(names)}
        return cls(
            encoder,
            names,
            numeric,
            categorical,
            places=[places[column.name] for column in read],
            by_name=itemgetter(*(column.name for column in (*read, read[0]))),
            by_place=itemgetter(*(places[column.name] for column in (*read, read[0]))),
            levels=list(map(_levels, categorical)),
            starts=np.cumsum([len(numeric), *(column.width for column in categorical)]),
            quiet=np.reshape(list(map(_quiet_range, numeric)), (-1, 2)).T.copy(),
            usual=np.reshape([column.usual for column in numeric], (-1, 2)).T.copy(),
            clipped=[i for i, column in enumerate(numeric) if column.clipping is not None],
            marked=[i for i, column in enumerate(numeric) if column.marks_gaps],
        )

    def has_columns_of(self, X: Any) -> bool:
        """Whether X is a frame with rows, and with just the fit's columns in their order."""
        if isinstance(X, pd.DataFrame):
            return len(X) > 0 and X.columns.tolist() == self.names
        return is_polars(X) and len(X) > 0 and X.columns == self.names

    def encode(self, X: Any) -> Array | None:
        """Return the features with their gaps, or None if X needs the encoder's own reading."""
        try:
            found = self._read(X)
        except (KeyError, TypeError, OverflowError):  # such as an absent key, or a list in a cell
            return None
        if found is None:
            return None
        numbers, codes, dtype = found
        loud = _marked_columns((numbers < self.quiet[0]) | (numbers > self.quiet[1]))
        if loud and np.any(np.abs(numbers[:, loud]) > LARGEST):
            return None
        doubtful = {*loud, *(len(self.numeric) + i for i in _marked_columns(codes == _UNKNOWN))}
        if len(numbers) >= FEWEST_ROWS:
            doubtful.update(np.flatnonzero(self._may_be_apart(numbers, codes)).tolist())
        if doubtful:
            self._read_as_table(X, sorted(doubtful), codes)
        return self._features(numbers, codes, loud).astype(dtype, copy=False)

    def _read(self, X: Any) -> _Values | None:
        if type(X) is dict:
            return self._read_rows([X], self.by_name)
        if type(X) is list:
            return self._read_rows(X, self.by_name) if {*map(type, X)} == {dict} else None
        if not self.has_columns_of(X):
            return None
        if is_polars(X):
            is_double = all(str(kind) not in ("Float16", "Float32") for kind in X.dtypes)
            return (
                self._read_rows(X.rows(), self.by_place)
                if len(X) <= _FEW_ROWS and is_double
                else None
            )
        places, dtypes = self.places[: len(self.numeric)], X.dtypes.tolist()
        own = {dtypes[place] for place in places}
        if not all(map(_is_plain_number, own)):
            return None
        is_single = own == {np.dtype(np.float32)} and not self.categorical
        if len(X) <= _FEW_ROWS:
            found = self._read_rows(X.to_numpy(object).tolist(), self.by_place)
        else:
            codes = np.empty((len(X), len(self.levels)), np.intp)
            for index, place in enumerate(self.places[len(places) :]):
                codes[:, index] = _codes_of(X.iloc[:, place], self.levels[index])
            if len(places) == len(dtypes):  # pandas is slow to select among many blocks
                numbers = X.to_numpy(np.float64, na_value=np.nan).T[places].T
            else:
                numbers = X.iloc[:, places].to_numpy(np.float64, na_value=np.nan)
            found = _Values(numbers, codes)
        return found and found._replace(dtype=np.float32 if is_single else np.float64)

    def _read_rows(self, rows: list[Any], pick: Any) -> _Values | None:
        count, numbers, codes = len(self.numeric), [], []
        for row in map(pick, rows):
            numbers.append(row[:count])
            if not _NUMBERS.issuperset(map(type, numbers[-1])):
                return None
            codes.append(list(map(_code_of, row[count:], self.levels)))
        return _Values(np.array(numbers, np.float64), np.array(codes, np.intp))

    def _may_be_apart(self, numbers: Array, codes: Array) -> Array:
        """Mark the columns of which a `Watch` may say that they differ from the fit's."""
        masks = np.isnan(numbers), numbers < self.usual[0], numbers > self.usual[1]
        n_gaps, low, high = (mask.view(np.uint8).sum(axis=0, dtype=np.int32) for mask in masks)
        gaps, strange = n_gaps.tolist(), np.maximum(low, high).tolist()
        for column, own in zip(self.categorical, codes.T, strict=True):
            counts = dict(zip(column.levels, np.bincount(own[own >= 0]).tolist(), strict=False))
            gaps.append(counts.pop("", 0))
            strange.append(sum(counts.get(level, 0) for level in column.unusual))
        shares = [column.gap_share for column in (*self.numeric, *self.categorical)]
        return may_be_apart(len(codes), np.array(gaps), np.array(strange), np.array(shares))

    def _read_as_table(self, X: Any, doubtful: list[int], codes: Array) -> None:
        """Give these columns' warnings, and set their codes."""
        read, notes = [*self.numeric, *self.categorical], Notes()
        names = [read[index].name for index in doubtful]
        frame = records_frame(X, names) if type(X) in (dict, list) else X[names]
        with in_python_terms():
            table = frame_table(frame, "X", options_of(self.encoder)[0])
            table = self.encoder.with_notations(table.named_like(self.names, None, notes))
            table.require(names, ", which the model needs")
            for index in doubtful:
                if index >= len(self.numeric):
                    codes[:, index - len(self.numeric)] = read[index].codes(table, notes)
            watched = {read[index] for index in doubtful}
            watch = Watch([c for c in self.encoder.columns_ if c in watched], draws_in=True)
            watch.see(table, notes)
            watch.report(table.origin, notes)
        warn_of(notes)

    def _features(self, numbers: Array, codes: Array, loud: list[int]) -> Array:
        """They lie as in `layout`."""
        first, scaler = self.starts[-1], self.encoder.scaler_
        rows = np.zeros((len(codes), first + len(self.clipped) + len(self.marked)))
        for place, index in enumerate(self.clipped, first):
            rows[:, place] = clipped(numbers[:, index], self.numeric[index].clipping)
        if self.marked:
            rows[:, first + len(self.clipped) :] = np.isnan(numbers[:, self.marked])
        if scaler is not None:
            scaled = rows[:, : len(self.numeric)]
            np.subtract(numbers, scaler.mean_[0], out=scaled)
            for index in loud:
                drawn = wild.drawn_in(numbers[:, index], self.numeric[index].limits)
                scaled[:, index] = drawn - scaler.mean_[0, index]
            scaled /= scaler.scale_[0]
        if self.categorical:
            known, columns = np.nonzero(codes >= 0)
            rows[known, self.starts[columns] + codes[known, columns]] = 1
        return rows


def _is_plain_number(dtype: Any) -> bool:
    """The encoder reads a float16 by its shortest spelling, and sparse columns as objects."""
    return dtype.kind in "biuf" and getattr(dtype, "itemsize", 0) > 2 * (dtype.kind == "f")


def _marked_columns(mask: Array) -> list[int]:
    return np.flatnonzero(mask.any(axis=0)).tolist() if np.count_nonzero(mask) else []


def _quiet_range(column: Any) -> tuple[float, float]:
    low, high = map(float, column.tame)
    reach, edges = FAR * (high - low) or np.inf, column.limits[:, 0].clip(-LARGEST, LARGEST)
    return max(low - reach, edges[0]), min(high + reach, edges[1])


def _levels(column: CategoricalColumn) -> dict[Any, int]:
    """A gap is under None. A short number stands for itself, as it has only one spelling."""
    key, digits = cells.key_function(column.exact), column.notation and column.notation.digits
    found: dict[Any, int] = {}
    for code, (level, text) in enumerate(zip(column.levels, column.spellings, strict=True)):
        if key(text) == level and not (digits and text.isdigit() and len(text) < digits):
            found[text or None] = code
            found |= {float(text): code} if _SHORT_NUMBER.fullmatch(text) and text != "-0" else {}
    return found


def _code_of(cell: Any, levels: dict[Any, int]) -> int:
    if type(cell) is not str:
        if type(cell) not in _NUMBERS:
            return _UNKNOWN
        cell = str(cell).lower() if type(cell) is bool else cell if cell == cell else None
    return levels.get(cell, _UNKNOWN)


def _codes_of(column: pd.Series, levels: dict[Any, int]) -> Array:
    places, distinct = pd.factorize(column)
    values = distinct.tolist()
    if column.dtype == object and not all(type(each) is str for each in values):
        return np.full(len(column), _UNKNOWN)  # pandas takes True for 1
    return np.array([_code_of(each, levels) for each in (*values, None)])[places]
