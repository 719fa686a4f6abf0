"""DMM and the adapted estimators of formats 1 and 2, as today's ensembles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftmatch.adapted.correction import ResidualCorrection, SourceModel
from shiftmatch.adapted.dmm_member import DMMPredictor
from shiftmatch.adapted.features import ArrayEncoder, Features
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.centres import Landmarks
from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.stored import require
from shiftmatch.base.transforms import DomainAffine, Projection
from shiftmatch.base.types import Array
from shiftmatch.diagnostics.novelty import Novelty
from shiftmatch.dmm.candidates import GAUSSIAN, LINEAR, MATCHED
from shiftmatch.ensemble.ensemble import Ensemble, Member
from shiftmatch.learners.external import ExternalEstimator
from shiftmatch.learners.kernel_ridge import KernelRidgePredictor
from shiftmatch.learners.linear import LinearPredictor
from shiftmatch.learners.svm import SVMPredictor
from shiftmatch.storage.migrations.tables import limits_of_range
from shiftmatch.svm.linear import WeightedLinearSVC

Fields = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Blend(Ensemble):
    """A DMM of format 1 adds up its SVMs' centred scores, rather than their probabilities."""

    def vote(self) -> None:
        return None

    def _pooled(self, data: Dataset) -> Array:
        total = np.zeros((len(data), len(self.calibration.slopes)))
        for member in self.members:
            scores = member.scores(data)
            total += member.weight * (scores - scores.mean(axis=1, keepdims=True))
        return total

    def __check_stored__(self) -> None:
        require(len(self.members) <= 2, "A blend has at most two SVMs.")


def upgrade_dmm(state: Fields) -> None:
    unit_rows, blend, offset = (state.pop(key) for key in ("unit_rows_", "blend_", "offset_"))
    if "projection_" not in state:
        _describe_format_1(state, unit_rows)
    smoothing = np.full(len(offset), state.pop("noise_")) / len(offset)
    members = state.pop("committee_", None)
    state.setdefault("novelty_", None)
    state["backtest_"] = None
    identity = Calibration.identity(len(offset))
    if members is not None:
        state["ensemble_"] = Ensemble(members, replace(identity, smoothing=smoothing))
        return
    parts = zip((state["anchor_"], state["svm_"]), (None, state["projection_"]), blend, strict=True)
    members = [Member(SVMPredictor(svm), map_, identity, float(w)) for svm, map_, w in parts if w]
    state["ensemble_"] = Blend(members, Calibration(identity.slopes, offset, smoothing))


def upgrade_adapted(parameters: Fields, state: Fields) -> None:
    state["ensemble_"] = ensemble = state.pop("panel_")
    state["features_"], kinds = state["features_"]
    if kinds is not None and parameters["estimator"] is not None:
        state["column_types_"] = _column_types(kinds)
    if "classes_" in state:
        state["rarest_class_"] = None
        state["learnt_classes_"] = ensemble.members[0].predictor.dmm.learnt_classes_
    state |= dict.fromkeys(
        ["backtest_", "source_", "decision_offsets_" if "classes_" in state else "floor_"]
    )


def _describe_format_1(state: Fields, unit_rows: bool) -> None:
    mean, trust = state["mean_"], float(state["trust_"])
    affine = DomainAffine(np.array([mean, mean]), np.ones((2, len(mean)), mean.dtype))
    directions, softening = state["components_"].T, 0.0 if unit_rows else None
    state["projection_"] = Projection(np.arange(len(mean)), affine, directions, softening)
    anchor = LINEAR if isinstance(state["anchor_"], WeightedLinearSVC) else GAUSSIAN
    entries = [(MATCHED, directions.shape[1], trust)] * (state["svm_"] is not None)
    state["members_"] = [
        {"kind": kind, "view": "as given", "n_components": r, "held_out_brier": None, "weight": w}
        for kind, r, w in [*entries, (anchor, None, 1 - trust)]
    ]


def _column_types(kinds: list[Any]) -> ColumnTypes:
    """Format 2 has "number", "text" or a list of categories, and does not name the library."""
    categories = [kind if isinstance(kind, list) else None for kind in kinds]
    dtypes = ["float64" if kind == "number" else "object" for kind in kinds]
    return ColumnTypes(dtypes, categories, [False] * len(kinds), in_polars=None)


def _view(columns: Array, origins: Array, scales: Array, **rest: Any) -> Projection:
    return Projection(columns, DomainAffine(origins, scales), **rest)


def _alignment(scales: Array, offsets: Array) -> DomainAffine:
    """It moved a target row to x·scales + offsets."""
    return DomainAffine(np.array([0 * offsets, -offsets / scales]), np.array([scales**0, scales]))


def _member(view: Any, learner: Any, slopes: Array, offsets: Array, weight: float = 0.0) -> Member:
    predictor = SVMPredictor(learner) if hasattr(learner, "decision_function") else learner
    return Member(predictor, view, Calibration(slopes, offsets), weight)


def _panel(seats: list[Member], weights: Array, offsets: Array, slope: float) -> Ensemble:
    calibration = Calibration(np.full(len(offsets), float(slope)), offsets)
    return Ensemble(seats, calibration).with_weights(weights, calibration)


def _uncorrected(seats: list[Member], votes: Array, **rest: Any) -> SourceModel:
    return SourceModel(_panel(seats, votes, np.zeros(1), 1), **rest)


def _with_landmarks(kind: type) -> Callable[..., Any]:
    return lambda landmarks, **rest: kind(landmarks=Landmarks.at(landmarks), **rest)


def _novelty(view: Projection, labelled: Array, target: Array, **rest: Any) -> Novelty:
    return Novelty(view, Landmarks.at(labelled), target=Landmarks.at(target), **rest)


def _features(column_types: Any = None, **rest: Any) -> tuple[Features, Any]:
    """The types are handed on to `upgrade_adapted`."""
    return Features(**rest), column_types


def _scaling(ranges: Array, **rest: Any) -> ArrayEncoder:
    limits, none = np.array([*map(limits_of_range, ranges)]), np.arange(0)
    return ArrayEncoder(limits, clipped=none, clippings=np.zeros((0, 4)), marked=none, **rest)


# The classes of format 2 that are gone or changed, each with what is made of its fields
REPLACED: dict[str, Callable[..., Any]] = {
    "View": _view,
    "Alignment": _alignment,
    "Member": _member,
    "Seat": _member,
    "Committee": lambda members: members,
    "Panel": _panel,
    "LeastSquares": LinearPredictor,
    "Linear": LinearPredictor,
    "KernelRidge": _with_landmarks(KernelRidgePredictor),
    "Matched": DMMPredictor,
    "Guest": ExternalEstimator,
    "Uncorrected": _uncorrected,
    "Corrected": _with_landmarks(ResidualCorrection),
    "Novelty": _novelty,
    "Features": _features,
    "Scaling": _scaling,
}
