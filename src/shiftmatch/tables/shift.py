"""How far the sources are from the target: as a whole, and column by column."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from shiftmatch.base.rows import column_moments, stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.discrepancy.distance import domain_distance_details
from shiftmatch.discrepancy.mmd import mmd2
from shiftmatch.discrepancy.two_sample import mmd_test
from shiftmatch.tables.features import columns
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.options import listed, quoted

SIZED_ROWS = (
    5000  # of each file. ζ grows with the rows, so it is comparable only at a fixed number.
)
_EXACT_ROWS, _LANDMARKS = 2000, 1024
_FEWEST_EXPECTED = 5  # the chi-squared test needs about this many rows in each cell


@dataclass(frozen=True)
class Shift:
    mmd2: float
    pvalue: float
    distance: float  # ζ
    distance_error: float


@dataclass(frozen=True)
class ColumnShift:
    name: str
    kind: str
    size: float  # from 0 to 1: the largest gap between the two files' shares of rows
    pvalue: float
    change: str

    def pvalue_text(self) -> str:
        return "<0.001" if self.pvalue < 0.001 else f"{self.pvalue:.3f}"


def sample_rows(n_rows: int, limit: int | None, seed: int) -> Array:
    """Return the rising indices of all rows, or of a random ``limit`` of them."""
    if limit is None or n_rows <= limit:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, limit, replace=False))


def two_samples(inputs: Inputs, limit: int | None = None, seed: int = 0) -> list[Rows]:
    """Return encoded rows of the pooled sources, and of the target."""
    sides = stack_rows(*inputs.rows[:-1]), inputs.rows[-1]
    for rows, table in zip(sides, (inputs.tables[0], inputs.tables[-1]), strict=True):
        if rows.shape[0] < 2:
            raise ValueError(f"{table.origin} has one row, which is too few to measure a shift.")
    if limit is None:
        return list(sides)
    return [X[sample_rows(X.shape[0], limit, seed + side)] for side, X in enumerate(sides)]


def overall_shift(inputs: Inputs, limit: int | None, seed: int) -> Shift:
    """Test all rows, and measure the shift's size on a sample. A ``limit`` holds for both."""
    X, Y = two_samples(inputs, limit or SIZED_ROWS, seed)
    zeta = domain_distance_details(X, Y, seed)
    return Shift(mmd2(X, Y), _test(inputs, limit, seed), zeta.distance, zeta.standard_error)


def _test(inputs: Inputs, limit: int | None, seed: int) -> float:
    X, Y = two_samples(inputs, limit, seed)
    landmarks = _LANDMARKS if X.shape[0] + Y.shape[0] > _EXACT_ROWS else None
    return mmd_test(X, Y, random_state=seed, gamma="fuse", n_landmarks=landmarks).pvalue


def column_shifts(inputs: Inputs, limit: int | None, seed: int) -> list[ColumnShift]:
    """Return every column's shift, the largest first, with p-values corrected by Holm's method."""
    shifts = list(_sparse_shifts(inputs)) if inputs.encoder.block_width_ else []
    for column in inputs.encoder.of_kind("numeric", "categorical", "text", "empty"):
        name, kind = column["name"], column["kind"]
        if kind == "numeric":
            found = _numbers(*_sides([columns.numbers_of(column, t) for t in inputs.tables]))
        elif kind == "categorical":
            found = _categories(*_sides([columns.categories_of(t, name) for t in inputs.tables]))
        elif kind == "text":
            found = _texts(column, inputs, limit, seed)
        elif all(name in table for table in inputs.tables):
            found = _gaps(*_sides([np.asarray(table[name].is_null()) for table in inputs.tables]))
        else:
            continue
        shifts.append(ColumnShift(name, kind, float(found[0]), float(found[1]), found[2]))
    shifts.sort(key=lambda shift: shift.pvalue)
    scaled = np.array([shift.pvalue for shift in shifts]) * np.arange(len(shifts), 0, -1)
    corrected = np.minimum(np.maximum.accumulate(scaled), 1).tolist()
    shifts = [replace(shift, pvalue=p) for shift, p in zip(shifts, corrected, strict=True)]
    return sorted(shifts, key=lambda shift: -shift.size)


def _sides(parts: list[Array]) -> tuple[Array, Array]:
    return np.concatenate(parts[:-1]), parts[-1]


