"""How far the sources are from the target, column by column."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from shiftmatch.base.rows import column_moments
from shiftmatch.base.types import Array
from shiftmatch.discrepancy.distance import domain_distance_details
from shiftmatch.tables.columns import wild
from shiftmatch.tables.columns.categorical import (
    CategoricalColumn,
    categories_of,
    commonest_spellings,
)
from shiftmatch.tables.columns.column import Column
from shiftmatch.tables.columns.numeric import NumericColumn
from shiftmatch.tables.columns.text import TextColumn
from shiftmatch.tables.compare.samples import SIZED_ROWS, rows_pvalue, two_samples
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.numbers import parse_numbers
from shiftmatch.tables.options import Notes, listed, quoted, rounded

_FEWEST_EXPECTED = 5  # the chi-squared test needs about this many rows in each cell
_DRAWS, _MOST_LEVELS = 1999, 1000
_Found = tuple[float, float, str]  # the size, the p-value, and the change in words


@dataclass(frozen=True)
class ColumnShift:
    name: str
    kind: str
    size: float  # from 0 to 1: the largest gap between the two files' shares of rows
    pvalue: float
    change: str

    def pvalue_text(self) -> str:
        return "<0.001" if self.pvalue < 0.001 else f"{self.pvalue:.3f}"


def column_shifts(
    inputs: Inputs, limit: int | None, seed: int, landmarks: int | None = None
) -> list[ColumnShift]:
    """Return every column's shift, the largest first, with p-values corrected by Holm's method."""
    shifts = list(_sparse_shifts(inputs)) if inputs.encoder.matrix_ else []
    for column in inputs.encoder.columns_:
        if column.kind != "ignored" and (
            found := _of_column(column, inputs, limit, seed, landmarks)
        ):
            size, pvalue, change = found
            shifts.append(ColumnShift(column.name, column.kind, float(size), float(pvalue), change))
    corrected = holm([shift.pvalue for shift in shifts])
    shifts = [replace(shift, pvalue=p) for shift, p in zip(shifts, corrected, strict=True)]
    return sorted(shifts, key=lambda shift: (-shift.size, shift.pvalue))


def holm(pvalues: list[float]) -> list[float]:
    """Correct p-values for their number."""
    order = np.argsort(pvalues, kind="stable")
    scaled = np.array(pvalues)[order] * np.arange(len(order), 0, -1)
    return list(np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist())


def _of_column(
    column: Column, inputs: Inputs, limit: int | None, seed: int, landmarks: int | None
) -> _Found | None:
    """A column that is not learnt from, such as an id or a date, is tested only for its gaps."""
    name, kind, tables = column.name, column.kind, inputs.tables
    if any(name not in table or table.is_unreadable(name) for table in tables):
        return None
    if isinstance(column, CategoricalColumn):
        keys = _sides([categories_of(table, name, column.exact) for table in tables])
        spellings = commonest_spellings(tables, name, column.exact)
        return _categories(*keys, spellings, inputs.encoder.min_rows, seed)
    gaps = [np.asarray(table[name].is_null()) for table in tables]
    if kind in ("numeric", "constant"):  # among numbers, a dash is a gap too
        takes_dates = isinstance(column, NumericColumn) and column.takes_dates
        parsed = (parse_numbers(table, name, dates=takes_dates) for table in tables)
        gaps = [np.isnan(values) & ~is_word for values, is_word in parsed]
    a, b = _sides(gaps)
    of_gaps = _gaps(a, b) if a.any() or b.any() else None
    if not column.width or a.all() or b.all():
        return of_gaps
    if isinstance(column, NumericColumn):
        x, y = _sides(list(map(column.numbers, tables)))
        found = _numbers(x[~a], y[~b], column.limits)
    else:
        found = _block(column, inputs, limit, seed, landmarks)
    if of_gaps is None:
        return found
    pvalue = min(1, 2 * found[1], 2 * of_gaps[1])
    return max(found[0], of_gaps[0]), pvalue, f"{found[2]}, {of_gaps[2]}"


def _sides(parts: list[Array]) -> tuple[Array, Array]:
    return np.concatenate(parts[:-1]), parts[-1]


def _numbers(a: Array, b: Array, limits: Array) -> _Found:
    test = stats.ks_2samp(a, b, method="asymp" if min(len(a), len(b)) > 25 else "auto")
    a, b = wild.drawn_in(a, limits), wild.drawn_in(b, limits)
    change = (
        f"mean {rounded(a.mean())} to {rounded(b.mean())}, "
        f"spread {rounded(a.std(), 3)} to {rounded(b.std(), 3)}"
    )
    return test.statistic, test.pvalue, change


def _gaps(a: Array, b: Array) -> _Found:
    pvalue = stats.fisher_exact([[side.sum(), (~side).sum()] for side in (a, b)]).pvalue
    gap = abs(a.mean() - b.mean())
    style = _share_style(gap)
    return gap, pvalue, f"missing {a.mean():{style}} to {b.mean():{style}}"


def _share_style(gap: float) -> str:
    return ".0%" if gap >= 0.02 else ".1%"


def _categories(a: Array, b: Array, spellings: dict[str, str], min_rows: int, seed: int) -> _Found:
    """The total variation distance, and the chi-squared test. A rarer category is not named."""
    tallies = Counter(a), Counter(b)
    levels = sorted(tallies[0] | tallies[1])
    counts = np.array([[tally[level] for level in levels] for tally in tallies])
    shares = counts / counts.sum(axis=1, keepdims=True)
    gaps = np.abs(shares[0] - shares[1])
    style, order = _share_style(gaps.max()), np.argsort(-gaps, kind="stable")
    changes = [
        f"{quoted(spellings[levels[i]]) if levels[i] else 'missing'} "
        f"{shares[0, i]:{style}} to {shares[1, i]:{style}}"
        for i in order[counts.sum(axis=0)[order] >= min_rows][:2]
    ]
    if (unseen := shares[1, counts[0] == 0].sum()) >= 0.005:
        changes.append(f"{unseen:.0%} new")
    if counts.sum(axis=0).min() * min(len(a), len(b)) / counts.sum() >= _FEWEST_EXPECTED:
        return gaps.sum() / 2, stats.chi2_contingency(counts).pvalue, ", ".join(changes)
    return *_rare_categories(counts, np.random.default_rng(seed)), ", ".join(changes)


def _rare_categories(counts: Array, rng: np.random.Generator) -> tuple[float, float]:
    """Hold χ² and the distance against tables drawn with the same totals.

    Rare values differ between files by chance, so the distance counts from its mean in those.
    """
    if counts.shape[1] > _MOST_LEVELS:  # the commonest, and the others in groups by their count
        totals = counts.sum(axis=0)
        rank = np.argsort(np.argsort(-totals, kind="stable"))
        groups = np.unique(np.where(rank < _MOST_LEVELS, rank, -totals), return_inverse=True)[1]
        counts = np.array([np.bincount(groups, side) for side in counts], dtype=int)
    totals, (n_first, n_second) = counts.sum(axis=0), counts.sum(axis=1)
    seconds = np.vstack([counts[1], rng.multivariate_hypergeometric(totals, n_second, _DRAWS)])
    gaps = seconds / n_second - (totals - seconds) / n_first
    squares, distances = np.sum(gaps**2 / totals, axis=1), np.abs(gaps).sum(axis=1) / 2
    pvalue = float(np.mean(squares >= squares[0] * (1 - 1e-9)))
    mean, variance = squares[1:].mean(), squares[1:].var()
    if squares[0] > squares[1:].max() * (1 + 1e-9) and variance > 0:
        # Past all draws, a gamma tail says how far: Holm's method needs small p-values.
        pvalue = min(pvalue, stats.gamma.sf(squares[0], mean**2 / variance, scale=variance / mean))
    chance = distances[1:].mean()
    return max(distances[0] - chance, 0) / max(1 - chance, 1e-9), pvalue


def _block(
    column: Column, inputs: Inputs, limit: int | None, seed: int, landmarks: int | None
) -> _Found:
    """How much better than chance the words or vectors tell the files apart, and the MMD test."""
    terms = column.terms if isinstance(column, TextColumn) else None
    alone = replace(inputs, rows=[column.transform(table, Notes()) for table in inputs.tables])
    X, Y = two_samples(alone, limit or SIZED_ROWS, seed)
    details = domain_distance_details(X, Y, seed, feature_names=terms)
    change = f"{1 - details.error:.0%} of the vectors show their file"
    if terms:
        gains = details.features["mean_difference"]
        fewer, more = (listed(gains[side].index[:3]) or "none" for side in (gains < 0, gains > 0))
        change = f"less {fewer}; more {more}"
    return details.proxy_a_distance / 2, rows_pvalue(alone, limit, seed, landmarks), change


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
            f"mean {rounded(mean_a[i] * scale[i])} to {rounded(mean_b[i] * scale[i])}, "
            f"non-zero {shares[0][i]:.0%} to {shares[1][i]:.0%}"
        )
        size = float(abs(shares[0][i] - shares[1][i]))
        yield ColumnShift(str(i + first), "numeric", size, float(pvalues[i]), change)
