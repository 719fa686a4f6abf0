"""Hold an object to its schema, on saving and on loading, before any compiled code sees it."""

import inspect
import math
import re
from collections.abc import Mapping
from dataclasses import is_dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

from shiftmatch.base.validation import check_rows
from shiftmatch.dmm.anchors import LeastSquares
from shiftmatch.dmm.committee import Committee, Member
from shiftmatch.dmm.views import View
from shiftmatch.storage.schema import COLUMNS, SCHEMA, WATCHED, name_of
from shiftmatch.storage.table_model import TableModel
from shiftmatch.svm.cells import Cells, Partition
from shiftmatch.tables.encoder import TableEncoder
from shiftmatch.tables.features.encoding import Encoding
from shiftmatch.tables.features.kinds import LEARNT, LEFT_OUT
from shiftmatch.tables.keywords import options_of

_FORM = re.compile(r"(\w+)(?:\[(.*)\])?")
_READING_TYPES = {
    **dict.fromkeys(("encoding", "decimal", "delimiter"), str),
    **dict.fromkeys(("quotes", "header", "pad_rows"), bool),
    **dict.fromkeys(("skip_rows", "skip_footer"), int),
    "names": tuple,
}
_WIDEST = 1 << 25  # features


def parameter_defaults(kind: type) -> dict[str, Any]:
    """Return the constructor's parameters. One that must be given has the default None."""
    parameters = inspect.signature(kind).parameters.values()
    return {p.name: None if p.default is p.empty else p.default for p in parameters}


def state_of(model: Any) -> dict[str, Any]:
    """Return all attributes but the parameters. Of another library's, only those in the schema."""
    kind = type(model)
    parameters = parameter_defaults(kind)
    state = {key: value for key, value in vars(model).items() if key not in parameters}
    if kind.__module__.startswith("shiftmatch"):
        state.pop("_metadata_request", None)  # routing's settings, which are not fitted state
        return state
    return {key: value for key, value in state.items() if key in SCHEMA[kind.__name__][1]}


def check_state(model: Any, state: Mapping[str, Any]) -> None:
    """Refuse state that is unknown, incomplete or inconsistent. An unfitted template has none."""
    name = type(model).__name__
    if is_dataclass(model):
        _check_forms(name, vars(model), SCHEMA[name][1])
    elif state or isinstance(model, TableModel | Encoding):
        _check_forms(name, state, SCHEMA[name][1])
    if name == "DMM" and state:
        _check_dmm(model)
    elif state.get("cells_") is not None:
        _check_cells(model)
    elif isinstance(model, View):
        _check_view(model)
    elif isinstance(model, Committee):
        _check_committee(model)
    elif isinstance(model, Encoding):
        _check_encoding(model)
    elif isinstance(model, TableEncoder) and state:
        options_of(model)
        if type(state["_encoding"]) is not Encoding or not all(
            type(n) is str for n in model.kinds_
        ):
            raise ValueError("A TableEncoder needs an encoding, and the names of its columns.")
    elif isinstance(model, TableModel):
        _check_table_model(model)
    elif isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        if not steps or model.memory is not None or not all(name_of(type(s)) for s in steps):
            raise ValueError("A Pipeline in a model file has estimators as steps, and no memory.")


def check_runs(model: Any) -> None:
    """Try one row, so that a fault in the parameters shows now and not at the first prediction."""
    estimator = model.estimator_ if isinstance(model, TableModel) else model
    if not _is_fitted(estimator):
        raise ValueError("it holds no fitted estimator")
    if isinstance(estimator, Pipeline) and isinstance(estimator[0], TableEncoder) and estimator[1:]:
        if len(estimator[0].get_feature_names_out()) != estimator[1:].n_features_in_:
            raise ValueError("its encoder's features are not those of the next step")
        estimator = estimator[1:]
    if isinstance(estimator[0] if isinstance(estimator, Pipeline) else estimator, TableEncoder):
        return  # its state has been checked whole, and a row of zeros is no table
    row = np.zeros((1, estimator.n_features_in_))
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        if hasattr(estimator, method):
            getattr(estimator, method)(row)


def _is_fitted(value: Any) -> bool:
    return name_of(type(value)) is not None and hasattr(value, "n_features_in_")


def _check_forms(owner: str, state: Mapping[str, Any], forms: Mapping[str, str]) -> None:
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
    letters = match[2].split(",") if match[2] else []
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
        case "model" | "learner" if _is_fitted(value):
            return value.n_features_in_, len(getattr(value, "classes_", ()))
        case "positive" if is_number and value > 0:
            return ()
        case "flag" if isinstance(value, bool | np.bool_):
            return ()
        case "text" if isinstance(value, str):
            return ()
    return None