def _numbers(a: Array, b: Array) -> tuple[float, float, str]:
    """Kolmogorov and Smirnov's test of the values and, if there are gaps, a test of their share."""
    gaps_a, gaps_b = np.isnan(a), np.isnan(b)
    if gaps_a.all() or gaps_b.all():
        return _gaps(gaps_a, gaps_b)
    a, b = a[~gaps_a], b[~gaps_b]
    test = stats.ks_2samp(a, b, method="asymp" if min(len(a), len(b)) > 25 else "auto")
    change = f"mean {a.mean():.4g} to {b.mean():.4g}, spread {a.std():.3g} to {b.std():.3g}"
    if not (gaps_a.any() or gaps_b.any()):
        return test.statistic, test.pvalue, change
    size, pvalue, gaps = _gaps(gaps_a, gaps_b)
    return max(size, test.statistic), min(1, 2 * pvalue, 2 * test.pvalue), f"{change}, {gaps}"


def _gaps(a: Array, b: Array) -> tuple[float, float, str]:
    pvalue = stats.fisher_exact([[side.sum(), (~side).sum()] for side in (a, b)]).pvalue
    return abs(a.mean() - b.mean()), pvalue, f"missing {a.mean():.0%} to {b.mean():.0%}"


def _categories(a: Array, b: Array) -> tuple[float, float, str]:
    """The total variation distance, and the chi-squared test with rare categories pooled."""
    tallies = Counter(a), Counter(b)
    levels = sorted(tallies[0] | tallies[1])
    counts = np.array([[tally[level] for level in levels] for tally in tallies])
    shares = counts / counts.sum(axis=1, keepdims=True)
    gaps = np.abs(shares[0] - shares[1])
    rare = counts.sum(axis=0) * min(len(a), len(b)) / counts.sum() < _FEWEST_EXPECTED
    pooled = np.column_stack([counts[:, ~rare], counts[:, rare].sum(axis=1)])
    pvalue = stats.chi2_contingency(pooled[:, pooled.any(axis=0)]).pvalue
    changes = (
        f"{quoted(levels[i]) if levels[i] else 'missing'} {shares[0, i]:.0%} to {shares[1, i]:.0%}"
        for i in np.argsort(-gaps, kind="stable")[:2]
    )
    return gaps.sum() / 2, pvalue, ", ".join(changes)


def _texts(
    column: columns.Column, inputs: Inputs, limit: int | None, seed: int
) -> tuple[float, float, str]:
    """How much better than chance the words tell the files apart, and the MMD test."""
    words = replace(inputs, rows=[columns.encode_text(column, table) for table in inputs.tables])
    X, Y = two_samples(words, limit or SIZED_ROWS, seed)
    details = domain_distance_details(X, Y, seed, feature_names=column["levels"])
    gains = details.features["mean_difference"]
    fewer, more = (listed(gains[side].index[:3]) or "none" for side in (gains < 0, gains > 0))
    return details.proxy_a_distance / 2, _test(words, limit, seed), f"less {fewer}; more {more}"


def _sparse_shifts(inputs: Inputs) -> Iterator[ColumnShift]:
    """For each used feature of a sparse matrix: the share of non-zero rows, and Welch's test."""
    sides = two_samples(inputs)
    sizes = [X.shape[0] for X in sides]
    shares = [np.bincount(X.indices[X.data != 0], minlength=X.shape[1]) / X.shape[0] for X in sides]
    (mean_a, variance_a), (mean_b, variance_b) = map(column_moments, sides)
    error = np.sqrt(variance_a / (sizes[0] - 1) + variance_b / (sizes[1] - 1))
    pvalues = 2 * stats.t.sf(np.abs(mean_a - mean_b) / np.maximum(error, 1e-12), min(sizes) - 1)
    scale = np.ones(len(error)) if (s := inputs.encoder.scaler_) is None else s.scale_[0]
    first = 0 if inputs.tables[0].open_ended else 1  # svmlight's own numbers, or else positions
    for i in np.flatnonzero(shares[0] + shares[1]):
        change = (
            f"mean {mean_a[i] * scale[i]:.4g} to {mean_b[i] * scale[i]:.4g}, "
            f"non-zero {shares[0][i]:.0%} to {shares[1][i]:.0%}"
        )
        size = float(abs(shares[0][i] - shares[1][i]))
        yield ColumnShift(str(i + first), "numeric", size, float(pvalues[i]), change)
