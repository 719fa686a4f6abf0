"""From an object of format 1 or 2 to today's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shiftmatch.storage.migrations import ensembles, tables

Fields = dict[str, Any]
LAST_OLD_FORMAT = 2
# The classes that ``same`` references count, by the names that the old formats gave them
OLD_SHARED = ("WeightedSVC", "View", "Forest", "KernelRidge", "Alignment")


def upgraded(name: str, parameters: Fields, state: Fields, build: Callable[..., Any]) -> Any:
    """``build`` makes an object of today's from a name, parameters and state."""
    if name in ensembles.REPLACED:
        return ensembles.REPLACED[name](**parameters)
    if not state:
        return build(name, parameters, state)
    if name == "DMM":
        ensembles.upgrade_dmm(state)
    elif name in ("AdaptedClassifier", "AdaptedRegressor"):
        ensembles.upgrade_adapted(parameters, state)
    elif name in ("CORAL", "OptimalTransport", "SubspaceAlignment"):
        _upgrade_mover(name, state)
    elif name in ("Encoding", "TableEncoder"):
        tables.upgrade_encoder(state)
        name = "TableEncoder"
    elif name == "TableModel" and state.get("reading_") is None:  # it was fitted for format 1
        state |= {"reading_": {}, "raw_durations_": True}
    return build(name, parameters, state)


def _upgrade_mover(name: str, state: Fields) -> None:
    """In format 2, it is always the source that moves, all the way and in the units given."""
    state["moves_target_"] = False
    if name == "SubspaceAlignment":
        state["scales_"] = np.ones(np.shape(state["means_"]))
    elif name == "OptimalTransport" and state.get("matrix_") is None:
        shape = 2, min(state["n_features_in_"], 1 << 25)  # views, as the width is not yet checked
        state["means_"], state["scales_"] = np.broadcast_to(0.0, shape), np.broadcast_to(1.0, shape)
        state["belief_"] = float(bool(state["epsilon_"]))
