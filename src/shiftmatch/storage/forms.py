"""Hold values to the forms that schema.py describes."""

import math
import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from shiftmatch.base.validation import check_rows
from shiftmatch.dmm.anchors import LeastSquares
from shiftmatch.dmm.committee import Committee
from shiftmatch.dmm.views import View
from shiftmatch.storage.foreign import holds_foreign
from shiftmatch.storage.schema import SCHEMA, name_of
from shiftmatch.svm.cells import Cells, Partition

_FORM = re.compile(r"(\w+)(?:\[(.*)\])?")
_WIDEST = 1 << 25  # features


def is_fitted(value: Any) -> bool:
    """Whether it is a fitted estimator of the schema. One of documents has no count of features."""
    marks = "n_features_in_", "panel_", "estimator_", "classes_"
    return name_of(type(value)) is not None and any(hasattr(value, mark) for mark in marks)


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


def check_limits(limits: Any, clippings: Any) -> None:
    """Those of one column or of many. Either may be None."""
    if limits is not None and (limits.shape[-2:] != (2, 3) or np.any(limits[..., 2] < 0)):
        raise ValueError("A column's limits must be two edges, two starts and two rates.")
    if clippings is not None and (clippings.shape[-1] != 4 or np.any(clippings[..., 3] <= 0)):
        raise ValueError("A column's clipping must be two ends, a mean and a spread.")


def _fits(value: Any, form: str, sizes: dict[str, int]) -> bool:
    match = _FORM.fullmatch(form)
    assert match is not None
    letters = match[2].split(",") if match[2] else []
    if match[1] in SCHEMA:
        return name_of(type(value)) == match[1]
    if match[1] == "model" and holds_foreign(value):
        return True  # its code is trusted, and so are its sizes
    shape = _shape(value, match[1])
    if match[1] == "model" and shape is not None:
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
        case "view" if isinstance(value, View):
            return value.directions.shape[1:]
        case "committee" if isinstance(value, Committee):
            return value.members[0].slopes.shape
        case "cells" if isinstance(value, Cells):
            return value.intercepts.shape[1:]
        case "partition" if isinstance(value, Partition):
            return value.centres.shape[:1]
        case "learner" if isinstance(value, LeastSquares):
            return value.coef.shape
        case "model" | "learner" if is_fitted(value) and hasattr(value, "n_features_in_"):
            return value.n_features_in_, len(getattr(value, "classes_", ()))
        case "positive" if is_number and value > 0:
            return ()
        case "flag" if isinstance(value, bool | np.bool_):
            return ()
        case "text" if isinstance(value, str):
            return ()
    return None
