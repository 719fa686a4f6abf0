"""Checks of the caller's arguments. Every error names the argument and the cause."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from shiftmatch.base.frames import as_pandas, column_names, computed, is_frame, is_polars
from shiftmatch.base.records import are_records, records_frame
from shiftmatch.base.types import Array, Rows, RowsLike, Seed


def check_rows(X: RowsLike, name: str, *, gaps: bool = False) -> Rows:
    """Return X as a finite float32 or float64 ndarray or CSR matrix, copying only if it must.

    With ``gaps``, it may hold NaN.
    """
    X = computed(X)
    if sparse.issparse(X):
        check_sparse_structure(X, name)
    if is_polars(X) and any(dtype.is_temporal() for dtype in X.dtypes):
        _blame_a_column(X, name)  # polars would pass its dates off as numbers
    try:
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan" if gaps else True,
            input_name=name,
        )
    except (TypeError, ValueError) as error:
        _blame_a_column(X, name)
        if isinstance(error, TypeError):
            raise
        raise ValueError(f"{name} is not usable: {error}") from None
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _blame_a_column(X: Any, name: str) -> None:
    for column, values in as_pandas(X).items() if column_names(X) else ():
        array = np.asarray(values)
        try:
            is_number = array.dtype.kind not in "mM" and array.ndim == 1
            numbers = array.astype(np.float64) if is_number else None
        except (TypeError, ValueError):
            numbers = None
        if numbers is None:
            fault = f"holds {values.dtype}, not only numbers"
        elif not np.isfinite(numbers).all():
            fault = f"contains NaN or infinity, first in row {np.isfinite(numbers).argmin()}"
        else:
            continue
        raise ValueError(
            f"{name} is not usable: column {column!r} {fault}. TableEncoder makes numbers of a "
            "table with categories, gaps, dates or text."
        ) from None


def check_sparse_structure(X: Any, name: str) -> None:
    """SciPy does not check indices by default, and compiled code would read out of bounds."""
    if X.format not in ("csr", "csc") or X.ndim != 2:
        return
    n_major, n_minor = X.shape if X.format == "csr" else X.shape[::-1]
    starts, indices = X.indptr, X.indices
    if (
        len(starts) != n_major + 1
        or starts[0] != 0
        or np.any(starts[1:] < starts[:-1])
        or starts[-1] > min(len(indices), len(X.data))
        or (len(indices) > 0 and (indices.min() < 0 or indices.max() >= n_minor))
    ):
        raise ValueError(f"{name} is a corrupt sparse matrix: its indices do not fit its shape.")


def check_magnitude(X: Rows, name: str) -> None:
    """Refuse values whose squares, summed over a large table, would overflow X's precision."""
    values = X.data if sparse.issparse(X) else X
    most, least = (pick.reduce(values, None, initial=0) for pick in (np.fmax, np.fmin))
    if max(most, -least) > np.sqrt(np.finfo(X.dtype).max) * 1e-5:
        raise ValueError(f"{name} is so large that its variance overflows {X.dtype}; rescale it.")


def check_same_columns(X: RowsLike, other: RowsLike, names: tuple[str, str]) -> None:
    """Refuse two tables whose column names, where both have them, or column counts differ."""
    first, second = column_names(X), column_names(other)
    if first is not None and second is not None and first != second:
        unshared = sorted(map(str, set(first) ^ set(second)))
        cause = f"only one has {unshared[:5]}" if unshared else "their order differs"
        raise ValueError(f"{names[0]} and {names[1]} must have the same column names: {cause}.")
    shapes: list[Any] = [getattr(table, "shape", ()) for table in (X, other)]
    if all(len(shape) == 2 for shape in shapes) and shapes[0][1] != shapes[1][1]:
        raise ValueError(
            f"{names[1]} has {shapes[1][1]} features (columns), but {names[0]} has {shapes[0][1]}."
        )


def align_rows(*matrices: Rows) -> list[Rows]:
    """Give checked matrices one precision (the widest) and one format (sparse if any is)."""
    dtype = np.result_type(*(matrix.dtype for matrix in matrices))
    if any(sparse.issparse(matrix) for matrix in matrices):
        matrices = tuple(m if sparse.issparse(m) else sparse.csr_matrix(m) for m in matrices)
    return [matrix if matrix.dtype == dtype else matrix.astype(dtype) for matrix in matrices]


def check_pair(X: RowsLike, Y: RowsLike, names: tuple[str, str] = ("X", "Y")) -> list[Rows]:
    """Check two samples of the same features, and align them."""
    check_same_columns(X, Y, names)
    first = check_rows(X, names[0])
    second = first if Y is X else check_rows(Y, names[1])
    check_same_columns(first, second, names)
    return align_rows(first, second)


