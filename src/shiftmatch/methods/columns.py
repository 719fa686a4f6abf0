"""Each column's change of mean and of spread, as far as it is more than sampling error."""

from typing import NamedTuple, Self

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.rows import column_moments, effective_size
from shiftmatch.base.types import Array
from shiftmatch.methods.evidence import Samples, Weighted, belief_in_means


class ColumnChanges(NamedTuple):
    """The arrays have the source first. What has not changed is the same in both."""

    means: Array
    scales: Array
    remainder: Samples  # rows of both domains, with these changes taken out

    @classmethod
    def of(cls, source: Weighted, target: Weighted) -> Self:
        means, variances = map(
            np.array, zip(*(column_moments(*each) for each in (source, target)), strict=True)
        )
        samples = Samples.of(source, target)
        counts = np.maximum([effective_size(shares) for _, shares in samples.sides()], 2)
        sides, moved = [rows for rows, _ in samples.sides()], belief_in_means(samples)
        means[1] = _between(means, moved)
        for rows, mean in zip(sides, means, strict=True):
            rows -= mean

        # Levene's test, of the deviations' sizes. Rows lie nearer to a mean that is their own.
        sizes = Samples(np.abs(samples.rows - samples.rows.mean(axis=0)), samples.contrast)
        for (rows, _), count in zip(sizes.sides(), counts, strict=True):
            rows *= np.sqrt(count / (count - moved**2))
        spreads = np.sqrt(variances * (counts / (counts - 1))[:, None])
        scales = np.where(spreads.min(axis=0) > 0, spreads, spreads.max(axis=0))
        scales[scales == 0] = 1
        scales[1] = _between(scales, belief_in_means(sizes))
        for rows, scale in zip(sides, scales, strict=True):
            rows /= scale
        return cls(means, scales, samples)


def move_columns(rows: Array, means: Array, scales: Array) -> Array:
    """Move rows from the first mean and scale to the second. If those are equal, no bit changes."""
    ratios = scales[1] / scales[0]
    return rows * ratios + (means[1] - means[0] * ratios)


def even_divisors(spreads: Array) -> Array:
    """Return divisors that make the columns' spreads the more equal, the further apart they are.

    ``spreads`` has a row for each domain. Among columns of one unit the wider ones tend to matter
    more, so those are left as they are.
    """
    logs = np.log(spreads).mean(axis=0)
    kept = logs / max(np.ptp(logs) / np.log(defaults.current.widest_ratio), 1) ** 2
    return np.exp(logs - kept)


def _between(pair: Array, part: Array) -> Array:
    """At either end the result is exact."""
    first, second = pair
    return np.where(part < 1, first + part * (second - first), second)
