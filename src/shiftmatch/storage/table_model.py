"""What ``shiftmatch fit`` saves: an estimator together with its preprocessing and labels."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils.metaestimators import available_if

from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import recorded_names
from shiftmatch.dmm.estimator import DMM
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.tables import cells
from shiftmatch.tables.features.encoding import Encoding
from shiftmatch.tables.features.kinds import LEARNT
from shiftmatch.tables.features.watch import Watch
from shiftmatch.tables.formats.typed import frame_table
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notes, ReadOptions, listed
from shiftmatch.tables.reading import read_chunks
from shiftmatch.tables.table import Table, positions


class TableModel:
    """Predicts from a file or a data frame with the columns that ``shiftmatch fit`` saw.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the encoded rows.
    classes_ : ndarray
        The user's labels, in the order of the estimator's classes. Empty for a regression.
    """

    estimator_: Any
    encoder_: Encoding
    classes_: Array
    label_: str | None
    layout_: list[str]
    missing_: list[str]
    not_missing_: list[str]
    reading_: dict[str, Any] | None  # the other reading options; None in a file of format 1

    def predict(self, data: Any) -> Array:
        """Return a label for each row of a file, or of a pandas, polars or Arrow frame."""
        return np.concatenate([self._labels(rows) for rows in self._encoded(data)])

    @available_if(lambda self: hasattr(self.estimator_, "predict_proba"))
    def predict_proba(self, data: Any) -> Array:
        """Return the probability of each of ``classes_``, if the method has probabilities."""
        return np.concatenate([self.estimator_.predict_proba(rows) for rows in self._encoded(data)])

    def _encoded(self, data: Any) -> Iterator[Rows]:
        notes = Notes()
        yield from (rows for _, rows in self.chunks(data, ReadOptions(), notes))
        for sentence in notes.sentences():
            warnings.warn(sentence, UserWarning, stacklevel=2)

    def chunks(self, data: Any, options: ReadOptions, notes: Notes) -> Iterator[tuple[Table, Rows]]:
        """Yield each part of the data, as read and as encoded."""
        needed = set(map(cells.name_key, [*self._needed(), options.id_column or ""]))
        options = replace(
            options,
            label=self.label_,
            expected=tuple(self.layout_),
            missing=(*self.missing_, *options.missing),
            not_missing=(*self.not_missing_, *options.not_missing),
            is_used=lambda name: cells.name_key(name) in needed,
            raw_durations=self.reading_ is None,
        )
        if isinstance(data, str | os.PathLike):
            tables = read_chunks(os.fspath(data), options, notes, remembered=self.reading_)
        else:
            options = replace(options, decimal=(self.reading_ or {}).get("decimal"))
            tables = iter([frame_table(data, "the data frame", options)])
        watch = self._watch()
        for table in tables:
            table = table.named_like(self.layout_, self.label_, notes)
            rows = self._encode(table, notes)
            watch.see(table, notes)
            yield table, rows
        watch.report(table.origin, notes)

    def _needed(self) -> list[str]:
        return self.encoder_.names(*LEARNT)

    def _watch(self) -> Watch:
        return self.encoder_.watch()

    def _encode(self, table: Table, notes: Notes) -> Rows:
        known = {*map(cells.name_key, self.layout_), *map(cells.name_key, table.index)}
        if extra := [name for name in table.names if cells.name_key(name) not in known]:
            notes.add(f"{table.origin}: the model does not know {listed(extra)}.")
        return self.encoder_.transform(table, notes)

    def _labels(self, rows: Rows) -> Array:
        predicted = self.estimator_.predict(rows)
        if is_regressor(self.estimator_):
            return predicted
        return self.classes_[np.searchsorted(self.estimator_.classes_, predicted)]

    def outputs(self, table: Table, rows: Rows, id_column: str | None) -> dict[str, Array]:
        """Return the predictions' columns. A method without probabilities gives its scores."""
        outputs = self._predictions(rows)
        if id_column is None:
            return outputs
        name = table.resolve(id_column, "--id")
        ids = np.array(table.texts(name), dtype=object)
        return {f"{name} (id)" if name in outputs else name: ids} | outputs

    def _predictions(self, rows: Rows) -> dict[str, Array]:
        if hasattr(self.estimator_, "predict_proba"):
            prefix, values = "probability", self.estimator_.predict_proba(rows)
        elif hasattr(self.estimator_, "decision_function"):
            prefix, values = "score", self.estimator_.decision_function(rows)
            values = np.column_stack([-values, values]) if values.ndim == 1 else values
        else:
            return {"prediction": self._labels(rows)}
        # These predict their highest score, and are too slow to ask twice.
        by_score = isinstance(self.estimator_, DMM | WeightedSVC)
        outputs = {
            "prediction": self.classes_[values.argmax(axis=1)] if by_score else self._labels(rows)
        }
        names = (f"{prefix}_{label}" for label in self.classes_)
        return outputs | dict(zip(names, values.T, strict=True))

    def __repr__(self) -> str:
        columns = listed(self.encoder_.names(*LEARNT)) or "a sparse matrix"
        return f"<TableModel: {self.estimator_!r} on {columns}>"


class BareModel(TableModel):
    """An estimator that was fitted in Python: its columns are numbers, taken as they are."""

    def __init__(self, estimator: Any) -> None:
        if not hasattr(estimator, "predict"):
            raise ValueError(f"The model is a {type(estimator).__name__}, which does not predict.")
        self.estimator_, self.label_ = estimator, None
        self.classes_ = np.asarray(getattr(estimator, "classes_", []))
        self.layout_ = recorded_names(estimator) or positions(estimator.n_features_in_)
        self.missing_, self.not_missing_, self.reading_ = [], [], {}

    def _needed(self) -> list[str]:
        return self.layout_

    def _watch(self) -> Watch:
        return Watch([], draws_in=False)

    def _encode(self, table: Table, notes: Notes) -> Rows:
        if table.open_ended:
            raise ValueError(
                f"{table.origin} does not say whether its features count from 0 or 1, and a model "
                "from Python does not remember. Save the matrix with scipy.sparse.save_npz."
            )
        if table.block is not None:
            return table.block
        has_names = hasattr(self.estimator_, "feature_names_in_")
        if table.named and not recorded_names(self.estimator_):  # then only the order can match
            table = table.without(table.index)
            if len(table.names) != len(self.layout_):
                raise ValueError(
                    f"{table.origin} has {len(table.names)} columns, but the model was fitted on "
                    f"{len(self.layout_)} without names."
                )
            table = replace(table, names=self.layout_)
        table.require(self.layout_, ", which the model needs")
        rows = np.column_stack([read_numbers(table, name) for name in self.layout_])
        for row, column in np.argwhere(np.isnan(rows))[:1]:
            place = table.place(row, self.layout_[column])
            raise ValueError(f"{place} has no value, and a model from Python cannot fill gaps.")
        return pd.DataFrame(rows, columns=self.layout_) if has_names else rows

    def __repr__(self) -> str:
        return f"BareModel({self.estimator_!r})"
