"""Files of bare numbers: NumPy, MAT and svmlight. Nothing in them is ever unpickled."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_rows
from shiftmatch.tables import cells
from shiftmatch.tables.gaps import tidy_column, tidy_columns
from shiftmatch.tables.io.typed import typed_table
from shiftmatch.tables.options import Notes, ReadOptions, listed, quoted
from shiftmatch.tables.table import CHUNK_CELLS, Table, final_names, positions

WIDEST_SPARSE = 1 << 24
_SVMLIGHT_LINES = 10_000


def load_numpy(path: Path, origin: str) -> dict[str, Any]:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"X": loaded if loaded.ndim != 1 or loaded.dtype.names else loaded[:, None]}
        with loaded:
            if {"format", "data", "shape"} <= set(loaded):
                return {"X": sparse.load_npz(path)}
            return {name: array for name, array in loaded.items() if hasattr(array, "dtype")}
    except ValueError as error:
        cause = "it holds Python objects" if "bject" in str(error) else error
        raise ValueError(f"{origin} cannot be read as NumPy arrays: {cause}.") from None


def matrix_tables(
    variables: dict[str, Any], part: str, origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Table]:
    """Yield one matrix of a file, with its labels. ``part`` is ``X``, ``X.T`` or ``X,y``."""
    wanted, _, label = part.partition(",")
    name, transpose = wanted.removesuffix(".T"), wanted.endswith(".T")
    for given in filter(None, (name, label)):
        if given not in variables:
            raise ValueError(f"{origin}: there is no {quoted(given)}, only {listed(variables)}.")
    if not part and options.label in variables and _is_vector(variables[options.label]):
        label = options.label or ""
    X = variables[name or _only_matrix(variables, label, origin)]
    if X.dtype.names and X.ndim == 1:
        fields = list(X.dtype.names)
        yield typed_table(fields, [pa.array(X[field]) for field in fields], origin, options)
        return
    if X.ndim != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
        raise ValueError(f"{origin} must hold a matrix of numbers, not {X.dtype} {X.shape}.")

    y = _label_vector(variables[label], label, origin) if label else None
    if y is not None and not transpose and X.shape[0] != len(y) == X.shape[1]:
        notes.add(f"{origin}: the labels match the matrix's columns, so it is transposed.")
        transpose = True
    if sparse.issparse(X):
        X = check_rows(X, origin)
    X = X.T if transpose else X
    if y is not None and len(y) != X.shape[0]:
        raise ValueError(f"{origin} has {len(y):,} labels for {X.shape[0]:,} rows.")
    if sparse.issparse(X):
        yield _with_labels(_sparse_table(X, np.arange(X.shape[0]) + 1, origin), label, y, options)
        return
    step = len(X) if options.whole else max(1000, CHUNK_CELLS // X.shape[1])
    names = final_names(positions(X.shape[1]), origin, options)
    for start in range(0, len(X), step):
        part = X[start : start + step]
        values = part.T.ravel().astype(np.uint8 if X.dtype == bool else X.dtype.newbyteorder("="))
        columns = tidy_columns(pa.array(values), names, options)
        lines = np.arange(len(part)) + start
        table = Table(origin, names, columns, lines + 1, named=bool(options.names))
        yield _with_labels(table, label, None if y is None else y[start : start + step], options)


def read_svmlight(lines: Iterator[str], origin: str, options: ReadOptions) -> Iterator[Table]:
    """Feature k is always column k, so files agree whether or not they use index 0."""
    numbered = ((n, line) for n, line in enumerate(lines, 1) if line.partition("#")[0].strip())
    while chunk := list(islice(numbered, _SVMLIGHT_LINES)):
        try:
            X, y = _parse_svmlight([line for _, line in chunk])
        except (ValueError, OverflowError):
            for number, line in chunk:
                try:
                    _parse_svmlight([line])
                except (ValueError, OverflowError) as error:
                    raise ValueError(f"{origin}, row {number} is not svmlight: {error}") from None
            raise
        table = _sparse_table(X, np.array([number for number, _ in chunk]), origin)
        yield _with_labels(replace(table, open_ended=True), "label", y, options)


def _parse_svmlight(lines: list[str]) -> tuple[Rows, Array]:
    from sklearn.datasets import load_svmlight_file

    text = "\n".join(line.strip() for line in lines)
    return load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)


def _is_vector(value: Any) -> bool:
    return value.ndim == 1 or (value.ndim == 2 and 1 in value.shape)


def _only_matrix(variables: dict[str, Any], label: str, origin: str) -> str:
    others = [name for name in variables if name != label]
    matrices = [name for name in others if not _is_vector(variables[name])] or others
    if len(matrices) != 1:
        raise ValueError(
            f"{origin} holds {listed(variables) or 'no arrays'}. Say which are the rows and the "
            f"labels, as in {origin}:X,y"
        )
    return matrices[0]


def _label_vector(value: Any, name: str, origin: str) -> Array:
    if not _is_vector(value):
        raise ValueError(f"{origin}: {quoted(name)} has shape {value.shape}, not one label a row.")
    labels = np.ravel(value.toarray() if sparse.issparse(value) else value)
    return labels.astype(labels.dtype.newbyteorder("="))


def _sparse_table(X: Any, lines: Array, origin: str) -> Table:
    if X.shape[1] > WIDEST_SPARSE:
        raise ValueError(f"{origin} has {X.shape[1]:,} columns; the limit is {WIDEST_SPARSE:,}.")
    block = sparse.csr_matrix(check_rows(X, origin))
    return Table(origin, [], [], lines, named=False, block=block)


def _with_labels(table: Table, name: str, y: Array | None, options: ReadOptions) -> Table:
    if y is None:
        return table
    column = tidy_column(pa.array(y), cells.gap_words(options))
    return replace(table, names=[*table.names, name], columns=[*table.columns, column], label=name)
