"""How each kind of column becomes numbers. A fitted column is a dict of plain data."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from shiftmatch.base.types import Array, Rows
from shiftmatch.tables import cells
from shiftmatch.tables.features.kinds import UNSPACED
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notes, quoted
from shiftmatch.tables.table import Table

# "name" and "kind"; numeric: "median", "dates"; categorical: "levels"; text: "levels", "idf".
Column: TypeAlias = dict[str, Any]

_MOST_CATEGORIES = 1000
_MOST_TERMS = 200_000
_FEWEST_APART = 10  # fewer values may lie apart by chance
_LARGE_CORPUS = 1000  # from here on a term must be in five texts, not two


def fit_column(name: str, kind: str, tables: Sequence[Table], *, dates: bool = False) -> Column:
    column: Column = {"name": name, "kind": kind}
    if kind == "numeric":
        column["dates"] = dates
        values = np.concatenate([numbers_of(column, table) for table in tables])
        column["median"] = 0.0 if np.isnan(values).all() else float(np.nanmedian(values))
    elif kind == "categorical":
        counts = Counter(key for table in tables for key in categories_of(table, name))
        common = sorted(counts, key=lambda key: (-counts[key], key))[:_MOST_CATEGORIES]
        column["levels"] = sorted(common)
    elif kind == "text":
        column |= _fit_terms(name, [text for table in tables for text in table.texts(name)])
    return column


def numbers_of(column: Column, table: Table) -> Array:
    name = column["name"]
    advice = f" If the column is not numeric, fit with --categorical or --ignore {quoted(name)}."
    return read_numbers(table, name, advice, dates=column["dates"])


def categories_of(table: Table, name: str) -> Array:
    """Return each row's category in its compared form. A gap is the category ""."""
    texts, codes = table.spellings(name)
    return np.array([*map(cells.value_key, texts), ""], dtype=object)[codes]


def is_apart(column: Column, tables: Sequence[Table]) -> bool:
    """Whether the target shares no category, or no range of numbers, with the sources."""
    if column["kind"] == "numeric":
        parts = [values[~np.isnan(values)] for values in (numbers_of(column, t) for t in tables)]
    else:
        parts = [keys[keys != ""] for keys in (categories_of(t, column["name"]) for t in tables)]
    source, target = np.concatenate(parts[:-1]), parts[-1]
    if min(len(source), len(target)) < _FEWEST_APART:
        return False
    if column["kind"] == "numeric":
        return bool(source.max() < target.min() or target.max() < source.min())
    return set(source).isdisjoint(target)


def encode_numbers(columns: Sequence[Column], table: Table, notes: Notes) -> Array:
    """Return the numeric columns side by side, with their gaps filled."""
    single = columns and all(pa.types.is_float32(table[column["name"]].type) for column in columns)
    values = np.empty((len(table), len(columns)), np.float32 if single else np.float64)
    has_gap = np.zeros(len(table), dtype=bool)
    for index, column in enumerate(columns):
        numbers = numbers_of(column, table)
        gaps = np.isnan(numbers)
        values[:, index] = np.where(gaps, column["median"], numbers)
        has_gap |= gaps
    sentence = "filled missing numbers in {rows} with their column's median."
    notes.tally(f"{table.origin}: {sentence}", table.lines[has_gap])
    return values


def encode_categories(column: Column, table: Table, notes: Notes) -> Rows:
    """Return one 0/1 feature for each category. A category not kept by ``fit`` sets none."""
    places = {level: index for index, level in enumerate(column["levels"])}
    codes = np.array([places.get(key, -1) for key in categories_of(table, column["name"])])
    known = np.flatnonzero(codes >= 0)
    notes.tally(
        f"{table.origin}: in {{rows}}, column {quoted(column['name'])} has a new or very rare "
        "value, which counts as none of its categories.",
        table.lines[codes < 0],
    )
    return sparse.csr_matrix(
        (np.ones(len(known)), (known, codes[known])), (len(table), len(places))
    )


def encode_text(column: Column, table: Table) -> Rows:
    """Return sublinear TF-IDF of words and word pairs, in rows of length 1."""
    counts = _term_counter(vocabulary=column["levels"]).transform(table.texts(column["name"]))
    counts.data = (1 + np.log(counts.data)) * column["idf"][counts.indices]
    return normalize(counts, copy=False)


def _fit_terms(name: str, texts: list[str]) -> Column:
    fewest = 5 if len(texts) >= _LARGE_CORPUS else 2
    counter = _term_counter(min_df=fewest, max_features=_MOST_TERMS)
    try:
        counts = counter.fit_transform(texts)
    except ValueError:
        raise ValueError(
            f"Column {quoted(name)} looks like text, but no word occurs in {fewest} of its rows. "
            f"Pass --ignore or --categorical {quoted(name)}."
        ) from None
    idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices)))
    return {"levels": counter.get_feature_names_out().tolist(), "idf": idf}


def _term_counter(**settings: Any) -> CountVectorizer:
    """Every setting that shapes the terms is stated, so that a stored model keeps its meaning."""
    return CountVectorizer(
        preprocessor=cells.fold,
        token_pattern=rf"{UNSPACED.pattern}|[^\W{UNSPACED.pattern[1:-1]}]{{2,}}",
        ngram_range=(1, 2),
        dtype=np.float64,
        **settings,
    )
