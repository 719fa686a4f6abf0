"""Hold stored objects to the forms that their classes declare (base/stored.py).

A letter is a size that must agree throughout one object: d features, k classes, m machines (one
for two classes, else k), and others as each class needs. The forms are:

    floats[a,b]  ints[a]   a finite array of that shape; floats[] may also be a plain number
    rows[a,b]              a finite float array or CSR matrix
    labels[k]  names[a]    a 1-D array of labels; a list or 1-D array of strings
    size[a]                the whole number a
    model[a]  model[a,k]   a fitted estimator of the registry with a features (and k classes), or
                           one of another library that the caller trusts
    Forest  list[Member]   an object of that class, or a list of such
    Predictor  Transform   an object of the registry that follows that protocol; also Column
    positive  flag  text   a number above 0; a boolean; a string
    data                   anything that can be stored

A | parts alternatives, and a final ? also allows None, or no such attribute.
"""

import inspect
import math
import re
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache, cached_property
from numbers import Integral, Real
from typing import Any, get_type_hints

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from shiftmatch.base.validation import check_rows
from shiftmatch.ensemble.ensemble import Predictor, Transform
from shiftmatch.storage.foreign import holds_foreign
from shiftmatch.storage.registry import MODULES, name_of
from shiftmatch.storage.scikit_learn import FORMS, check_pipeline
from shiftmatch.tables.columns.column import Column

_FORM = re.compile(r"(\w+)(?:\[(.*)\])?")
_WIDEST = 1 << 25  # features
_FAMILIES: dict[str, Any] = {"Predictor": Predictor, "Transform": Transform, "Column": Column}
# What any estimator may have recorded of its input, and of its output
_OF_ESTIMATORS = {
    "n_features_in_": "size[d]",
    "feature_names_in_": "names[d]?",
    "_column_labels": "names[d]?",
    "_learnt_target": "ints[z]?",
    "column_types_": "ColumnTypes?",
}
_OUTPUTS = [{}, *({"transform": output} for output in ("default", "pandas", "polars"))]


@cache
def parameter_defaults(kind: type) -> dict[str, Any]:
    """Return the constructor's parameters. One that must be given has the default None."""
    parameters = inspect.signature(kind).parameters.values()
    return {p.name: None if p.default is p.empty else p.default for p in parameters}


@cache
def forms_of(kind: type) -> dict[str, str]:
    if not kind.__module__.startswith("shiftmatch"):
        own = FORMS.get(kind.__name__)
        return {} if own is None else _OF_ESTIMATORS | own
    hints = get_type_hints(kind, include_extras=True).items()
    own = {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}
    return _OF_ESTIMATORS | own if issubclass(kind, BaseEstimator) else own


def state_of(model: Any) -> dict[str, Any]:
    """Return all attributes but the parameters. Of scikit-learn's, only those that have forms."""
    kind: type = type(model)
    state = {
        key: value
        for key, value in _attributes(model).items()
        if key not in parameter_defaults(kind)
    }
    if kind.__module__.startswith("shiftmatch"):
        state.pop("_metadata_request", None)  # routing's settings, which are not fitted state
        return state
    return {key: value for key, value in state.items() if key in forms_of(kind)}


def _attributes(model: Any) -> dict[str, Any]:
    """Leave out what is only remembered, and is made again when it is needed."""
    pairs, kind = vars(model).items(), type(model)
    return {k: v for k, v in pairs if not isinstance(getattr(kind, k, None), cached_property)}


def is_fitted(value: Any) -> bool:
    """Whether it is a fitted estimator of the registry. One of documents has no feature count."""
    marks = "n_features_in_", "ensemble_", "estimator_", "classes_"
    return name_of(type(value)) is not None and any(hasattr(value, mark) for mark in marks)


def check_stored(value: Any) -> None:
    """Refuse state that is unknown, incomplete or inconsistent, from the innermost object out."""
    seen = set()

    def visit(item: Any) -> None:
        if isinstance(item, list | tuple | dict):
            for part in item.values() if isinstance(item, dict) else item:
                visit(part)
        elif id(item) not in seen and name_of(type(item)):
            seen.add(id(item))
            visit(vars(item))
            _check_object(item)

    visit(value)