def record_columns(estimator: Any, X: Any) -> None:
    """Remember the columns of fit. scikit-learn forgets names that are not text, such as years."""
    vars(estimator).pop("n_features_in_", None)  # documents have no columns to replace it
    vars(estimator).pop("_column_labels", None)
    validate_data(estimator, X, skip_check_array=True)
    if (names := column_names(X)) and not hasattr(estimator, "feature_names_in_"):
        estimator._column_labels = list(map(str, names))


def recorded_names(estimator: Any) -> list[str]:
    """Return the names of the columns of fit as text; none, if it had none."""
    return list(getattr(estimator, "feature_names_in_", getattr(estimator, "_column_labels", ())))


def check_recorded_columns(estimator: Any, X: Any) -> None:
    """Refuse new rows whose columns are not those of fit."""
    validate_data(estimator, X, skip_check_array=True, reset=False)
    names, known = list(map(str, column_names(X) or ())), getattr(estimator, "_column_labels", [])
    if names and known and names != known:
        raise ValueError(
            f"X must have the column names of fit, in the same order: they begin {known[:5]}, "
            f"and X's {names[:5]}. To match columns by position, pass an array."
        )


def check_fit_rows(estimator: Any, X: RowsLike) -> Rows:
    """Check the X of ``fit``, and record its columns on the estimator."""
    X = computed(X)
    rows = check_rows(X, "X")
    record_columns(estimator, X if is_frame(X) else rows)
    return rows


def check_new_rows(estimator: Any, X: RowsLike) -> Rows:
    """Check rows given to a fitted estimator against the columns that it was fitted on."""
    check_is_fitted(estimator)
    if are_records(X):
        return check_rows(records_frame(X, recorded_names(estimator)), "X")
    X = computed(X)
    rows = check_rows(X, "X")
    check_recorded_columns(estimator, X if is_frame(X) else rows)
    return rows


def check_labels(y: ArrayLike | None, n_rows: int, name: str = "y") -> Array:
    """Return one label for each row, as a 1-D array whose values are not yet looked at."""
    if y is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None.")
    labels = column_or_1d(computed(y), warn=True)
    if len(labels) != n_rows:
        raise ValueError(f"{name} has {len(labels)} labels for {n_rows} rows.")
    return labels


def encode_classes(labels: Array, weights: Array) -> tuple[Array, Array]:
    """Return the sorted classes and each row's index into them. Two must carry weight."""
    if labels.dtype == object:
        labels = _narrow_objects(labels)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("y contains NaN or infinity on a labelled row.")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(np.unique(codes[weights > 0])) < 2:
        where = "" if len(classes) == 1 else " among the rows of positive sample_weight"
        raise ValueError(f"y has only one class{where}; a classifier needs at least two.")
    return classes, codes


def _narrow_objects(labels: Array) -> Array:
    """Placeholders on target rows make y an object array; the labels left may be plain numbers."""
    if all(isinstance(label, str) for label in labels):
        return labels
    if all(isinstance(label, Real | np.bool_) for label in labels):
        return np.array(labels.tolist())
    raise ValueError("Unknown label type: y has missing labels, or mixes text with numbers.")


def check_weights(weights: ArrayLike | None, n_rows: int, name: str = "sample_weight") -> Array:
    """Return one finite, non-negative float64 weight for each row; not all may be zero."""
    if weights is None:
        return np.ones(n_rows)
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers.") from None
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.shape != (n_rows,):
        raise ValueError(f"{name} has shape {values.shape}, but there are {n_rows} rows.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if values.min() < 0:
        raise ValueError(f"{name} is negative at row {values.argmin()}: {values.min():g}.")
    if not values.any():
        raise ValueError(f"All weights in {name} are zero; at least one must be positive.")
    return values


def check_shares(weights: ArrayLike | None, n_rows: int, name: str = "weights") -> Array:
    """Return `check_weights`, scaled to sum to 1."""
    values = check_weights(weights, n_rows, name)
    values = values / values.max()
    return values / values.sum()


def check_number(
    value: Any, name: str, low: float = 0.0, high: float = math.inf, *, above: bool = False
) -> float:
    """Return a finite number in [low, high], or in (low, high] with ``above``."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not low <= value <= high or (above and value == low):
        limits = f", {'above' if above else 'at least'} {low:g}" if low > -math.inf else ""
        limits += f" and at most {high:g}" if high < math.inf else ""
        raise ValueError(f"{name} must be a finite number{limits}; got {value!r}.")
    return float(value)


def check_count(value: Any, name: str, low: int = 1) -> int:
    """Return a whole number of at least ``low``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be a whole number, at least {low}; got {value!r}.")
    return int(value)


def check_flag(value: Any, name: str) -> bool:
    """Return True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    """Refuse a value that is not one of ``choices``."""
    if not (value is None or np.isscalar(value)) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def seeded_generator(random_state: Seed) -> np.random.Generator:
    """Return a generator seeded by one draw from scikit-learn's kind of ``random_state``."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31))
