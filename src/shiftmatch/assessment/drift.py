"""The columns that have moved, and how much the model relies on each.

A column's values fall into ten bins, which a χ² test holds against the reference's. The model's
reliance on it is how much its answers change when the column is shuffled, against shuffling all.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse, stats

from shiftmatch.assessment.data import sampled
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.frames import as_pandas, column_names, is_pandas, is_polars
from shiftmatch.base.rows import as_dense
from shiftmatch.base.types import Array, Given

Spans: TypeAlias = dict[str, list[int]]  # the places of each column's features
_BINS, _LEVEL = 10, 0.01
_MOST_COLUMNS, _SHUFFLED_COLUMNS = 500, 20
_REFERENCE_ROWS, _SHUFFLED_ROWS = 5000, 300
_MATTERS = 0.03  # of reliance times size


@dataclass(frozen=True)
class ColumnDrift:
    """``reliance`` and each batch's size run from 0 to 1. A size that may be chance is 0."""

    name: str
    reliance: float
    sizes: list[float]

    def matters_in(self, batch: int) -> bool:
        return self.reliance * self.sizes[batch] >= _MATTERS


def plain_spans(X: Given) -> Spans:
    """Return each column as its own span. Sparse rows and documents have none."""
    if sparse.issparse(X) or len(X.shape) < 2:
        return {}
    names = column_names(X) or [f"x{place}" for place in range(X.shape[1])]
    return {str(name): [place] for place, name in enumerate(names)}


def column_drift(
    model: ModelAdapter, reference: Given, target: Given, batches: Array, spans: Spans, seed: int
) -> list[ColumnDrift]:
    """Return the columns that differ in some batch, those that matter most first."""
    if len(spans) > _MOST_COLUMNS or min(reference.shape[0], target.shape[0]) < 2:
        return []
    sides, sizes = (sampled(reference, seed, _REFERENCE_ROWS), target), {}
    sides = tuple(as_pandas(X) if is_polars(X) else X for X in sides)
    for name, places in spans.items():
        before, after = (_values(X, places) for X in sides)
        found = _sizes(before, after, batches, _LEVEL / len(spans))
        if found.any():
            sizes[name] = found
    largest = sorted(sizes, key=lambda name: -sizes[name].max())[:_SHUFFLED_COLUMNS]
    if not largest:
        return []
    rows = sampled(target, seed, _SHUFFLED_ROWS)
    order, before = np.random.default_rng(seed).permutation(rows.shape[0]), _outputs(model, rows)
    most, drift = np.abs(before - before[order]).sum() or 1, []
    for name in largest:
        change = np.abs(_outputs(model, _shuffled(rows, spans[name], order)) - before).sum()
        drift.append(ColumnDrift(name, float(min(change / most, 1)), sizes[name].tolist()))
    return sorted(drift, key=lambda column: -column.reliance * max(column.sizes))


def _values(X: Given, places: list[int]) -> pd.Series:
    """Of several features, as of a category or a text, a row's value is its largest one."""
    if is_pandas(X):
        return X.iloc[:, places[0]]
    if len(places) == 1:
        return pd.Series(as_dense(X[:, places])[:, 0]).infer_objects()
    return pd.Series(np.asarray(X[:, places].argmax(axis=1)).ravel(), dtype="category")


def _sizes(reference: pd.Series, target: pd.Series, batches: Array, level: float) -> Array:
    """Return each batch's Kolmogorov distance, or for categories its total variation."""
    are_numbers = all(side.dtype.kind in "iuf" for side in (reference, target))
    before, after = (_number_bins if are_numbers else _category_bins)(reference, target)
    counts = np.zeros((batches.max() + 1, _BINS + 2))
    np.add.at(counts, (batches, after), 1)
    known, sizes = np.bincount(before, minlength=_BINS + 2), counts.sum(axis=1, keepdims=True)
    gaps, totals = counts / sizes - known / len(before), counts + known
    squares = sizes[:, 0] * len(before) * np.sum(gaps**2 / np.maximum(totals, 1), axis=1)
    pvalues = stats.chi2.sf(squares, np.maximum(np.count_nonzero(totals, axis=1) - 1, 1))
    found = np.abs(gaps.cumsum(axis=1)).max(axis=1) if are_numbers else np.abs(gaps).sum(axis=1) / 2
    return found * (pvalues < level / len(counts))


def _number_bins(reference: pd.Series, target: pd.Series) -> list[Array]:
    sides = [side.to_numpy(float, na_value=np.nan) for side in (reference, target)]
    known = np.sort(sides[0][~np.isnan(sides[0])])
    edges = (
        known[np.linspace(0, len(known) - 1, _BINS + 1)[1:].astype(int)] if len(known) else known
    )
    return [np.where(np.isnan(side), _BINS + 1, np.searchsorted(edges, side)) for side in sides]


def _category_bins(reference: pd.Series, target: pd.Series) -> list[Array]:
    """The commonest values of both together have a bin each, and all others share one."""
    texts = np.concatenate([side.astype(object).map(str) for side in (reference, target)])
    codes = pd.factorize(texts)[0]
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.split(np.minimum(ranks[codes], _BINS), [len(reference)])


def _shuffled(X: Given, places: list[int], order: Array) -> Given:
    if is_polars(X):
        frame = nw.from_native(X)
        return frame.with_columns(frame[:, places[0]][order]).to_native()
    if sparse.issparse(X):
        is_moved = np.isin(np.arange(X.shape[1]), places)
        kept, new = (sparse.diags(mask.astype(X.dtype)) for mask in (~is_moved, is_moved))
        return (X @ kept + X[order] @ new).tocsr()
    moved: Any = X.copy()
    if is_pandas(X):
        moved.isetitem(places[0], X.iloc[order, places[0]].array)
    else:
        moved[:, places] = X[:, places][order]
    return moved


def _outputs(model: ModelAdapter, X: Given) -> Array:
    if model.labels is None:
        return model.quantities(X)
    return np.exp(model.answers(X, np.unique(model.labels)).log_proba())
