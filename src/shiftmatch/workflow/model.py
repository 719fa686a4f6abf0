"""What ``shiftmatch fit`` saves: an estimator together with its preprocessing and labels."""

import copy
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.metaestimators import available_if

from shiftmatch.adapted.classifier import AdaptedClassifier, decides_by_probability
from shiftmatch.adapted.estimator import Adapted
from shiftmatch.assessment.data import KeptSummary
from shiftmatch.base.records import are_records, records_frame
from shiftmatch.base.rows import stack_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.warn import warn
from shiftmatch.base.wrapped import scores_by_class
from shiftmatch.dmm.estimator import DMM
from shiftmatch.partitions.outputs import by_partition
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.tables import cells
from shiftmatch.tables.columns import layout
from shiftmatch.tables.encoder import TableEncoder
from shiftmatch.tables.io.reading import read_chunks, read_table
from shiftmatch.tables.io.typed import frame_table
from shiftmatch.tables.options import Notes, ReadOptions, listed
from shiftmatch.tables.table import Table
from shiftmatch.workflow.python_input import PythonInput
from shiftmatch.workflow.reference import Reference
from shiftmatch.workflow.row_domains import NamedTargets

_READING_TYPES = {
    **dict.fromkeys(("encoding", "decimal", "delimiter"), str),
    **dict.fromkeys(("quotes", "header", "pad_rows"), bool),
    **dict.fromkeys(("skip_rows", "skip_footer"), int),
    "names": tuple,
}


