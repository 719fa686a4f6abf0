"""What the caller's estimator aims at, measured on held-out rows, so that the ensemble does too.

The other members estimate probabilities and means. An estimator that aims at a quantile, or has
class weights or a threshold of its own, differs from those by offsets, which the ensemble takes on.
"""

import re
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.linear_model import QuantileRegressor
from sklearn.pipeline import Pipeline

from shiftmatch.adapted.class_priors import offsets_for_shares
from shiftmatch.base import defaults
from shiftmatch.base.calibration import calibrate
from shiftmatch.base.nested import (
    THRESHOLDED,
    final_estimator,
    nested_estimators,
    without_threshold,
)
from shiftmatch.base.types import Array
from shiftmatch.base.wrapped import unfitted_copy
from shiftmatch.ensemble.losses import QuantileLoss
from shiftmatch.learners.external import OwnFit

_CLEAR = 3  # standard errors
_SHARPNESS = 10  # of a softmax that stands for the decisions, and still has a gradient
_COSTS = ("class_weight", "class_weights", "auto_class_weights", "is_unbalance", "priors")
_LOSSES = ("loss", "objective", "loss_function")
_QUANTILE = re.compile("quantile|absolute|l1|mae", re.IGNORECASE)


class ClassAim(NamedTuple):
    offsets: Array  # on the logits
    moves_probabilities: bool  # as class weights do. A threshold moves only the decisions.


def class_aim(own: OwnFit) -> ClassAim | None:
    """Return offsets under which calibrated scores decide as the estimator does.

    An estimator that only follows noise also finds a rare class more often than it should. So it
    must have a setting for that, or find a class clearly more often than there is one.
    """
    test = own.split.test
    scores, decided = own.scores, own.held_out.decisions(test)
    k, n = scores.shape[1], len(test)
    found, true = (
        np.bincount(codes, test.weight, k) / test.weight.sum() for codes in (decided, test.y)
    )
    is_rare = true < 1 / k
    is_sought = np.any(is_rare & (found - true > _CLEAR * np.sqrt((found + true) / n)))
    if not is_sought and not any(map(_has_costs, _parts(own))):
        return None
    slopes, offsets = calibrate(scores, test.y, test.weight, by_class=True)
    sharp = _SHARPNESS * (slopes * scores + offsets)
    if np.array_equal(sharp.argmax(axis=1), decided):
        return None
    goal = (np.bincount(decided, minlength=k) + 0.5) / (n + 0.5 * k)
    moves = offsets_for_shares(special.log_softmax(sharp, axis=1), goal) / _SHARPNESS
    return ClassAim(moves - moves.mean(), np.array_equal(scores.argmax(axis=1), decided))


def quantile_aim(own: OwnFit) -> QuantileLoss | None:
    """Return the loss of the quantile that the estimator aims at, or None if that is the mean.

    It must have a setting for that, or else err clearly to one side, even on rows that it knows.
    """
    test, known = own.split.test, own.split.train.labelled.spaced(defaults.current.sample_rows)
    errors, own_errors = own.scores[:, 0] - test.y, own.held_out.scores(known)[:, 0] - known.y
    covered = np.average(np.heaviside(errors, 0.5), weights=test.weight)
    sides = [_clear_side(each) for each in (errors, np.sign(errors), own_errors)]
    is_one_sided = abs(sum(sides)) == len(sides) and not own.learner.is_frozen
    if not is_one_sided and not any(map(_is_for_quantile, _parts(own))):
        return None
    level = float((len(test) * covered + 0.5) / (len(test) + 1))
    return QuantileLoss(
        test.y.var(), level=level, excess_mean=np.average(errors, weights=test.weight)
    )


def without_costs(estimator: Any) -> Any:
    """Return an unfitted copy without class weights, resampling steps or a threshold."""
    plain = unfitted_copy(without_threshold(estimator))
    for part in nested_estimators(plain):
        settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        costly = [name for name in (*_COSTS, "scale_pos_weight") if settings.get(name) is not None]
        if costly:
            part.set_params(**{name: False if settings[name] is True else None for name in costly})
        if isinstance(part, Pipeline):
            part.steps = [step for step in part.steps if not hasattr(step[1], "fit_resample")]
    return plain


def _clear_side(values: Array) -> int:
    """Return the sign of the mean, or 0 if that may be chance."""
    is_clear = abs(values.mean()) * np.sqrt(len(values)) > _CLEAR * values.std()
    return int(np.sign(values.mean())) * bool(is_clear)


def _parts(own: OwnFit) -> list[Any]:
    estimator = own.held_out.estimator
    parts = [*nested_estimators(estimator), *nested_estimators(final_estimator(estimator))]
    return [part for part in parts if hasattr(part, "get_params")]


def _has_costs(part: Any) -> bool:
    settings = part.get_params(deep=False)
    is_set = any(settings.get(name) is not None and settings[name] is not False for name in _COSTS)
    is_scaled = settings.get("scale_pos_weight") not in (None, 1)
    return is_set or is_scaled or isinstance(part, THRESHOLDED) or hasattr(part, "fit_resample")


def _is_for_quantile(part: Any) -> bool:
    losses = (value for name, value in part.get_params(deep=False).items() if name in _LOSSES)
    is_set = any(isinstance(loss, str) and _QUANTILE.search(loss) for loss in losses)
    return is_set or isinstance(part, QuantileRegressor)
