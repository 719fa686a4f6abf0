"""From a member's scores f to probabilities: p = softmax(slopes·f + offsets), class by class.

The slopes and offsets maximise the weighted log-likelihood of held-out rows, under a Gaussian prior
that pulls them towards one common slope and no offset. A class that lies between others needs its
own, as its machine against the rest is weak. Newton steps, halved until they gain, stop when one
would gain under 1e-5 a row.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import special

from shiftmatch.base import defaults
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array

_MOST_STEPS = 50
_LEAST_SLOPE = 0.01


@dataclass(frozen=True, eq=False)
class Calibration:
    """A quantity has one slope and one offset. ``smoothing`` is each class's least probability."""

    slopes: Annotated[Array, "floats[o]"]
    offsets: Annotated[Array, "floats[o]"]
    smoothing: Annotated[Array | None, "floats[o]?"] = None

    @classmethod
    def identity(cls, n_outputs: int) -> Self:
        return cls(np.ones(n_outputs), np.zeros(n_outputs))

    def logits(self, scores: Array) -> Array:
        return self.slopes * scores + self.offsets

    def outputs(self, scores: Array) -> Array:
        """Return the log-probabilities, or the quantity."""
        if len(self.slopes) == 1:
            return self.logits(scores)
        logs = special.log_softmax(self.logits(scores), axis=1)
        if self.smoothing is None or not self.smoothing.any():
            return logs
        return np.log((1 - self.smoothing.sum()) * np.exp(logs) + self.smoothing)

    def __check_stored__(self) -> None:
        is_sound = self.smoothing is None or (
            self.smoothing.min() >= 0 and self.smoothing.sum() <= 1
        )
        require(is_sound, "A calibration's smoothing must be a probability.")


def class_scores(scores: Array) -> Array:
    """Return one column for each class, from a ``decision_function``."""
    scores = scores.reshape(len(scores), -1)
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def probabilities(logits: Array) -> Array:
    """SciPy's softmax, whose own checks would take a tenth of a request's time."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def decision_values(logits: Array) -> Array:
    """Return a ``decision_function``: with two classes, the second one's lead over the first."""
    return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits


def calibrate(
    scores: Array, codes: Array, weights: Array, *, by_class: bool
) -> tuple[Array, Array]:
    """Return the slopes and the offsets. Without ``by_class``, no prediction changes."""
    k, rows = scores.shape[1], np.arange(len(scores))
    # Classes run down the first axis, where NumPy reduces several times as fast.
    scores, truth = np.ascontiguousarray(scores.T), np.eye(k)[:, codes]
    common = np.r_[np.full(k, 1 / k), np.zeros(k)]
    tuned = defaults.current
    prior = tuned.class_precision * np.eye(2 * k)
    prior += (tuned.slope_precision - k * tuned.class_precision) * np.outer(common, common)
    free = np.eye(2 * k) if by_class else k * common[:, None]

    def loss_at(point: Array) -> tuple[float, Array]:
        logits = point[:k, None] * scores + point[k:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        totals = odds.sum(axis=0)
        misfit = weights @ (np.log(totals) - logits[codes, rows])
        return misfit + point @ prior @ point / 2, odds / totals

    point = 2 * k * common
    loss, proba = loss_at(point)
    for _ in range(_MOST_STEPS):
        misses = proba - truth
        gradient = free.T @ (np.r_[misses * scores @ weights, misses @ weights] + prior @ point)
        hessian = free.T @ (_curvature(scores, proba, weights) + prior) @ free
        hessian += 1e-12 * hessian.trace() * np.eye(len(hessian))  # if the weights swamp the prior
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-5 * weights.sum():
            break
        while (trial := loss_at(point - free @ step))[0] > loss:
            step /= 2
        point, (loss, proba) = point - free @ step, trial
    return (point[:k], point[k:]) if by_class else (np.maximum(point[:k], _LEAST_SLOPE), point[k:])


def _curvature(scores: Array, proba: Array, weights: Array) -> Array:
    """Return the Hessian of the negative log-likelihood, with the slopes before the offsets."""
    k, expected = len(scores), np.vstack([proba * scores, proba])
    mixed = np.diag(expected[:k] @ weights, k)
    own = np.diag(np.r_[expected[:k] * scores @ weights, proba @ weights])
    return own + mixed + mixed.T - expected * weights @ expected.T
