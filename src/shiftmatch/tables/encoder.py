"""From tables to features, for Python and the command alike."""

import copy
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.domains import DomainEstimator, check_sample_domain
from shiftmatch.base.frames import column_names
from shiftmatch.base.records import are_records, records_frame
from shiftmatch.base.rows import spaced_rows, stack_rows
from shiftmatch.base.stored import Unchecked, require
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import align_rows, check_choice, check_count, check_flag
from shiftmatch.base.warn import warn
from shiftmatch.partitions.outputs import by_partition
from shiftmatch.tables import cells
from shiftmatch.tables.columns import layout
from shiftmatch.tables.columns.balance import balanced
from shiftmatch.tables.columns.column import Column, FitTables
from shiftmatch.tables.columns.fitting import fit_columns
from shiftmatch.tables.columns.matrix import SparseMatrix
from shiftmatch.tables.columns.numeric import read_columns
from shiftmatch.tables.columns.watch import Watch
from shiftmatch.tables.io.reading import read_any
from shiftmatch.tables.matching import MatchedTables, match_tables, read_tables
from shiftmatch.tables.notation import with_fitted_notations
from shiftmatch.tables.options import (
    FeatureOptions,
    Notes,
    ReadOptions,
    in_python_terms,
    kinds_by_name,
)
from shiftmatch.tables.scaler import DomainScaler, scale_rows, with_target
from shiftmatch.tables.table import Table

# The parameters that name columns, and the kind that each gives them
_KINDS = {"ignore": "ignored", "numeric": "numeric", "categorical": "categorical", "text": "text"}
_BALANCED_ROWS = 3000  # of each table


