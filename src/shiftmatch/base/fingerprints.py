"""Numbers that stand for rows, so that a model can know the labelled target rows that it learnt.

They are stored in model files, so the function is frozen. A number counts at single precision, and
anything else as its text, so that a row keeps its fingerprint in any kind of array or frame.
"""

import zlib
from collections.abc import Iterable
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from shiftmatch.base.frames import is_frame, is_polars
from shiftmatch.base.types import Array, Given

_SPARE_BITS = 16
_DISTINCT = 0.99  # of the rows; then hardly any fresh one equals a known one
_DEALS, _LEVEL = 100, 0.02


def fingerprints(X: Given) -> Array:
    """Return a 64-bit number for each row."""
    total = np.zeros(X.shape[0], np.uint64)
    if sparse.issparse(X):
        cells = X.tocoo(copy=True)
        cells.sum_duplicates()
        np.add.at(total, cells.row, _mixed(_bits(cells.data), cells.col))
    else:
        for place, column in enumerate(_columns(X)):
            total += _mixed(_bits(column), np.array([place]))
    return total.view(np.int64)


def shortened(prints: Array) -> Array:
    """Keep so few leading bits that no row can be read back, and one in 65,000 others matches."""
    dropped = max(64 - _SPARE_BITS - len(prints).bit_length(), 0)
    return np.sort(prints >> dropped << dropped)


def among(prints: Array, known: Array) -> Array:
    """Mark the rows that are known. One known row accounts for one of several equal ones."""
    prints = _as_short(prints, known)
    order, known = np.argsort(prints, kind="stable"), np.sort(known)
    ranked = prints[order]
    repeats = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)
    found = repeats < np.searchsorted(known, ranked, "right") - np.searchsorted(known, ranked)
    return found[np.argsort(order)]


def repeated_among(prints: Array, known: Array) -> Array:
    """`among`, but no row is marked if other rows of so coarse a table would match as often."""
    found = among(prints, known)
    sides = _as_short(prints, known), known
    if not found.any() or all(len(np.unique(side)) >= _DISTINCT * len(side) for side in sides):
        return found
    # A permutation test: fresh rows and known ones could as well have been dealt the other way.
    totals = np.unique(np.concatenate(sides), return_counts=True)[1]
    n_single, totals = np.count_nonzero(totals == 1), totals[totals > 1]
    rng, counts = np.random.default_rng(0), np.r_[totals, n_single]
    dealt = rng.multivariate_hypergeometric(counts, len(prints), _DEALS)[:, :-1]
    by_chance = np.minimum(dealt, totals - dealt).sum(axis=1)
    return found & (np.mean(by_chance >= found.sum()) < _LEVEL)


def _as_short(prints: Array, known: Array) -> Array:
    """The known ones may be shortened, so keep the bits from the lowest that any of them has."""
    bits = np.bitwise_or.reduce(known)
    return prints & (bits | -bits)


def _columns(X: Given) -> Iterable[Array]:
    if not is_frame(X) or len(X.shape) == 1:
        return np.asarray(X).reshape(X.shape[0], -1).T
    columns = nw.from_native(X).iter_columns() if is_polars(X) else (c for _, c in X.items())
    return map(_values, columns)


def _values(column: Any) -> Array:
    """NumPy would spell a date otherwise than Python does."""
    values = column.to_numpy()
    if values.dtype.kind in "mM":
        return np.fromiter(column.to_list(), object)
    return values if values.ndim == 1 else np.fromiter(values, object)


def _bits(values: Array) -> Array:
    if values.dtype.kind not in "biuf":
        values = np.array(list(map(_as_number, values)))
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)  # −0 is 0
    return np.where(np.isnan(single), 1, single.view(np.uint32)).astype(np.uint64)


def _as_number(cell: Any) -> float:
    if isinstance(cell, Real | np.bool_):
        return float(cell)
    text = str(cell)
    is_gap = not isinstance(cell, str) and text in ("None", "<NA>", "NaT")
    return np.nan if is_gap else zlib.crc32(text.encode(errors="replace")) >> 8


def _mixed(bits: Array, columns: Array) -> Array:
    """A zero adds nothing, as in a sparse row."""
    mixed = bits * (np.uint64(0x9E3779B97F4A7C15) * (2 * columns.astype(np.uint64) + np.uint64(1)))
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ (mixed >> np.uint64(29))
