"""From tables to the rows that an estimator takes, in a way that a model file can remember."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import align_rows
from shiftmatch.tables.features import columns
from shiftmatch.tables.features.columns import Column
from shiftmatch.tables.features.kinds import LEARNT, LEFT_OUT, infer_kind
from shiftmatch.tables.options import FeatureOptions, Notes, listed
from shiftmatch.tables.scaler import DomainScaler
from shiftmatch.tables.table import Table

_WIDEST_DENSE_CATEGORIES = 256


class TableEncoder:
    """Fills and scales numbers, one-hot encodes categories and weighs the terms of text.

    The features are the numbers (or a sparse file's matrix), then the other columns in order.
    """

    columns_: list[Column]
    block_width_: int  # of a sparse file's matrix; 0 for a file with columns
    scaler_: DomainScaler | None
    unit_rows_: bool

    def fit(
        self, tables: Sequence[Table], names: Sequence[str], options: FeatureOptions, notes: Notes
    ) -> Self:
        """Learn from the named columns of the sources and the target, which is the last table."""
        self.columns_ = []
        for name in names:
            chosen = options.kinds.get(name)
            kind = chosen or infer_kind(name, tables, keep_markers=options.keep_markers)
            if all(table[name].null_count == len(table) for table in tables if name in table):
                kind = "empty"
            if kind in LEARNT:
                for table in tables:
                    table.require([name], f", which {tables[0].origin} has", ignorable=True)
            self.columns_.append(columns.fit_column(name, kind, tables, dates=chosen == "numeric"))
        self.block_width_ = max(0 if t.block is None else t.block.shape[1] for t in tables)
        self.unit_rows_ = options.unit_rows
        for kind, reason in LEFT_OUT.items():
            if left_out := self.names(kind):
                notes.add(f"Left out {listed(left_out)}: {reason}.")
        compared = self.of_kind("numeric", "categorical")
        if apart := [column["name"] for column in compared if columns.is_apart(column, tables)]:
            notes.add(
                f"The values of {listed(apart)} in {tables[-1].origin} have nothing in common with "
                f"those in {tables[0].origin}. Check their units and spelling, or pass --ignore."
            )
        if not self.block_width_ and not self.names(*LEARNT):
            raise ValueError(f"{tables[0].origin} has no column left to learn from.")

        self.scaler_ = None
        if options.scale != "none" and (self.block_width_ or self.names("numeric")):
            numbers = stack_rows(*align_rows(*(self._numbers(table, Notes()) for table in tables)))
            self.scaler_ = DomainScaler(
                per_domain=options.scale == "per-domain",
                with_mean=not self.block_width_,
                unit_rows=False,
            ).fit(numbers, sample_domain=domain_ids(tables))
        return self

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns_ if column["kind"] in kinds]

    def names(self, *kinds: str) -> list[str]:
        return [column["name"] for column in self.of_kind(*kinds)]

    def width(self) -> int:
        """Return the number of features."""
        levels = sum(len(column["levels"]) for column in self.of_kind("categorical", "text"))
        return self.block_width_ + len(self.of_kind("numeric")) + levels

    def transform(self, table: Table, notes: Notes, domain: int = -1) -> Rows:
        """Return one row of features for each row. Sources are domains 1, 2, ..."""
        table.require(self.names(*LEARNT), ", which the model needs")
        numbers = self._numbers(table, notes)
        if self.scaler_ is not None:
            numbers = self.scaler_.transform(numbers, sample_domain=np.full(len(table), domain))
        others = [
            columns.encode_text(column, table)
            if column["kind"] == "text"
            else columns.encode_categories(column, table, notes)
            for column in self.of_kind("categorical", "text")
        ]
        if self.names("text") or self.width() - numbers.shape[1] > _WIDEST_DENSE_CATEGORIES:
            rows = sparse.hstack([sparse.csr_matrix(numbers), *others], format="csr")
        else:
            rows = np.hstack([numbers, *(part.toarray() for part in others)]) if others else numbers
        return normalize(rows) if self.unit_rows_ else rows

    def _numbers(self, table: Table, notes: Notes) -> Rows:
        if table.block is None:
            if self.block_width_:
                raise ValueError(f"{table.origin} must be a sparse matrix, like the other data.")
            return columns.encode_numbers(self.of_kind("numeric"), table, notes)
        block, width = table.block, self.block_width_
        if block.shape[1] != width and not table.open_ended:
            raise ValueError(f"{table.origin} has {block.shape[1]:,} columns, not {width:,}.")
        sentence = (
            f"ignored features past number {width - 1}, which no fitted row had, in {{rows}}."
        )
        notes.tally(f"{table.origin}: {sentence}", table.lines[block[:, width:].getnnz(axis=1) > 0])
        block = block[:, :width].copy()
        block.resize(len(table), width)
        return block


def domain_ids(tables: Sequence[Table]) -> Array:
    """Return each row's domain: 1, 2, ... for the sources, and -1 for the last table."""
    return np.repeat([*range(1, len(tables)), -1], list(map(len, tables)))
