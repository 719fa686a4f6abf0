"""Fitted state as an earlier format stored it, brought up to the schema."""

from typing import Any

import numpy as np

from shiftmatch.dmm.views import View
from shiftmatch.dmm.vote import GAUSSIAN, LINEAR, MATCHED, describe
from shiftmatch.svm.linear import WeightedLinearSVC


def upgraded(name: str, state: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the class and the state of a stored object. Today's are returned as they are."""
    if name == "DMM" and state and "projection_" not in state:
        return name, state | _blend_as_members(state)
    if name == "TableEncoder" and "columns_" in state:  # then the name of a private class
        return "Encoding", state | {"block_ranges_": None}
    if name == "TableModel":
        return name, {"reading_": None} | state
    if name in ("CORAL", "OptimalTransport", "SubspaceAlignment") and "means_" in state:
        return name, state if "moves_target_" in state else _unscaled_mover(name, state)
    return name, state


def _unscaled_mover(name: str, state: dict[str, Any]) -> dict[str, Any]:
    """In format 2, it is always the source that moves, all the way and in the units given."""
    state = state | {"moves_target_": False}
    if name == "SubspaceAlignment":
        return state | {"scales_": np.ones(np.shape(state["means_"]))}
    if name == "CORAL" or state.get("matrix_") is not None:
        return state
    shape = 2, min(state["n_features_in_"], 1 << 25)  # views, as the width is not yet checked
    means, scales = np.broadcast_to(0.0, shape), np.broadcast_to(1.0, shape)
    return state | {"means_": means, "scales_": scales, "belief_": float(bool(state["epsilon_"]))}


def _blend_as_members(state: dict[str, Any]) -> dict[str, Any]:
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
