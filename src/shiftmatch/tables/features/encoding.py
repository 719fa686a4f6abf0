"""From tables to the rows that an estimator takes, in a way that a model file can remember."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from shiftmatch.base.rows import spaced_rows, stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import align_rows
from shiftmatch.tables import cells
from shiftmatch.tables.features import categories, numeric, text, vectors
from shiftmatch.tables.features.balance import leading_spread
from shiftmatch.tables.features.derived import clipped, worth_marking
from shiftmatch.tables.features.kinds import LEARNT, LEFT_OUT, Column, infer_kind
from shiftmatch.tables.features.watch import Watch
from shiftmatch.tables.notation import with_fitted_notations
from shiftmatch.tables.options import FeatureOptions, Notation, Notes, listed, quoted
from shiftmatch.tables.scaler import DomainScaler, scale_rows
from shiftmatch.tables.table import Table

_WIDEST_DENSE_CATEGORIES = 256
_BALANCED_ROWS = 3000  # of each file


class Encoding:
    """Fills and scales numbers, one-hot encodes categories, and weighs text and vectors.

    The features are the numbers (or a sparse file's matrix), then the other columns. Both go in the
    order of their names, so that the order in a file changes nothing. The `derived` features come
    last.
    """

    columns_: list[Column]
    block_width_: int  # of a sparse file's matrix; 0 for a file with columns
    block_limits_: Array | None  # as from `numeric.fit_block`
    scaler_: DomainScaler | None
    unit_rows_: bool

    def fit(
        self,
        tables: Sequence[Table],
        domains: Sequence[int],
        names: Sequence[str],
        options: FeatureOptions,
        notes: Notes,
    ) -> Self:
        """Learn from the named columns. A target is the last table, of domain -1."""
        has_target = domains[-1] < 0 < len(tables) - 1
        self.columns_ = [
            _fit_column(name, tables, has_target, options, notes)
            for name in sorted(names, key=_natural_order)
        ]
        self.block_width_ = max(0 if t.block is None else t.block.shape[1] for t in tables)
        self.block_limits_ = self.scaler_ = None
        self.unit_rows_ = options.unit_rows
        if not options.comparing:  # a comparison tests the gaps on their own
            self._mark_gaps(tables, len(tables) - has_target, options)
        for kind, reason in LEFT_OUT.items():
            if left_out := self.names(kind):
                notes.add(f"Left out {listed(left_out)}: {reason}.", routine=kind == "ignored")
        if marked := [c["name"] for c in self.marked() if c["kind"] in LEFT_OUT]:
            notes.add(f"Of {listed(marked)}, only whether there is a value is learnt from.")
        if not self.width() and not options.comparing:
            few = ", since one sample shows no variation" * (sum(map(len, tables)) == 1)
            raise ValueError(f"{tables[0].origin} has no column left to learn from{few}.")
        if self.block_width_:
            self.block_limits_ = numeric.fit_block([self._numbers(t, Notes()) for t in tables])
        if options.scale == "none":
            return self
        if self.block_width_ or self.names("numeric"):
            numbers = align_rows(*(self._numbers(table, Notes(), "median") for table in tables))
            self.scaler_ = DomainScaler(
                per_domain=options.scale == "per-domain",
                with_mean=not self.block_width_,
                unit_rows=False,
            ).fit(stack_rows(*numbers), sample_domain=np.repeat(domains, list(map(len, tables))))
        self._balance(tables, domains)
        return self

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns_ if column["kind"] in kinds]

    def names(self, *kinds: str) -> list[str]:
        return [column["name"] for column in self.of_kind(*kinds)]

    def needed(self) -> list[str]:
        """Return the names of the columns that the features are made from."""
        return [c["name"] for c in self.columns_ if c["kind"] in LEARNT or c.get("marks_gaps")]

    def width(self) -> int:
        """Return the number of features."""
        return self.block_width_ + sum(width for _, width in self._widths())

    def spans(self) -> list[tuple[str, slice]]:
        """Return each run of features, with its column's name. A sparse file has no columns."""
        widths = self._widths()
        edges = pairwise(accumulate((width for _, width in widths), initial=0))
        return [(name, slice(*ends)) for (name, _), ends in zip(widths, edges, strict=True)]

    def with_notations(self, table: Table, decimal: str | None = None) -> Table:
        """Return new rows, to be read as the fit's were. ``decimal`` overrules the fit's mark."""
        fitted = {c["name"]: c["notation"] for c in self.columns_ if "notation" in c}
        return with_fitted_notations(table, fitted, self.names("numeric"), decimal)

    def feature_names(self) -> list[str]:
        names = [*map(str, range(self.block_width_)), *self.names("numeric")]
        for column in self._others():
            parts = column.get("spellings") or column.get("levels") or range(len(column["middle"]))
            names += [f"{column['name']}_{'missing' if part == '' else part}" for part in parts]
        names += [f"{column['name']}_clipped" for column in self._clipped()]
        return names + [f"{column['name']}_missing" for column in self.marked()]

    def watch(self) -> Watch:
        return Watch(self.of_kind(*LEARNT), draws_in=self.scaler_ is not None)

    def transform(self, table: Table, notes: Notes, domain: int | Array = -1) -> Rows:
        """Return one row of features for each row, of one domain or each of its own."""
        numbers, *others = self._blocks(table, notes, domain)
        others = [
            part * column.get("weight", 1)
            for part, column in zip(others, self._others(), strict=True)
        ]
        n_levels = sum(len(column["levels"]) for column in self.of_kind("categorical"))
        derived = [clipped(numeric.numbers_of(c, table), c["clipping"]) for c in self._clipped()]
        derived += [_gaps(column, table) for column in self.marked()]
        others += [np.column_stack(derived).astype(numbers.dtype)] if derived else []
        parts = [part for part in (numbers, *others) if part.shape[1]] or [numbers]
        if self.names("text") or n_levels > _WIDEST_DENSE_CATEGORIES:
            rows = sparse.hstack(list(map(sparse.csr_matrix, parts)), format="csr")
        elif others:
            rows = np.hstack([part.toarray() if sparse.issparse(part) else part for part in parts])
        else:
            rows = numbers
        return normalize(rows) if self.unit_rows_ and rows.shape[1] else rows

    def with_gaps(self, rows: Rows, table: Table) -> Rows:
        """Return a table's transformed rows, with NaN again where a number was filled in."""
        gaps = [np.isnan(numeric.numbers_of(column, table)) for column in self.of_kind("numeric")]
        if not any(map(np.any, gaps)):
            return rows
        columns, places = np.nonzero(gaps)
        holes = np.full(len(places), np.nan, rows.dtype)
        marked = sparse.csr_matrix((holes, (places, columns)), rows.shape)
        return rows + (marked if sparse.issparse(rows) else marked.toarray())

    def _others(self) -> list[Column]:
        return self.of_kind("categorical", "text", "vector")

    def _clipped(self) -> list[Column]:
        return [column for column in self.columns_ if column.get("clipping") is not None]

    def marked(self) -> list[Column]:
        return [column for column in self.columns_ if column.get("marks_gaps")]

    def _widths(self) -> list[tuple[str, int]]:
        own = [(c["name"], _width(c)) for c in (*self.of_kind("numeric"), *self._others())]
        return own + [(column["name"], 1) for column in (*self._clipped(), *self.marked())]

    def _mark_gaps(self, tables: Sequence[Table], n_sources: int, options: FeatureOptions) -> None:
        """Even of a date or an id, it may be telling that there is none."""
        columns = self.of_kind("numeric", "vector") + [
            column
            for column in self.of_kind("date", "id", "wordless")
            if column["name"] not in options.kinds and all(column["name"] in t for t in tables)
        ]
        gaps = (np.concatenate([_gaps(c, table) for table in tables[:n_sources]]) for c in columns)
        for place in worth_marking(gaps):
            columns[place]["marks_gaps"] = True

    def _blocks(self, table: Table, notes: Notes, domain: int | Array) -> list[Rows]:
        table.require(self.needed(), ", which the model needs")
        numbers = self._numbers(table, notes, "given" if self.scaler_ is None else "drawn in")
        if self.scaler_ is not None:
            numbers = scale_rows(self.scaler_, numbers, np.full(len(table), domain))
        return [numbers, *(_encode(column, table, notes) for column in self._others())]

    def _numbers(self, table: Table, notes: Notes, wild_as: str = "given") -> Rows:
        if table.block is None and not self.block_width_:
            return numeric.encode_numbers(self.of_kind("numeric"), table, notes, wild_as)
        return numeric.encode_block(table, self.block_width_, self.block_limits_, notes, wild_as)

    def _balance(self, tables: Sequence[Table], domains: Sequence[int]) -> None:
        """Weigh each column of text or vectors against the plain columns, taken as one block."""
        if not self.names("text", "vector") or len(self.names(*LEARNT)) == 1:
            return
        samples = [
            table.take(spaced_rows(np.arange(len(table)), _BALANCED_ROWS)) for table in tables
        ]
        encoded = [
            self._blocks(*each)
            for each in zip(samples, [Notes()] * len(tables), domains, strict=True)
        ]
        plain, *others = (stack_rows(*parts) for parts in zip(*encoded, strict=True))
        wide = []
        for column, block in zip(self._others(), others, strict=True):
            if column["kind"] == "categorical":
                plain = sparse.hstack([sparse.csr_matrix(plain), block], format="csr")
            else:
                wide.append((column, leading_spread(block)))
        goal = leading_spread(plain) if plain.shape[1] else 0
        for column, spread in wide:
            column["weight"] = (goal or 1) / spread if spread else 1.0


def _fit_column(
    name: str, tables: Sequence[Table], has_target: bool, options: FeatureOptions, notes: Notes
) -> Column:
    chosen = options.kinds.get(name)
    kind = chosen or infer_kind(name, tables, has_target, options)
    if kind in LEARNT:
        for table in tables:
            table.require([name], f", which {tables[0].origin} has", ignorable=True)
        kind = "empty" if all(table[name].null_count == len(table) for table in tables) else kind
    column: Column = {"name": name, "kind": kind}
    if kind in ("categorical", "constant") and not options.keep_spellings:
        categories.note_merged(name, categories.count_spellings(tables, name), notes)
    if kind not in LEARNT:
        return column
    if kind in ("numeric", "categorical"):
        column["notation"] = tables[-1].notations.get(name, Notation())
    # Scaled on its own, a new file must resemble the target. Otherwise it is held to the sources.
    sources = slice(len(tables) - has_target)
    is_apart = has_target and options.scale == "per-domain" and kind == "numeric"
    if kind == "numeric":
        column["dates"] = chosen == "numeric"
        usual = slice(-1, None) if is_apart else sources
        column |= numeric.fit_numbers(column, tables, usual, options.scale != "none")
        gaps = [np.isnan(numeric.numbers_of(column, table)).mean() for table in tables[sources]]
    else:
        gaps = [table[name].null_count / len(table) for table in tables[sources]]
    if kind == "categorical":
        column["exact"] = options.keep_spellings
        column |= categories.fit_categories(column, tables, sources)
    elif kind != "numeric":
        column |= (text.fit_text if kind == "text" else vectors.fit_vectors)(column, tables)
    if column["kind"] == "wordless" and chosen:
        raise ValueError(f"Column {quoted(name)} is to be text, but no word recurs in it.")
    return column | {"gaps": float(max(gaps))} if column["kind"] in LEARNT else column


def _gaps(column: Column, table: Table) -> Array:
    if column["kind"] == "numeric":
        return np.isnan(numeric.numbers_of(column, table))
    return np.asarray(table[column["name"]].is_null())


def _width(column: Column) -> int:
    return 1 if column["kind"] == "numeric" else len(column.get("levels") or column["middle"])


def _encode(column: Column, table: Table, notes: Notes) -> Rows:
    if column["kind"] == "text":
        return text.encode_text(column, table)
    encode = vectors.encode_vectors if column["kind"] == "vector" else categories.encode_categories
    return encode(column, table, notes)


def _natural_order(name: str) -> tuple[list[Any], str]:
    parts = re.split(r"([0-9]+)", cells.name_key(name))
    return [(len(part), part) if place % 2 else part for place, part in enumerate(parts)], name
