"""Further features, for what one filled and standardised number cannot show.

A 0/1 feature marks a column's gaps. Where a small group lies far out, it sets the scale, and the
other values then hardly differ. A copy that is clipped to those others shows them again.
"""

from collections.abc import Iterable

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.tables.columns.wild import Ranges

_FEWEST_ROWS = 5  # with a gap, and without; nothing can be learnt from fewer


def worth_marking(gaps: Iterable[Array]) -> list[int]:
    """Return the places of the columns whose gaps get a feature. Equal ones share the first's."""
    firsts: dict[bytes, int] = {}
    for place, mask in enumerate(gaps):
        if _FEWEST_ROWS <= np.count_nonzero(mask) <= len(mask) - _FEWEST_ROWS:
            firsts.setdefault(np.packbits(mask).tobytes(), place)
    return list(firsts.values())


def fit_clipping(values: Array, ranges: Ranges) -> Array | None:
    """Return the ends of the bulk and the clipped values' mean and spread, if they are needed."""
    if np.array_equal(ranges.bulk, ranges.tame):
        return None
    within = values.clip(*ranges.bulk).astype(np.float64)
    return np.r_[ranges.bulk, within.mean(), within.std()]


def clipped(values: Array, clipping: Array) -> Array:
    """Return the standardised copy, in which a gap is 0."""
    low, high, mean, spread = clipping
    within = np.minimum(np.maximum(values, low), high)
    return np.where(np.isnan(within), 0, (within - mean) / spread)