class TableEncoder(TransformerMixin, DomainEstimator):
    """Make features of a table with numbers, categories, gaps, dates, text and vectors.

    It takes pandas, polars and Arrow frames, and the path of any file that the command reads.
    Columns are matched by name, in any order. Numbers are standardised; gaps are filled and marked.
    Categories become 0/1 features, and text TF-IDF, which makes the result sparse. Ids and dates
    are left out. Each such decision, and each way in which new rows differ from the fitted ones, is
    said in a warning.

    Parameters
    ----------
    numeric, categorical, text, ignore : column name or list of names, optional
        Overrule the kind that a column is judged to be. As numbers, dates become days.
    scale : {"pooled", "per-domain", "none"}, default="pooled"
        Standardise numbers over all rows, in each domain on its own, or not at all. Except with
        "none", wild values are drawn in, and text and vectors are balanced with the other columns.
    unit_rows : bool, default=False
        Then scale each row to length 1.
    keep_gaps : bool, default=False
        Leave gaps in numbers as NaN, for a model that learns from them, such as boosted trees.
    keep_spellings : bool, default=False
        Keep categories apart that differ only in case or spacing, such as "AA" and "Aa".
    min_rows : int, default=1
        Keep only the categories and words that are in so many rows. The adapted estimators and the
        command raise it to 5, so that no model holds a name.
    missing, not_missing : value or list of values, optional
        More values that mean a gap, such as -999; and texts, such as "NA", that do not.
    decimal : {".", ","}, optional
        The decimal mark of numbers that are written as text.

    Attributes
    ----------
    kinds_ : dict
        Each column's kind: "numeric", "categorical", "text" or "vector", or why it is left out.
    notes_ : list of str
        What the fit left out, merged or filled in.

    Examples
    --------
    >>> table = pd.DataFrame({"plan": ["basic", "plus", "plus"], "age": [20, None, 60]})
    >>> encoder = TableEncoder(scale="none").fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'plan_basic', 'plan_plus']
    >>> encoder.transform(table[1:2]).tolist()
    [[40.0, 0.0, 1.0]]
    """

    columns_: Annotated[list[Column], "list[Column]"]
    matrix_: Annotated[SparseMatrix | None, "SparseMatrix?"]  # of a sparse file, without columns
    scaler_: Annotated[DomainScaler | None, "DomainScaler?"]
    unit_rows_: Annotated[bool, "flag"]
    kinds_: Unchecked
    notes_: Annotated[list[str], "names[n]"]

    def __init__(
        self,
        *,
        numeric: Any = None,
        categorical: Any = None,
        text: Any = None,
        ignore: Any = None,
        scale: str = "pooled",
        unit_rows: bool = False,
        keep_gaps: bool = False,
        keep_spellings: bool = False,
        min_rows: int = 1,
        missing: Any = None,
        not_missing: Any = None,
        decimal: str | None = None,
    ) -> None:
        self.numeric = numeric
        self.categorical = categorical
        self.text = text
        self.ignore = ignore
        self.scale = scale
        self.unit_rows = unit_rows
        self.keep_gaps = keep_gaps
        self.keep_spellings = keep_spellings
        self.min_rows = min_rows
        self.missing = missing
        self.not_missing = not_missing
        self.decimal = decimal

    def fit(
        self, X: Any, y: Any = None, *, sample_domain: ArrayLike | None = None, X_target: Any = None
    ) -> Self:
        """Learn the columns of X, and of the target if there is one. ``y`` is ignored."""
        self._fit(X, sample_domain, X_target)
        return self

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_domain: ArrayLike | None = None,
        X_target: Any = None,
        allow_source: bool = True,
    ) -> Rows:
        """Fit, and encode X. As in ``fit``, its rows are source rows without ``sample_domain``."""
        return encode_domains(self, X, sample_domain, X_target)[0]

    @by_partition
    def transform(
        self, X: Any, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Rows:
        """Return the features of X. Without ``sample_domain``, its rows are target rows."""
        return encode_rows(self, X, sample_domain)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the features' names: numeric columns, then the others, each sorted by name."""
        check_is_fitted(self)
        names = map(str, range(self.matrix_.width)) if self.matrix_ else ()
        return np.array([*names, *layout.feature_names(self.columns_)], dtype=object)

    # The next methods take tables that have been read, and serve the command too.

    @property
    def n_features_out(self) -> int:
        spans = layout.spans(self.columns_)
        return self.matrix_.width if self.matrix_ else spans[-1][1].stop if spans else 0

    def fit_tables(self, matched: MatchedTables, domains: list[int], notes: Notes) -> list[Rows]:
        """Fit, and return each table's features. A target is the last table, of domain -1."""
        tables, options = matched.tables, matched.options
        given = FitTables(tables, domains[-1] < 0 < len(tables) - 1, options)
        self.columns_ = fit_columns(matched.names, given, notes)
        self.matrix_ = SparseMatrix.fit(tables)
        self.scaler_, self.unit_rows_ = None, options.unit_rows
        kinds = {column.name: column.kind for column in self.columns_}
        self.kinds_ = {name: kinds[name] for name in matched.names}
        self.n_features_in_ = self.matrix_.width if self.matrix_ else len(self.kinds_)
        if not self.n_features_out and not options.comparing:
            few = ", since one sample shows no variation" * (sum(map(len, tables)) == 1)
            raise ValueError(f"{tables[0].origin} has no column left to learn from{few}.")
        if options.scale != "none":
            self._fit_scales(tables, domains, per_domain=options.scale == "per-domain")
        rows = []
        for table, domain in zip(tables, domains, strict=True):
            rows.append(self.encode(table, notes, domain))
            watch = self.watch()
            watch.see(table, notes)
            if domain < 0 and not options.comparing:  # a comparison says this better
                watch.report(table.origin, notes)
        self.notes_ = []
        return align_rows(*rows)

    def needed_columns(self) -> list[str]:
        return layout.needed(self.columns_)

    def with_notations(self, table: Table, decimal: str | None = None) -> Table:
        """Return new rows, to be read as the fit's were. ``decimal`` overrules the fit's mark."""
        fitted = {c.name: own for c in self.columns_ if (own := getattr(c, "notation", None))}
        return with_fitted_notations(
            table, fitted, layout.names_of(self.columns_, "numeric"), decimal
        )

    def encode(self, table: Table, notes: Notes, domain: int | Array = -1) -> Rows:
        """Return the features, with gaps filled. The rows are of one domain, or each of its own."""
        numbers, *blocks = self._blocks(table, notes, domain)
        rows = layout.joined(self.columns_, table, numbers, blocks)
        return normalize(rows) if self.unit_rows_ and rows.shape[1] else rows

    def for_target(self, table: Table) -> Self:
        """Return the encoder for a new target, which differs if each domain has its own scales."""
        if self.scaler_ is None or not self.scaler_.per_domain:
            return self
        aimed = copy.copy(self)
        aimed.scaler_ = with_target(self.scaler_, self._numbers(table, Notes(), "median"))
        return aimed

    def watch(self) -> Watch:
        return Watch(self.columns_, draws_in=self.scaler_ is not None)

    def _fit_scales(self, tables: list[Table], domains: list[int], per_domain: bool) -> None:
        if self.matrix_ or layout.numeric(self.columns_):
            numbers = align_rows(*(self._numbers(table, Notes(), "median") for table in tables))
            ids = np.repeat(domains, list(map(len, tables)))
            scaler = DomainScaler(
                per_domain=per_domain, with_mean=not self.matrix_, unit_rows=False
            )
            self.scaler_ = scaler.fit(stack_rows(*numbers), sample_domain=ids)
        n_learnt = sum(column.width > 0 for column in self.columns_)
        if layout.of_kind(self.columns_, "text", "vector") and n_learnt > 1:
            samples = (t.take(spaced_rows(np.arange(len(t)), _BALANCED_ROWS)) for t in tables)
            encoded = [self._blocks(t, Notes(), d) for t, d in zip(samples, domains, strict=True)]
            plain, *blocks = (stack_rows(*parts) for parts in zip(*encoded, strict=True))
            self.columns_ = balanced(self.columns_, plain, blocks)

    def _blocks(self, table: Table, notes: Notes, domain: int | Array) -> list[Rows]:
        """Return the scaled numbers, and then the features of each other column."""
        table.require(self.needed_columns(), ", which the model needs")
        numbers = self._numbers(table, notes, "given" if self.scaler_ is None else "drawn in")
        if self.scaler_ is not None:
            numbers = scale_rows(self.scaler_, numbers, np.full(len(table), domain))
        return [numbers, *(c.transform(table, notes) for c in layout.others(self.columns_))]

    def _numbers(self, table: Table, notes: Notes, wild_as: str) -> Rows:
        if table.block is None and self.matrix_ is None:
            return read_columns(layout.numeric(self.columns_), table, notes, wild_as)
        return (self.matrix_ or SparseMatrix(0)).transform(table, notes, wild_as)

    def _finished(self, rows: Rows, table: Table) -> Rows:
        return layout.with_gaps(self.columns_, table, rows) if self.keep_gaps else rows

    @atomic_fit
    def _fit(
        self, X: Any, sample_domain: ArrayLike | None, X_target: Any
    ) -> tuple[list[Rows], list[Array]]:
        """Return the features of each domain, and the places in X of those that it holds."""
        check_flag(self.keep_gaps, "keep_gaps")
        (read, features), notes = options_of(self), Notes()
        data = {"X": _as_table(X)}
        if X_target is not None:
            data["X_target"] = _as_table(X_target, column_names(data["X"]))
        with in_python_terms():
            whole, *target = read_tables([*data.values()], [*data], read, features, notes)
            ids = np.maximum(check_sample_domain(sample_domain, len(whole)), -1)
            if target and (ids < 0).any():
                raise ValueError("Pass the target as X_target or under sample_domain, not both.")
            domains = sorted(np.unique(ids).tolist(), key=lambda domain: domain < 0)
            places = [np.flatnonzero(ids == domain) for domain in domains]
            tables: list[Table] = [whole] if len(domains) == 1 else list(map(whole.take, places))
            matched = match_tables(tables + target, read, features, notes)
            rows = self.fit_tables(matched, domains + [-1] * len(target), notes)
        self.notes_ = notes.sentences(quotes=features.min_rows == 1)
        if (names := column_names(X)) and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(matched.layout, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        warn_of(notes)
        return list(map(self._finished, rows, matched.tables)), places

    def __check_stored__(self) -> None:
        options_of(self)
        require(all(type(name) is str for name in self.kinds_), "An encoder's names must be text.")
        is_mixed = self.matrix_ and any(column.width for column in self.columns_)
        require(not is_mixed, "The encoder has both a sparse matrix and columns.")
        if self.scaler_ is not None:
            width = self.matrix_.width if self.matrix_ else len(layout.numeric(self.columns_))
            is_sound = self.scaler_.n_features_in_ == width and np.all(self.scaler_.scale_ > 0)
            require(is_sound, "The encoder's scaler must have a positive scale for each number.")
            scale_rows(self.scaler_, np.zeros((1, width)), np.full(1, -1))  # checks its parameters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def options_of(encoder: TableEncoder) -> tuple[ReadOptions, FeatureOptions]:
    """Check an encoder's parameters, and return them as the command's options."""
    check_choice(encoder.scale, "scale", ("pooled", "per-domain", "none"))
    check_choice(encoder.decimal, "decimal", (None, ".", ","))
    kinds = kinds_by_name({kind: _texts(getattr(encoder, key)) for key, kind in _KINDS.items()})
    gaps = _texts(encoder.missing), _texts(encoder.not_missing)
    read = ReadOptions(decimal=encoder.decimal, missing=gaps[0], not_missing=gaps[1])
    unit_rows, exact = (check_flag(getattr(encoder, n), n) for n in ("unit_rows", "keep_spellings"))
    min_rows = check_count(encoder.min_rows, "min_rows")
    return read, FeatureOptions(kinds, encoder.scale, unit_rows, exact, min_rows)


def encoder_for(read: ReadOptions, features: FeatureOptions) -> TableEncoder:
    """Return the unfitted encoder that has the command's options."""
    named = {
        key: [n for n, own in features.kinds.items() if own == kind] for key, kind in _KINDS.items()
    }
    named |= {"missing": [*read.missing], "not_missing": [*read.not_missing]}
    encoder = TableEncoder(
        scale=features.scale,
        unit_rows=features.unit_rows,
        keep_spellings=features.keep_spellings,
        min_rows=features.min_rows,
        decimal=read.decimal,
    )
    return encoder.set_params(**{key: values for key, values in named.items() if values})


def read_rows(encoder: TableEncoder, X: Any, notes: Notes) -> Table:
    """Return new rows as a table, read as the fit's were."""
    names, needed = list(encoder.kinds_), set(map(cells.name_key, encoder.needed_columns()))
    read = replace(
        options_of(encoder)[0],
        expected=tuple(names),
        is_used=lambda name: cells.name_key(name) in needed,
    )
    if are_records(X):
        X = records_frame(X, names, set(names) - set(encoder.needed_columns()))
    with in_python_terms():
        table = read_any(_as_table(X, names), "X", read, notes).named_like(names, None, notes)
        return encoder.with_notations(table)


def encode_rows(encoder: TableEncoder, X: Any, sample_domain: ArrayLike | None) -> Rows:
    """`TableEncoder.transform`, whatever scikit-learn's ``transform_output`` is."""
    check_is_fitted(encoder)
    notes, watch = Notes(), encoder.watch()
    table = read_rows(encoder, X, notes)
    with in_python_terms():
        ids = -1 if sample_domain is None else check_sample_domain(sample_domain, len(table))
        rows = encoder.encode(table, notes, ids)
        watch.see(table, notes)
        watch.report(table.origin, notes)
    warn_of(notes)
    return encoder._finished(rows, table)


def encode_domains(
    encoder: TableEncoder, X: Any, sample_domain: ArrayLike | None, X_target: Any
) -> list[Rows]:
    """Fit the encoder, and return the features of X and then, if given, of the target."""
    rows, places = encoder._fit(X, sample_domain, X_target)
    in_order = stack_rows(*rows[: len(places)])[np.argsort(np.concatenate(places))]
    return [in_order, *rows[len(places) :]]


def warn_of(notes: Notes) -> None:
    for sentence in notes.sentences(routine=False):
        warn(sentence)


def _texts(given: Any) -> tuple[str, ...]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return () if given is None else tuple(map(str, [given] if is_one else given))


def _as_table(X: Any, names: list[Any] | None = None) -> Any:
    """An array's columns are matched by position. Documents are one column."""
    if isinstance(X, str | os.PathLike) or column_names(X) is not None:
        return X
    is_list = isinstance(X, list | tuple)
    if (is_list or getattr(X, "ndim", 0) == 1) and any(isinstance(cell, str) for cell in X):
        X, is_list = [[document] for document in X], True
    array = check_array(
        X, dtype=object if is_list else None, ensure_all_finite=False, input_name="X"
    )
    if names is not None and array.shape[1] != len(names):
        raise ValueError(
            f"X has {array.shape[1]} features, but TableEncoder is expecting {len(names)} features "
            "as input."
        )
    return pd.DataFrame(array, columns=names)
