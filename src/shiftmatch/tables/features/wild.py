"""Wild values, such as a code of -9999: those that a wide gap parts from the rest of a column.

A long tail has no such gap, and is left alone.
"""

import numpy as np

from shiftmatch.base.types import Array

_GAP = 5  # in lengths of the range of the other values
MARGIN = 0.5  # the same: a wild value is drawn in to so far past their end
_FEWEST_VARIED = 5  # values apart from the median; fewer say nothing of a column's scale
_MOST_SHARE = 0.1  # more values than this are a group of their own, unless they are a few codes
_MOST_CODES, _CODE_GAP = 3, 50  # a code is all nines, or lies this much farther out


def tame_range(parts: list[Array]) -> Array:
    """Return the least and greatest value that is not wild, given each file's finite values."""
    values = np.sort(np.concatenate(parts))
    if not len(values):
        return np.zeros(2)
    middle = values[len(values) // 2]
    distances = np.sort(np.abs(values - middle))
    varied = int(np.searchsorted(distances, 0, "right")) + _FEWEST_VARIED - 1
    radius = distances[np.clip(varied, len(values) // 2, len(values) - 1)]
    seed = values[np.abs(values - middle) <= radius]
    ends = seed[[0, -1]]
    while True:
        wild = is_beyond(values, ends)
        reached = values[~wild][[0, -1]]
        if (reached != ends).any():
            ends = reached
        elif not wild.any() or _are_slips(values[wild], parts, ends):
            return ends
        else:
            nearest = values[wild][np.abs(values[wild] - middle).argmin()]
            ends = np.array([min(ends[0], nearest), max(ends[1], nearest)])


def is_beyond(values: Array, ends: Array, margin: float = _GAP) -> Array:
    """Mark the values that lie more than ``margin`` times a range's length outside it."""
    low, high = map(float, ends)
    reach = margin * (high - low) or np.inf
    return (values < np.float64(low - reach)) | (values > np.float64(high + reach))


def drawn_in(values: Array, ends: Array) -> Array:
    """Move wild values near to the rest, where a model can still tell them apart."""
    reach = MARGIN * (ends[1] - ends[0])
    return np.where(
        is_beyond(values, ends), np.clip(values, ends[0] - reach, ends[1] + reach), values
    )


def _are_slips(wild: Array, parts: list[Array], ends: Array) -> bool:
    codes = np.unique(wild)
    if len(codes) <= _MOST_CODES:
        nines = [{*f"{code:g}"} <= {*"-9."} for code in codes]
        if len(wild) == 1 or (is_beyond(codes, ends, _CODE_GAP) | nines).all():
            return True
    # Most of one file is no slip, but other units.
    is_whole_file = any(2 * is_beyond(part, ends).sum() > len(part) for part in parts)
    return len(wild) <= _MOST_SHARE * sum(map(len, parts)) and not is_whole_file
