"""Wild values: a mistyped cell, or a code such as -9999, which a wide gap parts from the rest.

A long tail has no such gap. Several values across one are a real group, such as wholesale orders.
"""

from typing import NamedTuple

import numpy as np

from shiftmatch.base.types import Array

GAP = 5  # in lengths of the range of the other values
FEWEST_REAL = 3  # values across a gap, other than codes
_FEWEST_VARIED = 5  # values apart from the median; fewer say nothing of a column's scale
_MOST_SHARE = 0.1  # more values than this are part of the bulk, unless they are a few codes
_MOST_CODES, _CODE_GAP = 3, 50  # a code is all nines, or lies this much farther out
_NINES = np.array(
    [10.0**digits - 0.1**places for digits in range(1, 16) for places in range(4)], "f4"
)
# Past a column's end, in lengths of its range: where drawing in begins, and how fast a value then
# grows with its logarithm. The first holds on a side where the fit has seen wild values.
_TIGHT, _LOOSE = (0.25, 0.025), (GAP, 1.0)
_LARGEST = np.finfo(np.float64).max


class Ranges(NamedTuple):
    """Each is a least and a greatest value."""

    tame: Array  # of all values that are not wild
    bulk: Array  # the same, without a small group that lies far out


def find_ranges(parts: list[Array]) -> Ranges:
    """``parts`` has each file's finite values."""
    values = np.sort(np.concatenate(parts))
    if not len(values):
        return Ranges(np.zeros(2), np.zeros(2))
    middle = values[len(values) // 2]
    distances = np.sort(np.abs(values - middle))
    varied = int(np.searchsorted(distances, 0, "right")) + _FEWEST_VARIED - 1
    radius = distances[np.clip(varied, len(values) // 2, len(values) - 1)]
    ends, bulk = values[np.abs(values - middle) <= radius][[0, -1]], None
    while True:
        is_far = is_beyond(values, ends)
        if ((reached := values[~is_far][[0, -1]]) != ends).any():
            ends = reached
            continue
        far = values[is_far]
        if bulk is None and (not len(far) or _lie_outside_the_bulk(far, parts, ends)):
            bulk = ends
        if bulk is not None and (not len(far) or len(far := far[~_are_nines(far)]) < FEWEST_REAL):
            return Ranges(_rounded(ends), _rounded(bulk))
        nearest = far[np.abs(far - middle).argmin()]
        ends = np.array([min(ends[0], nearest), max(ends[1], nearest)])


def is_beyond(values: Array, ends: Array, margin: float = GAP) -> Array:
    """Mark the values that lie more than ``margin`` times a range's length outside it."""
    low, high = map(float, ends)
    reach = margin * (high - low) or np.inf
    return (values < np.float64(low - reach)) | (values > np.float64(high + reach))


def fit_limits(values: Array, ends: Array) -> Array:
    """Return the limits for `drawn_in`, from a column's values and its tame range."""
    length, limits = float(ends[1]) - float(ends[0]), []
    for sign, end in zip((-1, 1), ends.tolist(), strict=True):
        margin, rate = _TIGHT if np.any(sign * (values - end) > 0) else _LOOSE
        edge = end + sign * margin * length if length else sign * _LARGEST
        limits.append([edge, edge, rate * length])
    return np.array(limits)


def drawn_in(values: Array, limits: Array) -> Array:
    """Move far values nearer to the rest, in their order.

    ``limits`` has an edge, a start and a rate for the low side, and then for the high one. A value
    at a distance d past the edge moves to rate·ln(1 + d / rate) past the start.
    """
    moved = values
    for sign, (edge, start, rate) in zip((-1, 1), limits, strict=True):
        if (far := values < edge if sign < 0 else values > edge).any():
            moved, excess = moved.copy(), np.abs(values[far] - edge)
            growth = rate * (np.log(rate + excess) - np.log(rate)) if rate else 0
            moved[far] = start + sign * growth
    return moved


def _rounded(ends: Array) -> Array:
    """Round a range outwards, by at most a hundredth of it, so that no row's value is stored."""
    low, high = map(float, ends)
    if not 1e-290 < high - low < 1e290:
        return ends
    step = 10.0 ** (np.floor(np.log10(high - low)) - 2)
    rounded = np.array([np.floor(low / step + 1e-6), np.ceil(high / step - 1e-6)]) * step
    return np.array([min(rounded[0], low), max(rounded[1], high)])


def _are_nines(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.isin(np.abs(values).astype(np.float32), _NINES)


def _lie_outside_the_bulk(far: Array, parts: list[Array], ends: Array) -> bool:
    codes = np.unique(far)
    are_codes = (is_beyond(codes, ends, _CODE_GAP) | _are_nines(codes)).all()
    if len(far) == 1 or (len(codes) <= _MOST_CODES and are_codes):
        return True
    # Most of one file is no small group, but other units.
    is_whole_file = any(2 * is_beyond(part, ends).sum() > len(part) for part in parts)
    return len(far) <= _MOST_SHARE * sum(map(len, parts)) and not is_whole_file


def check_limits(limits: Array | None, clippings: Array | None = None) -> None:
    """Check the stored values of one column or of many."""
    if limits is not None and (limits.shape[-2:] != (2, 3) or np.any(limits[..., 2] < 0)):
        raise ValueError("A column's limits must be two edges, two starts and two rates.")
    if clippings is not None and (clippings.shape[-1] != 4 or np.any(clippings[..., 3] <= 0)):
        raise ValueError("A column's clipping must be two ends, a mean and a spread.")
