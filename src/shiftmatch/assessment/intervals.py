"""Intervals for a share, for the mean of skewed values, and for the next of a few values."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from shiftmatch.base.types import Array

Z, Z_RANGE = 1.959964, 1.2816  # the normal quantiles for 95%, and for four times in five
_MOST_SKEW = 0.75  # of a mean; past it, Hall's interval would grow narrower again


class Range(NamedTuple):
    """An estimate, the ends around it, and the variance that one label adds to it."""

    value: float
    low: float
    high: float
    variance: float = np.nan
    is_likely: bool = False  # whether the evidence of a backtest is for its sign

    def within(self, least: float, most: float) -> "Range":
        value, low, high = np.clip(self[:3], least, most).tolist()
        return self._replace(value=value, low=low, high=high)


UNKNOWN = Range(np.nan, np.nan, np.nan)


def wilson(share: float, count: float) -> Range:
    """Return Wilson's (1927) 95% interval for a share of so many rows."""
    centre = (count * share + Z**2 / 2) / (count + Z**2)
    reach = Z * np.sqrt(count * share * (1 - share) + Z**2 / 4) / (count + Z**2)
    return Range(share, min(centre - reach, share), max(centre + reach, share)).within(0, 1)


def skewness(values: Array) -> float:
    deviations = values - values.mean()
    unit = np.abs(deviations).max()
    return float(stats.skew(deviations / unit)) if unit > 1e-12 * np.abs(values).max() else 0.0


def around_mean(
    value: float,
    deviations: Array,
    more_variance: float = 0.0,
    *,
    known_skew: float = 0.0,
    n_alike: float = 1.0,
) -> Range:
    """Return Student's interval, bent for the deviations' skewness as by Hall (1992).

    A sample of losses usually lacks their long tail, and then both its mean and its spread are low.
    So ``known_skew`` is that of more such rows. Where the rows are too few for it, that end is
    open. ``n_alike`` rows count as one.
    """
    n = len(deviations) / n_alike
    if n < 2:
        return Range(value, -np.inf, np.inf)
    variance, ends = deviations.var() * n / (n - 1), stats.t.ppf([0.975, 0.025], n - 1)
    skew = max(skewness(deviations), known_skew, key=abs) / np.sqrt(n)
    if abs(bend := np.clip(skew, -_MOST_SKEW, _MOST_SKEW)) > 1e-6:
        ends = 3 * (np.cbrt(1 + bend * (ends - bend / 6)) - 1) / bend
    low, high = (value - ends * np.sqrt(variance / n + more_variance)).tolist()
    low, high = -np.inf if skew < -_MOST_SKEW else low, np.inf if skew > _MOST_SKEW else high
    return Range(value, low, high, float(variance * n_alike))


def design_effect(values: Array, groups: Array | None) -> float:
    """Return how many rows say as much as one independent row, as the rows of a group are alike."""
    if groups is None:
        return 1.0
    codes = np.unique(groups, return_inverse=True)[1]
    deviations, sizes = values - values.mean(), np.bincount(codes)
    most, squares = float(sizes @ sizes / len(codes)), deviations @ deviations
    if len(sizes) < 2 or squares <= 1e-20 * (values @ values):
        return most
    found = np.sum(np.bincount(codes, deviations) ** 2) / squares * len(sizes) / (len(sizes) - 1)
    return float(np.clip(found, 1, most))


def around_next(values: Array, level: float) -> Range:
    """Return the mean, and Student's interval for one more such value."""
    values = values[np.isfinite(values)]
    if (n := len(values)) < 2:
        return UNKNOWN
    reach = stats.t.ppf((1 + level) / 2, n - 1) * values.std(ddof=1) * np.sqrt(1 + 1 / n)
    return Range(*(values.mean() + reach * np.array([0, -1, 1])).tolist())
