"""Objects as an earlier format, or another release of scikit-learn, stored them."""

import math
from typing import Any

import numpy as np

from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.base.types import Array
from shiftmatch.dmm.views import View
from shiftmatch.dmm.vote import GAUSSIAN, LINEAR, MATCHED, describe
from shiftmatch.svm.linear import WeightedLinearSVC

Fields = dict[str, Any]
_PENALTIES: dict[str | None, Fields] = {"l1": {"l1_ratio": 1}, None: {"C": math.inf}}
_MOVERS = "CORAL", "OptimalTransport", "SubspaceAlignment"
_LARGEST = np.finfo(np.float64).max


def move_fields(name: str, state: Fields) -> None:
    """In an object that is still JSON, move what has since come to belong to another."""
    if name in ("AdaptedClassifier", "AdaptedRegressor") and "features_" in state:
        features = state["features_"]["parameters"]
        if "column_types" in features:
            state["column_types_"] = features.pop("column_types")


def upgraded(name: str, parameters: Fields, state: Fields) -> tuple[str, Fields, Fields]:
    """Return the class, the parameters and the state. Today's are returned as they are."""
    if name == "DMM" and state and "projection_" not in state:
        state |= _blend_as_members(state)
    elif name == "TableEncoder" and "columns_" in state:  # then the name of a private class
        name, state["block_limits_"] = "Encoding", None
    elif name == "Encoding" and "block_ranges_" in state:
        _upgrade_encoding(state)
    elif name == "Scaling" and "ranges" in parameters:
        parameters["limits"] = np.array([*map(_limits_of_range, parameters.pop("ranges"))])
        parameters |= {
            "clipped": np.arange(0),
            "clippings": np.zeros((0, 4)),
            "marked": np.arange(0),
        }
    elif name == "TableModel":
        state.setdefault("reading_", None)
    elif name in _MOVERS and "means_" in state and "moves_target_" not in state:
        state = _unscaled_mover(name, state)
    elif isinstance(kinds := state.get("column_types_"), list):
        state["column_types_"] = (
            _column_types(kinds) if parameters["estimator"] is not None else None
        )
    return name, parameters, state


def for_this_scikit_learn(parameters: Fields, known: Fields) -> Fields:
    """Return a linear model's parameters as the installed release has them.

    Those that it no longer has steered only the fit. ``multi_class`` is the exception, and stays
    to be refused.
    """
    if "penalty" not in known:
        parameters |= _PENALTIES.get(parameters.get("penalty", "l2"), {})
    for old, new in (("C", "alpha"), ("alpha", "C")):  # each is the other's reciprocal
        if old in parameters and new in known and known.get(old, "deprecated") == "deprecated":
            value = parameters.pop(old)
            parameters[new] = 1 / value if value else math.inf
    return {key: value for key, value in parameters.items() if key in (*known, "multi_class")}


def _upgrade_encoding(state: Fields) -> None:
    ranges = state.pop("block_ranges_")
    state["block_limits_"] = None
    if ranges is not None:
        limits = [np.r_[row[0], _limits_of_range(row[1:]).flat] for row in ranges]
        state["block_limits_"] = np.array(limits)
    for column in state["columns_"]:
        if "range" in column:
            column["limits"] = _limits_of_range(column["range"])
        if (radius := column.pop("radius", None)) is not None:
            column["limits"] = np.array([[-_LARGEST, 0, 0], [20 * radius or _LARGEST, radius, 0]])


def _limits_of_range(ends: Array) -> Array:
    """Format 2 moved a value from over five lengths past a column's range to half a length."""
    low, high = map(float, ends)
    if not (length := high - low):
        return np.array([[-_LARGEST, low, 0], [_LARGEST, high, 0]])
    return np.array(
        [[low - 5 * length, low - length / 2, 0], [high + 5 * length, high + length / 2, 0]]
    )


def _column_types(kinds: list[Any]) -> ColumnTypes:
    """Format 2 has "number", "text" or a list of categories, and does not name the library."""
    categories = [kind if isinstance(kind, list) else None for kind in kinds]
    dtypes = ["float64" if kind == "number" else "object" for kind in kinds]
    return ColumnTypes(dtypes, categories, [False] * len(kinds), in_polars=None)


def _unscaled_mover(name: str, state: Fields) -> Fields:
    """In format 2, it is always the source that moves, all the way and in the units given."""
    state = state | {"moves_target_": False}
    if name == "SubspaceAlignment":
        return state | {"scales_": np.ones(np.shape(state["means_"]))}
    if name == "CORAL" or state.get("matrix_") is not None:
        return state
    shape = 2, min(state["n_features_in_"], 1 << 25)  # views, as the width is not yet checked
    means, scales = np.broadcast_to(0.0, shape), np.broadcast_to(1.0, shape)
    return state | {"means_": means, "scales_": scales, "belief_": float(bool(state["epsilon_"]))}


def _blend_as_members(state: Fields) -> Fields:
    """In format 1, a DMM is a blend of two SVMs, and it goes on predicting as one."""
    mean, trust = state["mean_"], float(state["trust_"])
    view = View(
        columns=np.arange(len(mean)),
        origins=np.array([mean, mean]),
        scales=np.ones((2, len(mean)), mean.dtype),
        directions=state["components_"].T,
        softening=0.0 if state["unit_rows_"] else None,
    )
    anchor = LINEAR if isinstance(state["anchor_"], WeightedLinearSVC) else GAUSSIAN
    members = [describe(anchor, 1 - trust)]
    if state["svm_"] is not None:
        members.insert(0, describe(MATCHED, trust, view=view))
    return {"projection_": view, "committee_": None, "members_": members}
