"""Columns of free text: sublinear TF-IDF of words and word pairs, in rows of length 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from shiftmatch.base.types import Rows
from shiftmatch.tables import cells
from shiftmatch.tables.features.kinds import UNSPACED, Column
from shiftmatch.tables.table import Table

_MOST_TERMS = 200_000
_LARGE_CORPUS = 1000  # from here on a term must be in five texts, not two


def fit_text(column: Column, tables: Sequence[Table]) -> Column:
    """Without a term that recurs, the column is of the kind "wordless"."""
    texts = [text for table in tables for text in table.texts(column["name"])]
    counter = _term_counter(
        min_df=5 if len(texts) >= _LARGE_CORPUS else 2, max_features=_MOST_TERMS
    )
    try:
        counts = counter.fit_transform(texts)
    except ValueError:
        return {"kind": "wordless"}
    idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices)))
    return {"levels": counter.get_feature_names_out().tolist(), "idf": idf}


def encode_text(column: Column, table: Table) -> Rows:
    counts = _term_counter(vocabulary=column["levels"]).transform(table.texts(column["name"]))
    counts.data = (1 + np.log(counts.data)) * column["idf"][counts.indices]
    return normalize(counts, copy=False)


def _term_counter(**settings: Any) -> CountVectorizer:
    """Every setting that shapes the terms is stated, so that a stored model keeps its meaning."""
    return CountVectorizer(
        preprocessor=cells.fold,
        token_pattern=rf"{UNSPACED.pattern}|[^\W{UNSPACED.pattern[1:-1]}]{{2,}}",
        ngram_range=(1, 2),
        dtype=np.float64,
        **settings,
    )
