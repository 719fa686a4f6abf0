"""Hold an object to its schema, on saving and on loading, before any compiled code sees it."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from shiftmatch.adapted.estimator import Adapted
from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.dmm.committee import Committee, Member
from shiftmatch.dmm.novelty import Novelty
from shiftmatch.dmm.views import View
from shiftmatch.methods.optimal_transport import OptimalTransport
from shiftmatch.storage.foreign import holds_foreign, is_foreign
from shiftmatch.storage.forms import check_forms, check_limits, is_fitted
from shiftmatch.storage.panel_checks import check_adapted
from shiftmatch.storage.reference import Reference
from shiftmatch.storage.schema import COLUMNS, SCHEMA, WATCHED, name_of
from shiftmatch.storage.table_model import TableModel
from shiftmatch.tables.encoder import TableEncoder
from shiftmatch.tables.features.encoding import Encoding
from shiftmatch.tables.features.kinds import LEARNT, LEFT_OUT
from shiftmatch.tables.keywords import options_of
from shiftmatch.tables.options import Notation

_OF_TWO_DOMAINS = ("CORAL", "OptimalTransport", "SubspaceAlignment")
_OUTPUTS = [{}, *({"transform": output} for output in ("default", "pandas", "polars"))]
_LONGEST_CODE = 1 << 16
_READING_TYPES = {
    **dict.fromkeys(("encoding", "decimal", "delimiter"), str),
    **dict.fromkeys(("quotes", "header", "pad_rows"), bool),
    **dict.fromkeys(("skip_rows", "skip_footer"), int),
    "names": tuple,
}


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
    name, state = type(model).__name__, dict(state)
    if state.pop("_sklearn_output_config", {}) not in _OUTPUTS:  # from set_output
        raise ValueError(f"{name} must be set to give arrays, or frames of pandas or polars.")
    if (types := state.get("column_types_")) and len(types.dtypes) != state.get("n_features_in_"):
        raise ValueError("The columns' types must be one for each column.")
    if is_dataclass(model):
        check_forms(name, vars(model), SCHEMA[name][1])
    elif state or isinstance(model, TableModel | Encoding):
        check_forms(name, state, SCHEMA[name][1])
    if name == "DMM" and state:
        _check_dmm(model)
    elif isinstance(model, Adapted) and state:
        check_adapted(model)
    elif name in _OF_TWO_DOMAINS and state:
        _check_mover(model)
    elif state.get("cells_") is not None:
        _check_cells(model)
    elif isinstance(model, ColumnTypes):
        _check_column_types(model)
    elif isinstance(model, Notation):
        if model.decimal not in (".", ",", None) or model.digits > _LONGEST_CODE:
            raise ValueError("A column's notation must be of a decimal mark and of short codes.")
    elif isinstance(model, View):
        _check_view(model)
    elif isinstance(model, Novelty):
        _check_novelty(model)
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
        are_known = all(name_of(type(step)) or is_foreign(step) for step in steps)
        if not steps or model.memory is not None or not are_known:
            raise ValueError("A Pipeline in a model file has estimators as steps, and no memory.")


def check_runs(model: Any) -> None:
    """Try one row, so that a fault in the parameters shows now and not at the first prediction."""
    estimator = model.estimator_ if isinstance(model, TableModel) else model
    if isinstance(estimator, Pipeline) and holds_foreign(estimator):
        return check_is_fitted(estimator)
    if not is_fitted(estimator):
        raise ValueError("it holds no fitted estimator")
    if _reads_own_rows(estimator[-1] if isinstance(estimator, Pipeline) else estimator):
        return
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


def _reads_own_rows(model: Any) -> bool:
    """Whether a row of zeros may be no input for it, as it hands its rows on or encodes them."""
    if isinstance(model, Adapted) and model.features_.encoder is not None:
        return True
    inner = getattr(model, "estimator_", None)
    return holds_foreign(inner) or isinstance(inner, Pipeline | Adapted)


def _check_mover(model: Any) -> None:
    if len(model.means_) != 2:
        raise ValueError("The means must be those of two domains.")
    held = {key for key, value in vars(model).items() if value is not None}
    if "scales_" in held and model.scales_.min() <= 0:
        raise ValueError("The scales must be positive.")
    if ("components_" in held) != ("source_components_" in held):
        raise ValueError("The components must be those of two domains.")
    columns, plan = {"scales_", "belief_"}, {"target_", "potential_", "epsilon_"}
    parts = held & {"matrix_", *columns, *plan}
    if isinstance(model, OptimalTransport) and parts not in ({"matrix_"}, columns, columns | plan):
        raise ValueError("A transport map must be whole.")


def _check_dmm(model: Any) -> None:
    learnt = model.learnt_classes_.tolist()
    if learnt != sorted(set(learnt) & set(range(len(model.classes_)))):
        raise ValueError("DMM.learnt_classes_ must be rising indices into its classes.")
    if len(model.blend_) != 2 or (model.blend_[1] and model.svm_ is None):
        raise ValueError("DMM.blend_ must be one factor for each of its two SVMs.")
    novelty = getattr(model, "novelty_", None)
    if novelty is not None and novelty.view.columns[-1] >= model.n_features_in_:
        raise ValueError("DMM.novelty_ must be of its features.")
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


def _check_column_types(types: ColumnTypes) -> None:
    are_lists = all(each is None or type(each) is list for each in types.categories)
    if not are_lists or not len(types.dtypes) == len(types.categories) == len(types.ordered):
        raise ValueError("The columns' types must be one for each column.")


def _check_view(view: View) -> None:
    if len(view.origins) != 2 or (view.softening or 0) < 0:
        raise ValueError("A view must be of two domains, and its softening not negative.")
    if not len(view.columns) or np.any(np.diff(view.columns.astype(np.int64), prepend=-1) <= 0):
        raise ValueError("A view's columns must be rising indices.")


def _check_novelty(novelty: Novelty) -> None:
    if not len(novelty.radii) or len(novelty.scale) != 2:
        raise ValueError("A novelty must be of some labelled rows, with a mean and a spread.")
    if min(novelty.radii.min(), novelty.scale[1]) <= 0:
        raise ValueError("A novelty's radii and spread must be positive.")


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
        forms = {
            "name": "text",
            "kind": "text",
            "marks_gaps": "flag?",
            **COLUMNS.get(column["kind"], {}),
        }
        if "gaps" in column:
            forms |= {"gaps": "floats[]", **WATCHED.get(column["kind"], {})}
        check_forms("A column", column, forms)
        if len(column.get("range", (0, 0))) != 2 or not 0 <= column.get("gaps", 0) <= 1:
            raise ValueError("A column's range or share of gaps is not one.")
        check_limits(column.get("limits"), column.get("clipping"))
        if "levels" in column and not 0 < len(set(column["levels"])) == len(column["levels"]):
            raise ValueError("A column's categories or terms are missing or repeated.")
    if encoder.block_limits_ is not None:
        check_limits(encoder.block_limits_[:, 1:].reshape(len(encoder.block_limits_), 2, -1), None)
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
    if model.reference_ is not None:
        _check_reference(model.reference_, model.encoder_.width(), len(model.classes_))


def _check_reference(reference: Reference, width: int, n_classes: int) -> None:
    gaps, shape = reference.gaps, reference.rows.shape
    if shape[1] != width or gaps.shape[1] != 2 or np.any((gaps < 0) | (gaps >= shape)):
        raise ValueError("The model's sample of rows must be of its features.")
    if n_classes and not np.isin(reference.labels, range(n_classes)).all():
        raise ValueError("The model's sample of rows must be of its classes.")
    if not np.any(reference.domains > 0):
        raise ValueError("The model's sample of rows must be partly of a source.")
