"""The command's encoding of columns, as a scikit-learn transformer."""

import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.domains import DomainEstimator, check_sample_domain
from shiftmatch.base.frames import column_names
from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_flag
from shiftmatch.tables import cells
from shiftmatch.tables.features.kinds import Column
from shiftmatch.tables.inputs import Inputs, encode_tables, read_tables
from shiftmatch.tables.keywords import in_python_terms, options_of, warn_of
from shiftmatch.tables.options import Notes
from shiftmatch.tables.reading import read_any
from shiftmatch.tables.table import Table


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

    def transform(
        self, X: Any, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Rows:
        """Return the features of X. Without ``sample_domain``, its rows are target rows."""
        return encode_rows(self, X, sample_domain)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the features' names: numeric columns, then the others, each sorted by name."""
        check_is_fitted(self)
        return np.array(self._encoding.feature_names(), dtype=object)

    def _finished(self, rows: Rows, table: Table) -> Rows:
        return self._encoding.with_gaps(rows, table) if self.keep_gaps else rows

    @atomic_fit
    def _fit(
        self, X: Any, sample_domain: ArrayLike | None, X_target: Any
    ) -> tuple[Inputs, list[Array]]:
        """Return the domains as encoded, and the places in X of those that it holds."""
        check_flag(self.keep_gaps, "keep_gaps")
        (read, features), notes = options_of(self), Notes()
        data = {"X": _as_table(X)}
        if X_target is not None:
            data["X_target"] = _as_table(X_target, column_names(data["X"]))
        with in_python_terms(notes) as sentences:
            whole, *target = read_tables([*data.values()], [*data], read, features, notes)
            ids = np.maximum(check_sample_domain(sample_domain, len(whole)), -1)
            if target and (ids < 0).any():
                raise ValueError("Pass the target as X_target or under sample_domain, not both.")
            domains = sorted(np.unique(ids).tolist(), key=lambda domain: domain < 0)
            places = [np.flatnonzero(ids == domain) for domain in domains]
            tables: list[Table] = [whole] if len(domains) == 1 else list(map(whole.take, places))
            inputs = encode_tables(
                tables + target, read, features, notes, domains=domains + [-1] * len(target)
            )
        self._encoding, self.notes_ = inputs.encoder, sentences
        kinds = {column["name"]: column["kind"] for column in inputs.encoder.columns_}
        self.kinds_ = {name: kinds[name] for name in inputs.layout}
        self.n_features_in_ = len(inputs.layout) or inputs.encoder.block_width_
        if (names := column_names(X)) and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(inputs.layout, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        warn_of(notes)
        return inputs, places

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def fitted_columns(encoder: TableEncoder) -> list[Column]:
    return encoder._encoding.columns_


def encode_rows(encoder: TableEncoder, X: Any, sample_domain: ArrayLike | None) -> Rows:
    """`TableEncoder.transform`, whatever scikit-learn's ``transform_output`` is."""
    check_is_fitted(encoder)
    notes, names = Notes(), list(encoder.kinds_)
    needed = set(map(cells.name_key, encoder._encoding.needed()))
    read = replace(
        options_of(encoder)[0],
        expected=tuple(names),
        is_used=lambda name: cells.name_key(name) in needed,
    )
    with in_python_terms(notes):
        table = read_any(_as_table(X, names), "X", read, notes).named_like(names, None, notes)
        table = encoder._encoding.with_notations(table)
        ids = -1 if sample_domain is None else check_sample_domain(sample_domain, len(table))
        rows, watch = encoder._encoding.transform(table, notes, ids), encoder._encoding.watch()
        watch.see(table, notes)
        watch.report(table.origin, notes)
    warn_of(notes)
    return encoder._finished(rows, table)


def encode_domains(
    encoder: TableEncoder, X: Any, sample_domain: ArrayLike | None, X_target: Any
) -> list[Rows]:
    """Fit the encoder, and return the features of X and then, if given, of the target."""
    inputs, places = encoder._fit(X, sample_domain, X_target)
    rows = list(map(encoder._finished, inputs.rows, inputs.tables))
    in_order = stack_rows(*rows[: len(places)])[np.argsort(np.concatenate(places))]
    return [in_order, *rows[len(places) :]]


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
