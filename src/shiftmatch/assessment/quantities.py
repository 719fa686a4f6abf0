"""A regressor's errors on the target, which only labels can show."""

import numpy as np

from shiftmatch.assessment.data import EvaluationData
from shiftmatch.assessment.intervals import UNKNOWN, Range, around_mean
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Score
from shiftmatch.base.types import Array

POWERS = {"rmse": 2, "mae": 1}


def score_quantity(
    model: ModelAdapter, baseline: ModelAdapter | None, data: EvaluationData
) -> dict[str, tuple[Score, Range]]:
    """Return each metric's figures, and the model's gain."""
    on_source = np.full(1, np.nan)
    if data.held_out is not None:
        adapter, rows = data.held_out
        on_source = adapter.quantities(rows.X, in_source=True) - rows.y
    X = data.target() if data.scored is None else data.scored.X
    ours = model.quantities(X)
    theirs = None if baseline is None else baseline.quantities(X)
    found = {}
    for name, power in POWERS.items():
        own, gain, other, constant = UNKNOWN, UNKNOWN, np.nan, np.nan
        if data.scored is not None:
            y = data.scored.y
            own = _error(ours - y, power)
            constant = _mean(y - (data.source or data.scored).y.mean(), power)
            if theirs is not None:
                gain, other = _gain(ours - y, theirs - y, power), _mean(theirs - y, power)
        elif theirs is not None and data.held_out is not None:
            gain = _foreseen(ours - theirs, np.resize(on_source, len(ours)), power)
        score = Score(
            _mean(on_source, power), own.value, own[1:3], other, gain.value, gain[1:3], constant
        )
        found[name] = score, gain
    return found


def _mean(misses: Array, power: int) -> float:
    return float(np.mean(np.abs(misses) ** power) ** (1 / power))


def _error(misses: Array, power: int) -> Range:
    unit = np.abs(misses).max() or 1.0
    losses = np.abs(misses / unit) ** power
    ends = around_mean(losses.mean(), losses).within(0, np.inf)[:3]
    return Range(*(float(unit * end ** (1 / power)) for end in ends))


def _gain(ours: Array, theirs: Array, power: int) -> Range:
    """For roots, b − a = (b² − a²) / (a + b)."""
    unit = (_mean(ours, 2) + _mean(theirs, 2) or 1.0) if power == 2 else 1.0
    gains = (np.abs(theirs) ** power - np.abs(ours) ** power) / unit
    return around_mean(float(gains.mean()), gains)


def _foreseen(leads: Array, misses: Array, power: int) -> Range:
    """Neither error can differ by more than the two predictions do.

    The variance supposes that the target's errors are like the source's.
    """
    reach, variance = _mean(leads, power), _gain(misses, misses - leads, power).variance
    return Range(np.nan, -reach, reach, variance)
