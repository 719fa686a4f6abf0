"""From SVM scores f to probabilities: p = (1 − ε)·softmax(s·f) + ε / classes.

The sharpness s is temperature scaling. Without ε, a few wrong labels would flatten all of p.
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from shiftmatch.base.types import Array
from shiftmatch.dmm.sample import Labelled

_RANGE = (0.01, 50.0)
_PRIOR = 0.04  # keeps s finite when no held-out row is wrong
_EM_STEPS = 16


def calibrate(scores: Array, held_out: Labelled) -> tuple[float, float]:
    """Return the s and ε that make the held-out labels most likely, by EM with Newton steps."""
    weights, n_classes = held_out.weights, scores.shape[1]
    rows = np.arange(len(scores))
    sharpness, noise = 1.0, 0.02
    for _ in range(_EM_STEPS):
        odds = special.softmax(sharpness * scores, axis=1)
        explained = (1 - noise) * odds[rows, held_out.codes]
        credit = weights * explained / (explained + noise / n_classes + 1e-300)
        noise = max(1 - credit.sum() / weights.sum(), 0.0)
        mean = np.einsum("ij,ij->i", odds, scores)
        variance = np.einsum("ij,ij,ij->i", odds, scores, scores) - mean**2
        slope = credit @ (scores[rows, held_out.codes] - mean) - _PRIOR * sharpness
        step = slope / (credit @ variance + _PRIOR)
        sharpness = float(np.clip(sharpness + max(step, -sharpness / 2), *_RANGE))
    return sharpness, float(noise)


def blend_factors(anchor: Array, matched: Array, trust: float, sharpness: float) -> Array:
    """Return the factors on the two SVMs' scores, given those on the target.

    An SVM that has learnt from its own labels is too sure of them. So the blend is made as sure,
    on average, as the calibrated anchor is.
    """
    parts = np.array([1 - trust, trust * (anchor.std() or 1) / (matched.std() or 1)])
    if trust == 0:
        return sharpness * parts
    blended, goal = parts[0] * anchor + parts[1] * matched, _mean_confidence(sharpness * anchor)
    return parts * _root(lambda factor: _mean_confidence(factor * blended) - goal)


def _mean_confidence(logits: Array) -> float:
    return float(special.softmax(logits, axis=1).max(axis=1).mean())


def _root(rising: Callable[[float], float]) -> float:
    low, high = _RANGE
    if rising(low) >= 0:
        return low
    return high if rising(high) <= 0 else float(optimize.brentq(rising, low, high))
