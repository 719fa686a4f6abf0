"""A regressor's errors on the target, which only labels can show."""

import numpy as np

from shiftmatch.assessment.data import EvaluationData
from shiftmatch.assessment.intervals import UNKNOWN, Range, around_mean
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Score
from shiftmatch.assessment.source_facts import POWERS, mean_error
from shiftmatch.base.types import Array


def score_quantity(
    model: ModelAdapter, baseline: ModelAdapter | None, data: EvaluationData
) -> dict[str, tuple[Score, Range]]:
    """Return each metric's figures, and the model's gain."""
    facts = data.known()
    X = data.target() if data.scored is None else data.scored.X
    ours = model.quantities(X)
    theirs = None if baseline is None else baseline.quantities(X)
    found = {}
    for name, power in POWERS.items():
        own, gain, other, constant = UNKNOWN, UNKNOWN, np.nan, np.nan
        if data.scored is not None:
            y = data.scored.y
            own = _error(ours - y, power)
            constant = mean_error(y - facts.labels[0], power)
            if theirs is not None:
                gain, other = _gain(ours - y, theirs - y, power), mean_error(theirs - y, power)
        elif theirs is not None and facts.levels is not None:
            gain = _foreseen(ours - theirs, _spread_over(facts.levels, len(ours)), power)
        score = Score(
            facts.score(name), own.value, own[1:3], other, gain.value, gain[1:3], constant
        )
        found[name] = score, gain
    return found


def _error(misses: Array, power: int) -> Range:
    unit = np.abs(misses).max() or 1.0
    losses = np.abs(misses / unit) ** power
    ends = around_mean(losses.mean(), losses).within(0, np.inf)[:3]
    return Range(*(float(unit * end ** (1 / power)) for end in ends))


def _gain(ours: Array, theirs: Array, power: int) -> Range:
    """For roots, b − a = (b² − a²) / (a + b)."""
    unit = (mean_error(ours, 2) + mean_error(theirs, 2) or 1.0) if power == 2 else 1.0
    gains = (np.abs(theirs) ** power - np.abs(ours) ** power) / unit
    return around_mean(float(gains.mean()), gains)


def _foreseen(leads: Array, misses: Array, power: int) -> Range:
    """Neither error can differ by more than the two predictions do.

    The variance supposes that the target's errors are like the source's.
    """
    reach, variance = mean_error(leads, power), _gain(misses, misses - leads, power).variance
    return Range(np.nan, -reach, reach, variance)


def _spread_over(levels: Array, count: int) -> Array:
    """Return so many of the sorted residuals, in an order that has nothing to do with the rows'."""
    places = (np.arange(count) * (np.sqrt(5) - 1) / 2 + 0.5) % 1
    return levels[(places * len(levels)).astype(int)]