class TableModel:
    """Predicts from a file or a data frame with the columns that ``shiftmatch fit`` saw.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the encoded rows.
    classes_ : ndarray
        The user's labels, in the order of the estimator's classes. Empty for a regression.
    """

    estimator_: Annotated[Any, "model[d]"]
    encoder_: Annotated[TableEncoder | None, "TableEncoder"]  # None around a model from Python
    classes_: Annotated[Array, "labels[k]"]
    label_: Annotated[str | None, "text"]
    layout_: Annotated[list[str], "names[a]"]
    missing_: Annotated[list[str], "names[b]"]
    not_missing_: Annotated[list[str], "names[c]"]
    reading_: Annotated[dict[str, Any], "data"]  # the other reading options
    raw_durations_: Annotated[bool, "flag?"] = False
    reference_: Annotated[Reference | None, "Reference?"] = None  # only from format 2
    summary_: Annotated[KeptSummary | None, "KeptSummary?"] = None
    targets_: Annotated[NamedTargets | None, "NamedTargets?"] = None

    @classmethod
    def around(cls, loaded: Any) -> "TableModel":
        """Return what a model file holds as a model of tables, also if it is from Python."""
        if isinstance(loaded, TableModel):
            return loaded
        model, columns = cls(), PythonInput(loaded)
        model.estimator_, model.encoder_, model.label_, model.reading_ = loaded, None, None, {}
        model.classes_, model.layout_ = np.asarray(getattr(loaded, "classes_", [])), columns.layout
        model.missing_, model.not_missing_ = columns.missing, columns.not_missing
        return model

    @by_partition
    def predict(self, data: Any) -> Array:
        """Return a label for each row of a file, of a data frame, or of a list of dicts."""
        return np.concatenate([self._labels(*chunk) for chunk in self.encoded(data)])

    @available_if(lambda self: hasattr(self.estimator_, "predict_proba"))
    @by_partition
    def predict_proba(self, data: Any) -> Array:
        """Return the probability of each of ``classes_``, if the method has probabilities."""
        return np.concatenate([self.ask("predict_proba", *c) for c in self.encoded(data)])

    @available_if(lambda self: hasattr(self.estimator_, "novelty"))
    @by_partition
    def novelty(self, data: Any) -> Array:
        """Return how unlike the labelled rows each row is, if the method is auto or dmm."""
        return np.concatenate([self.ask("novelty", *chunk) for chunk in self.encoded(data)])

    @available_if(lambda self: hasattr(self.estimator_, "adapt"))
    def adapt(self, data: Any) -> "TableModel":
        """Return a copy that is aimed at these rows, if the method is auto."""
        notes = Notes()
        aimed = self.adapted_to(data, ReadOptions(), notes)
        for sentence in notes.sentences():
            warn(sentence)
        return aimed

    def adapted_to(self, data: Any, options: ReadOptions, notes: Notes) -> "TableModel":
        if isinstance(data, str | os.PathLike):
            data = self.read_whole(os.fspath(data), options, notes)
        aimed = copy.copy(self)
        if self.encoder_ is not None:
            aimed.targets_ = None
            if self.encoder_.scale == "per-domain":
                ((table, _),) = self.chunks(data, options, Notes())
                aimed.encoder_ = self.encoder_.for_target(table)
        (chunk,) = aimed.chunks(data, options, notes)
        aimed.estimator_ = self.estimator_.adapt(aimed.as_input(*chunk))
        return aimed

    def features(self, data: Any, in_source: bool = False) -> Rows:
        """Return the rows as ``estimator_`` takes them."""
        return stack_rows(*(rows for rows, _ in self.encoded(data, in_source)))

    def encoded(self, data: Any, in_source: bool = False) -> Iterator[tuple[Rows, Array | None]]:
        """Yield each part of the rows as ``estimator_`` takes them, with its `target_ids`."""
        notes = Notes()
        for table, rows in self.chunks(data, ReadOptions(), notes, in_source):
            yield self.as_input(table, rows), None if in_source else self.target_ids(table, notes)
        for sentence in notes.sentences():
            warn(sentence)

    def chunks(
        self, data: Any, options: ReadOptions, notes: Notes, in_source: bool = False
    ) -> Iterator[tuple[Table, Rows]]:
        """Yield each part of a file, a frame or a table, as read and as encoded."""
        decimal, options = options.decimal, self._reading(options, options.id_column)
        if isinstance(data, str | os.PathLike):
            tables = read_chunks(os.fspath(data), options, notes, remembered=self.reading_)
        elif isinstance(data, Table):
            tables = iter([data])
        else:
            if are_records(data):
                needed = self._input().needed_columns()
                named = [self.targets_.column] if self.targets_ else []
                data = records_frame(data, [*needed, *named], named)
            options = replace(options, decimal=self.reading_.get("decimal"))
            tables = iter([frame_table(data, "the data frame", options)])
        encoder = self._input()
        watch = encoder.watch()
        for table in tables:
            table = table.named_like(self.layout_, self.label_, notes)
            table = encoder.with_notations(table, decimal)
            if self.encoder_ is not None:
                self._note_unknown(table, notes)
            rows = encoder.encode(table, notes, 1 if in_source else -1)
            watch.see(table, notes)
            yield table, rows
        watch.report(table.origin, notes)

    def read_whole(
        self, file: str, options: ReadOptions, notes: Notes, also_needed: Sequence[str] = ()
    ) -> Table:
        """Return a file with its labels, read as the fit's files were."""
        options = self._reading(options, options.label or self.label_, *also_needed)
        table = read_table(file, options, notes, remembered=self.reading_)
        return table.named_like(self.layout_, self.label_, notes)

    def _reading(self, options: ReadOptions, *also_needed: str | None) -> ReadOptions:
        names = [*self._input().needed_columns(), *filter(None, also_needed)]
        needed = set(map(cells.name_key, names + ([self.targets_.column] if self.targets_ else [])))
        return replace(
            options,
            label=self.label_,
            expected=tuple(self.layout_),
            missing=(*self.missing_, *options.missing),
            not_missing=(*self.not_missing_, *options.not_missing),
            is_used=lambda name: cells.name_key(name) in needed,
            raw_durations=self.raw_durations_,
        )

    def as_input(self, table: Table, rows: Rows) -> Rows:
        """Return a table's encoded rows for the estimator. Boosted trees learn from gaps too."""
        if self.encoder_ is None or not isinstance(self.estimator_, Adapted):
            return rows
        return layout.with_gaps(self.encoder_.columns_, table, rows)

    def target_ids(self, table: Table, notes: Notes) -> Array | None:
        """Return which target each row is of, if the fit had several."""
        return None if self.targets_ is None else self.targets_.ids(table, notes)

    def ask(self, method: str, rows: Rows, ids: Array | None) -> Array:
        """Call the estimator on encoded rows, with their `target_ids`."""
        return getattr(self.estimator_, method)(
            rows, **{} if ids is None else {"sample_domain": ids}
        )

    def _input(self) -> TableEncoder | PythonInput:
        return PythonInput(self.estimator_) if self.encoder_ is None else self.encoder_

    def _note_unknown(self, table: Table, notes: Notes) -> None:
        known = {*map(cells.name_key, self.layout_), *map(cells.name_key, table.index)}
        if extra := [name for name in table.names if cells.name_key(name) not in known]:
            notes.add(f"{table.origin}: the model does not know {listed(extra)}.")

    def _labels(self, rows: Rows, ids: Array | None) -> Array:
        predicted = self.ask("predict", rows, ids)
        if is_regressor(self.estimator_):
            return predicted
        order = np.argsort(known := self.estimator_.classes_)
        return self.classes_[order[np.searchsorted(known, predicted, sorter=order)]]

    def outputs(
        self, table: Table, rows: Rows, id_column: str | None, notes: Notes
    ) -> dict[str, Array]:
        """Return the predictions' columns. A method without probabilities gives its scores."""
        chunk = self.as_input(table, rows), self.target_ids(table, notes)
        return self.with_ids(self._predictions(*chunk), table, id_column)

    def answers(self, novelty: bool, rows: Rows, ids: Array | None) -> dict[str, Array]:
        outputs = self._predictions(rows, ids)
        return outputs | {"novelty": self.ask("novelty", rows, ids)} if novelty else outputs

    @staticmethod
    def with_ids(
        outputs: dict[str, Array], table: Table, id_column: str | None
    ) -> dict[str, Array]:
        if id_column is None:
            return outputs
        name = table.resolve(id_column, "--id")
        ids = np.array(table.texts(name), dtype=object)
        return {f"{name} (id)" if name in outputs else name: ids} | outputs

    def _predictions(self, rows: Rows, ids: Array | None) -> dict[str, Array]:
        if hasattr(self.estimator_, "predict_proba"):
            prefix, values = "probability", self.ask("predict_proba", rows, ids)
        elif hasattr(self.estimator_, "decision_function"):
            decisions = self.ask("decision_function", rows, ids)
            prefix, values = "score", scores_by_class(self.estimator_, decisions)
        else:
            return {"prediction": self._labels(rows, ids)}
        # These predict their highest score, and are too slow to ask twice.
        by_score = decides_by_probability(self.estimator_) or isinstance(
            self.estimator_, WeightedSVC
        )
        outputs = {
            "prediction": self.classes_[values.argmax(axis=1)]
            if by_score
            else self._labels(rows, ids)
        }
        names = (f"{prefix}_{label}" for label in self.classes_)
        return outputs | dict(zip(names, values.T, strict=True))

    def __repr__(self) -> str:
        columns = listed(self._input().needed_columns()) or "a sparse matrix"
        return f"<TableModel: {self.estimator_!r} on {columns}>"

    def __check_stored__(self) -> None:
        estimator = self.estimator_
        require(hasattr(estimator, "predict"), "The model needs an estimator that predicts.")
        for key, value in self.reading_.items():
            is_sound = type(value) is _READING_TYPES.get(key) and not (
                type(value) is int and value < 0
            )
            require(is_sound, f"The model's reading option {key!r} is unknown or malformed.")
        width = self.encoder_ and self.encoder_.n_features_out
        require(
            width == estimator.n_features_in_, "The encoder's features are not the estimator's."
        )
        n_classes = 0 if is_regressor(estimator) else len(estimator.classes_)
        require(
            len(self.classes_) == n_classes, "The model's labels must be as many as its classes."
        )
        is_told = self.targets_ is None or isinstance(estimator, Adapted | DMM)
        require(is_told, "Only an ensemble can have several targets.")
        if self.summary_ is not None and n_classes:
            judge, labels = self.summary_.judge or estimator, self.summary_.facts.labels
            can_judge = isinstance(judge, AdaptedClassifier) and judge.n_features_in_ == width
            can_judge = can_judge and set(judge.classes_) <= set(estimator.classes_)
            is_whole = (can_judge or len(labels) == 1) and np.isin(labels, self.classes_).all()
            require(is_whole, "The model's summary must be of its features and classes.")
        if self.summary_ is not None and self.summary_.backtest is not None:
            self.summary_.backtest.check_sizes(n_classes or 1)
        if self.reference_ is not None:
            self.reference_.check_sizes(estimator.n_features_in_, n_classes)