def _check_dmm(model: Any) -> None:
    learnt = model.learnt_classes_.tolist()
    if learnt != sorted(set(learnt) & set(range(len(model.classes_)))):
        raise ValueError("DMM.learnt_classes_ must be rising indices into its classes.")
    if len(model.blend_) != 2 or (model.blend_[1] and model.svm_ is None):
        raise ValueError("DMM.blend_ must be one factor for each of its two SVMs.")
    if not 0 <= model.noise_ <= 1:
        raise ValueError("DMM.noise_ must be a probability.")


def _check_cells(svm: Any) -> None:
    cells, starts = svm.cells_, svm.cells_.starts.tolist()
    if svm.gamma_ is None or not 0 < len(cells.intercepts) == len(starts) - 1:
        raise ValueError("An SVM in cells must be Gaussian, and each cell must have a start.")
    if starts != sorted(starts) or (starts[0], starts[-1]) != (0, len(cells.support)):
        raise ValueError("The cells' starts must be rising places among their support vectors.")
    limits = (cells.support, len(svm.support_)), (cells.partition.columns, svm.n_features_in_)
    if not all(np.all((indices >= 0) & (indices < limit)) for indices, limit in limits):
        raise ValueError("The cells must be of support vectors and columns that the SVM has.")


def _check_view(view: View) -> None:
    if len(view.origins) != 2 or (view.softening or 0) < 0:
        raise ValueError("A view must be of two domains, and its softening not negative.")
    if not len(view.columns) or np.any(np.diff(view.columns.astype(np.int64), prepend=-1) <= 0):
        raise ValueError("A view's columns must be rising indices.")


def _check_committee(committee: Committee) -> None:
    members = committee.members
    if type(members) is not list or not all(isinstance(member, Member) for member in members):
        raise ValueError("Committee.members must be a list of members.")
    if len({member.slopes.shape for member in members}) != 1:
        raise ValueError("A committee's members must be for the same classes.")
    if not math.isclose(sum(member.weight for member in members), 1):
        raise ValueError("A committee's weights must be shares that sum to 1.")


def _check_encoding(encoder: Encoding) -> None:
    for column in encoder.columns_:
        if column["kind"] not in (*LEARNT, *LEFT_OUT):
            raise ValueError("A column is of no known kind.")
        forms = {"name": "text", "kind": "text", **COLUMNS.get(column["kind"], {})}
        if "gaps" in column:
            forms |= {"gaps": "floats[]", **WATCHED.get(column["kind"], {})}
        _check_forms("A column", column, forms)
        if len(column.get("range", (0, 0))) != 2 or not 0 <= column.get("gaps", 0) <= 1:
            raise ValueError("A column's range or share of gaps is not one.")
        if "levels" in column and not 0 < len(set(column["levels"])) == len(column["levels"]):
            raise ValueError("A column's categories or terms are missing or repeated.")
    if encoder.block_ranges_ is not None and encoder.block_ranges_.shape[1] != 3:
        raise ValueError("The ranges of a sparse matrix must each be a column and two ends.")
    n_numeric = len(encoder.of_kind("numeric"))
    if encoder.block_width_ and encoder.of_kind(*LEARNT):
        raise ValueError("The encoder has both a sparse matrix and columns.")
    if (scaler := encoder.scaler_) is not None:
        if type(scaler).__name__ != "DomainScaler" or not np.all(scaler.scale_ > 0):
            raise ValueError("The encoder's scaler is not a DomainScaler with positive scales.")
        if scaler.n_features_in_ != encoder.block_width_ + n_numeric:
            raise ValueError("The encoder's scaler does not fit its numeric columns.")
        check_runs(scaler)


def _check_table_model(model: TableModel) -> None:
    estimator = model.estimator_
    if type(model.encoder_) is not Encoding or not hasattr(estimator, "predict"):
        raise ValueError("The model needs an encoder and an estimator that predicts.")
    for key, value in (model.reading_ or {}).items():
        if type(value) is not _READING_TYPES.get(key) or (type(value) is int and value < 0):
            raise ValueError(f"The model's reading option {key!r} is unknown or malformed.")
    if model.encoder_.width() != estimator.n_features_in_:
        raise ValueError("The encoder's features are not those of the estimator.")
    if len(model.classes_) != (0 if is_regressor(estimator) else len(estimator.classes_)):
        raise ValueError("The model's labels are not as many as the estimator's classes.")
