"""What ``shiftmatch fit`` saves: an estimator together with its preprocessing and labels."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from shiftmatch._typing import Array, Rows
from shiftmatch.io.columnar import frame_table
from shiftmatch.io.encoder import TableEncoder
from shiftmatch.io.kinds import LEARNT
from shiftmatch.io.options import Notes, ReadOptions, listed
from shiftmatch.io.reading import read_chunks
from shiftmatch.io.table import Table, positions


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
    encoder_: TableEncoder
    classes_: Array
    label_: str | None
    layout_: list[str]
    missing_: list[str]
    not_missing_: list[str]

    @classmethod
    def around(cls, estimator: Any) -> "TableModel":
        """Wrap an estimator that was fitted in Python: its columns are numbers, taken as given."""
        if not hasattr(estimator, "predict"):
            raise ValueError(f"The model is a {type(estimator).__name__}, which does not predict.")
        model, encoder = cls(), TableEncoder()
        named = getattr(estimator, "feature_names_in_", None)
        model.layout_ = positions(estimator.n_features_in_) if named is None else list(named)
        encoder.columns_ = [
            {"name": name, "kind": "numeric", "dates": False, "median": None}
            for name in model.layout_
        ]
        encoder.block_width_, encoder.scaler_, encoder.unit_rows_ = 0, None, False
        model.estimator_, model.encoder_, model.label_ = estimator, encoder, None
        model.classes_ = np.asarray(getattr(estimator, "classes_", []))
        model.missing_, model.not_missing_ = [], []
        return model

    def predict(self, data: Any) -> Array:
        """Return a label for each row of a file or a pandas data frame."""
        return np.concatenate([self._labels(rows) for rows in self._encoded(data)])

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
        options = replace(
            options,
            label=self.label_,
            expected=tuple(self.layout_),
            missing=(*self.missing_, *options.missing),
            not_missing=(*self.not_missing_, *options.not_missing),
        )
        if isinstance(data, str | os.PathLike):
            tables = read_chunks(os.fspath(data), options, notes)
        elif hasattr(data, "iloc"):
            tables = iter([frame_table(data, options)])
        else:
            raise TypeError(f"data must be a path or a data frame, not {type(data).__name__}.")
        for table in tables:
            encoder = self.encoder_
            if table.block is not None and self.label_ is None:  # a bare estimator takes either
                encoder = TableEncoder()
                vars(encoder).update(vars(self.encoder_), columns_=[])
                encoder.block_width_ = len(self.layout_)
            table = table.named_like(self.layout_, self.label_, notes)
            yield table, encoder.transform(table, notes)

    def _labels(self, rows: Rows) -> Array:
        predicted = self.estimator_.predict(rows)
        if is_regressor(self.estimator_):
            return predicted
        return self.classes_[np.searchsorted(self.estimator_.classes_, predicted)]

    def outputs(self, rows: Rows) -> dict[str, Array]:
        """Return the predictions' columns. A method without probabilities gives its scores."""
        outputs = {"prediction": self._labels(rows)}
        if hasattr(self.estimator_, "predict_proba"):
            prefix, values = "probability", self.estimator_.predict_proba(rows)
        elif hasattr(self.estimator_, "decision_function"):
            prefix, values = "score", self.estimator_.decision_function(rows)
            values = np.column_stack([-values, values]) if values.ndim == 1 else values
        else:
            return outputs
        names = (f"{prefix}_{label}" for label in self.classes_)
        return outputs | dict(zip(names, values.T, strict=True))

    def __repr__(self) -> str:
        columns = listed(self.encoder_.names(*LEARNT)) or "a sparse matrix"
        return f"<TableModel: {self.estimator_!r} on {columns}>"
