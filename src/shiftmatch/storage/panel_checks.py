"""Hold an adapted estimator's members to the same features and outputs. Each has its own forms."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from shiftmatch.adapted.corrected import Corrected
from shiftmatch.adapted.features import Features
from shiftmatch.adapted.guest import Guest
from shiftmatch.adapted.matched import Matched
from shiftmatch.adapted.panel import Seat
from shiftmatch.adapted.smooth import KernelRidge, Linear
from shiftmatch.adapted.trees import CODES, Forest
from shiftmatch.base.types import Array
from shiftmatch.kernels.engine import forest_sums
from shiftmatch.storage.forms import check_limits, is_fitted


def check_adapted(model: Any) -> None:
    panel, width = model.panel_, _width(model.features_, getattr(model, "n_features_in_", 1))
    seats, outputs = panel.seats, len(panel.offsets)
    _check_seats(seats, panel.weights, width, outputs)
    if is_classifier(model):
        _require(type(seats[0].learner) is Matched, "a DMM as the first member")
        _require(len(model.dmm_.learnt_classes_) == outputs > 1, "one output for each class")
        _require(len(model.dmm_.classes_) == len(model.classes_), "the classes of its DMM")
        _require(panel.weights.min() >= 0 < panel.weights.max(), "weights that are shares")
    else:
        _require(outputs == 1, "one output")
        _require(model.novelty_.view.columns[-1] < width, "a novelty of its features")


def _check_seats(seats: Any, weights: Array, width: int, outputs: int) -> None:
    _require(type(seats) is list and all(type(seat) is Seat for seat in seats), "a list of seats")
    _require(len(seats) == len(weights) > 0, "one weight for each seat")
    for seat in seats:
        _require(len(seat.slopes) == outputs, "the same outputs from every member")
        _require(seat.view is None or len(seat.view.scales) == width, "views of its features")
        _require(_fits(seat.learner, width, outputs), "members that agree with it in size")


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"An adapted estimator must be whole, with {what}.")


def _width(features: Features, n_columns: int) -> int:
    encoder, scaling, width = features.encoder, features.scaling, n_columns
    if encoder is not None:
        _require(is_fitted(encoder), "a fitted encoder")
        width = len(encoder.get_feature_names_out())
    if scaling is not None:
        check_limits(scaling.limits, scaling.clippings)
        derived = np.r_[scaling.clipped, scaling.marked]
        _require(len(scaling.origins) == width, "a scale for each column")
        _require(np.all((derived >= 0) & (derived < width)), "features of its own columns")
        _require(np.all(scaling.spreads > 0), "positive spreads")
        width = scaling.width
    _require(len(features.medians) == width, "a median for each feature")
    return width


def _fits(learner: Any, width: int, outputs: int) -> bool:
    match learner:
        case Matched(dmm):
            return (dmm.n_features_in_, len(dmm.learnt_classes_)) == (width, outputs)
        case Linear(coef):
            return coef.shape == (width, outputs)
        case KernelRidge(linear, landmarks, coef):
            sizes = landmarks.shape[1], coef.shape[1]
            return sizes == (width, outputs) and _fits(linear, width, outputs)
        case Corrected():
            _check_corrected(learner, width)
            return outputs == 1 and _fits(learner.trend, width, 1)
        case Guest(_, labels):
            return outputs == (1 if labels is None else len(labels))
        case Forest():
            _check_forest(learner, width)
            return outputs == max(len(learner.baseline), 2 * learner.of_classes)
    return False


def _check_corrected(corrected: Corrected, width: int) -> None:
    base = corrected.base
    _check_seats(base.seats, base.votes, width, 1)
    _require(all(type(seat.learner) is not Corrected for seat in base.seats), "one correction")
    _require(len(corrected.weights) == len(base.votes), "one weight for each corrected seat")
    _require(corrected.landmarks.shape[1] == width, "a correction of its features")
    is_sized = len(base.sizes) and base.sizes.min() > 0 and 0 <= corrected.power <= 1
    _require(is_sized and np.ndim(corrected.power) == 0, "positive sizes of misses")


def _check_forest(forest: Forest, width: int) -> None:
    columns, places = forest.inputs.columns, forest.inputs.places
    _require(len(columns) and 0 <= columns.min() <= columns.max() < width, "trees on its features")
    _require(places[0] == 0 and np.isin(np.diff(places), (0, 1)).all(), "trees' inputs in order")
    is_laid_out = forest.nodes.shape[1] == 5 and forest.sets.shape[1] == CODES // 8
    is_typed = (forest.nodes.dtype, forest.sets.dtype) == (np.int32, np.uint8)
    _require(is_laid_out and is_typed, "trees as the format has them")
    arrays = forest.nodes, forest.values, forest.sets, forest.starts
    forest_sums(
        np.zeros((1, forest.inputs.width)), *arrays, len(forest.baseline)
    )  # checks each node
