"""What lets ``shiftmatch predict`` use a model that was fitted in Python."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from shiftmatch.adapted.estimator import Adapted
from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.base.nested import without_threshold
from shiftmatch.base.types import Rows
from shiftmatch.base.validation import recorded_names
from shiftmatch.tables import cells
from shiftmatch.tables.columns.numeric import NumericColumn
from shiftmatch.tables.columns.watch import Watch
from shiftmatch.tables.encoder import TableEncoder, options_of
from shiftmatch.tables.gaps import tidy_column
from shiftmatch.tables.notation import with_fitted_notations
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notation, Notes, ReadOptions
from shiftmatch.tables.table import Table, positions
from shiftmatch.workflow.typed_frame import as_read, number_columns, typed_frame

_NO_GAPS_IN_PANDAS = ("?", "n.a.", "\\n")


class PythonInput:
    """Takes the encoder's place: the estimator gets the columns as they are, in its fit's types."""

    def __init__(self, estimator: Any) -> None:
        if not hasattr(estimator, "predict"):
            raise ValueError(f"The model is a {type(estimator).__name__}, which does not predict.")
        self._estimator = estimator = without_threshold(estimator)
        self.layout = recorded_names(estimator) or positions(
            getattr(estimator, "n_features_in_", 1)
        )
        self._reads_documents = not hasattr(estimator, "n_features_in_")
        first = estimator[0] if isinstance(estimator, Pipeline) else estimator
        inner = first.features_.encoder if isinstance(first, Adapted) else first
        self._encoder = inner if isinstance(inner, TableEncoder) else None
        self._types: ColumnTypes | None = getattr(first, "column_types_", None)
        read = ReadOptions() if self._encoder is None else options_of(self._encoder)[0]
        self.missing, self.not_missing = [*read.missing], [*read.not_missing]
        if self._types is not None:  # the caller's estimator saw its frame as it was
            categories = (str(each) for own in self._types.categories for each in own or ())
            self.missing = []
            self.not_missing += cells.gap_words(ReadOptions()) & {
                *_NO_GAPS_IN_PANDAS,
                *map(str.lower, categories),
            } - {""}

    def needed_columns(self) -> list[str]:
        return self.layout

    def watch(self) -> Watch:
        return Watch([], draws_in=False)

    def with_notations(self, table: Table, decimal: str | None) -> Table:
        if table.block is not None:
            return table
        if table.named and not recorded_names(self._estimator):  # then only the order can match
            table = table.without(table.index)
            if len(table.names) != len(self.layout):
                raise ValueError(
                    f"{table.origin} has {len(table.names)} columns, but the model was fitted on "
                    f"{len(self.layout)} without names."
                )
            table = replace(table, names=self.layout)
        notations = self._notations()
        own = {table.own_name(name) for name in notations if table.holds_text(name)}
        gaps = cells.gap_words(ReadOptions())  # among numbers, whatever a category is called
        columns = [
            tidy_column(c, gaps) if n in own and self.not_missing else c
            for n, c in zip(table.names, table.columns, strict=True)
        ]
        return with_fitted_notations(
            replace(table, columns=columns), notations, [*notations], decimal
        )

    def _notations(self) -> dict[str, Notation]:
        """Return those of the columns that are to be read as numbers."""
        if self._reads_documents:
            return {}
        if self._types is not None:
            return dict.fromkeys(number_columns(self.layout, self._types), Notation())
        if self._encoder is None:
            return dict.fromkeys(self.layout, Notation())
        fitted = {column.name: column for column in self._encoder.columns_}
        columns = zip(self.layout, map(fitted.__getitem__, self._encoder.kinds_), strict=True)
        return {
            name: column.notation or Notation()
            for name, column in columns
            if isinstance(column, NumericColumn) and not column.takes_dates
        }

    def _frame(self, table: Table) -> pd.DataFrame:
        if self._types is not None:
            return typed_frame(table, self.layout, self._types)
        return pd.DataFrame(
            {
                name: read_numbers(table, name) if name in table.notations else as_read(table, name)
                for name in self.layout
            }
        )

    def encode(self, table: Table, notes: Notes, domain: int) -> Rows:
        if table.open_ended:
            raise ValueError(
                f"{table.origin} does not say whether its features count from 0 or 1, and a model "
                "from Python does not remember. Save the matrix with scipy.sparse.save_npz."
            )
        if table.block is not None:
            return table.block
        table.require(self.layout, ", which the model needs")
        if self._reads_documents:
            return as_read(table, self.layout[0]).fillna("").to_numpy()
        if self._types is not None or self._encoder is not None:
            frame = self._frame(table)
            return frame if recorded_names(self._estimator) else frame.to_numpy()
        rows = np.column_stack([read_numbers(table, name) for name in self.layout])
        if not get_tags(self._estimator).input_tags.allow_nan:
            for row, column in np.argwhere(np.isnan(rows))[:1]:
                place = table.place(row, self.layout[column])
                raise ValueError(f"{place} has no value, and this model cannot fill gaps.")
        has_names = hasattr(self._estimator, "feature_names_in_")
        return pd.DataFrame(rows, columns=self.layout) if has_names else rows