def _check_object(model: Any) -> None:
    kind: type = type(model)
    name, state = kind.__name__, _attributes(model) if is_dataclass(model) else state_of(model)
    if state.pop("_sklearn_output_config", {}) not in _OUTPUTS:
        raise ValueError(f"{name} must be set to give arrays, or frames of pandas or polars.")
    if isinstance(model, Pipeline):
        check_pipeline(model)
    if not state and isinstance(model, BaseEstimator):
        return  # an unfitted template
    check_forms(name, state, forms_of(kind))
    if (types := state.get("column_types_")) and len(types.dtypes) != state.get("n_features_in_"):
        raise ValueError("The columns' types must be one for each column.")
    if hasattr(model, "__check_stored__"):
        model.__check_stored__()


def check_forms(owner: str, state: Mapping[str, Any], forms: Mapping[str, str]) -> None:
    if unknown := state.keys() - forms.keys():
        raise ValueError(f"{owner} has state that model files do not know: {sorted(unknown)}.")
    sizes: dict[str, int] = {}
    for key, form in forms.items():
        value = state.get(key)
        if form == "data" or (value is None and form.endswith("?")):
            continue
        if not any(_fits(value, option, sizes) for option in form.rstrip("?").split("|")):
            found = f"{type(value).__name__} {getattr(value, 'shape', '')}".strip()
            raise ValueError(f"{owner}.{key} must be {form} with the sizes {sizes}; got {found}.")
        if "k" in sizes:
            sizes.setdefault("m", sizes["k"] if sizes["k"] > 2 else sizes["k"] - 1)
    if not 0 < sizes.get("d", 1) <= _WIDEST:
        raise ValueError(f"{owner} has {sizes['d']:,} features; the limit is {_WIDEST:,}.")


def _fits(value: Any, form: str, sizes: dict[str, int]) -> bool:
    match = _FORM.fullmatch(form)
    assert match is not None
    kind, letters = match[1], match[2].split(",") if match[2] else []
    if kind == "list":
        return type(value) is list and all(_fits(item, match[2], sizes) for item in value)
    if kind in MODULES:
        return name_of(type(value)) == kind
    if kind in _FAMILIES:
        return name_of(type(value)) is not None and isinstance(value, _FAMILIES[kind])
    if kind == "model" and holds_foreign(value):
        return True  # its code is trusted, and so are its sizes
    shape = _shape(value, kind)
    if kind == "model" and shape is not None:
        shape = shape[: len(letters)]
    if shape is None or len(shape) != len(letters):
        return False
    return all(sizes.setdefault(a, size) == size for a, size in zip(letters, shape, strict=True))


def _shape(value: Any, kind: str) -> tuple[int, ...] | None:
    """Return the sizes of a value that is of this kind, and None for any other."""
    is_array = isinstance(value, np.ndarray)
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    is_floats = is_array and value.dtype in (np.float32, np.float64) and np.isfinite(value).all()
    match kind:
        case "floats" if is_number or is_floats:
            return np.shape(value)
        case "rows" if is_floats:
            return value.shape
        case "rows" if sparse.issparse(value) and value.dtype in (np.float32, np.float64):
            is_sound = not value.shape[0] or check_rows(value, "A matrix").nnz == value.nnz
            return value.shape if is_sound else None
        case "ints" if is_array and value.dtype.kind in "iu":
            return value.shape
        case "labels" if is_array and all(isinstance(v, str | Real | np.bool_) for v in value.flat):
            return value.shape
        case "names" if (is_array or type(value) is list) and all(
            isinstance(v, str) for v in value
        ):
            return (len(value),)
        case "size" if is_number and isinstance(value, Integral) and int(value) >= 0:
            return (int(value),)
        case "model" if is_fitted(value) and hasattr(value, "n_features_in_"):
            return value.n_features_in_, len(getattr(value, "classes_", ()))
        case "positive" if is_number and value > 0:
            return ()
        case "flag" if isinstance(value, bool | np.bool_):
            return ()
        case "text" if isinstance(value, str):
            return ()
    return None
