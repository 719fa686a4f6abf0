"""Columns of free text: sublinear TF-IDF of words and word pairs, in rows of length 1."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from shiftmatch.base.types import Array, Rows
from shiftmatch.tables import cells
from shiftmatch.tables.columns.column import Column, FitTables, LeftOutColumn, check_levels
from shiftmatch.tables.options import Notes, quoted
from shiftmatch.tables.table import Table

UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # Japanese and Chinese characters
_MOST_TERMS = 200_000
_LARGE_CORPUS = 1000  # from here on a term must be in five texts, not two


@dataclass(frozen=True, eq=False, kw_only=True)
class TextColumn(Column):
    kind = "text"

    terms: Annotated[list[str], "names[t]"]
    idf: Annotated[Array, "floats[t]"]

    @classmethod
    def fit(cls, name: str, given: FitTables) -> Column:
        """Without a term that recurs, the column is left out."""
        texts = [text for table in given.tables for text in table.texts(name)]
        fewest = max(5 if len(texts) >= _LARGE_CORPUS else 2, given.options.min_rows)
        counter = _term_counter(min_df=fewest, max_features=_MOST_TERMS)
        try:
            counts = counter.fit_transform(texts)
        except ValueError:
            if name in given.options.kinds:
                message = f"Column {quoted(name)} is to be text, but no word is in {fewest} rows."
                raise ValueError(message) from None
            return LeftOutColumn(name=name, reason="wordless")
        idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices)))
        terms = counter.get_feature_names_out().tolist()
        return cls(name=name, gap_share=given.gap_share(name), terms=terms, idf=idf)

    @property
    def width(self) -> int:
        return len(self.terms)

    def feature_names(self) -> list[str]:
        return [f"{self.name}_{term}" for term in self.terms]

    def transform(self, table: Table, notes: Notes) -> Rows:
        counts = _term_counter(vocabulary=self.terms).transform(table.texts(self.name))
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts, copy=False)

    def __check_stored__(self) -> None:
        super().__check_stored__()
        check_levels(self.terms)


def _term_counter(**settings: Any) -> CountVectorizer:
    """Every setting that shapes the terms is stated, so that a stored model keeps its meaning."""
    return CountVectorizer(
        preprocessor=cells.fold,
        token_pattern=rf"{UNSPACED.pattern}|[^\W{UNSPACED.pattern[1:-1]}]{{2,}}",
        ngram_range=(1, 2),
        dtype=np.float64,
        **settings,
    )
