"""A regressor's errors on the target: from labels, or else from held-out domains.

Without labels, the estimate is the geometric mean of the held-out domains' errors, and the range
is Student's for one more domain. It reaches down to the source's error, as the folds have learnt
from fewer rows. As far as a committee would answer otherwise if it were aimed at these rows, that
is added to the error.
"""

from functools import cached_property

import numpy as np

from shiftmatch.adapted.estimator import Adapted, dataset_of, realigned
from shiftmatch.assessment.backtested import scaled_gain
from shiftmatch.assessment.data import EvaluationData
from shiftmatch.assessment.domain_evidence import DomainEvidence
from shiftmatch.assessment.intervals import UNKNOWN, Range, around_mean, around_next, design_effect
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Finding, Score
from shiftmatch.assessment.source_facts import POWERS, mean_error
from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.types import Array

_TINY = 1e-300


class QuantityScorer:
    """Asks the model once for all batches."""

    def __init__(
        self,
        model: ModelAdapter,
        baseline: ModelAdapter | None,
        data: EvaluationData,
        evidence: DomainEvidence | None,
    ) -> None:
        self.model, self.data, self.evidence = model, data, evidence
        self.can_estimate = evidence is not None
        self.ours = model.quantities(data.target.X)
        self.theirs = None if baseline is None else baseline.quantities(data.target.X)

    def score(self, rows: Array, with_labels: bool = True) -> dict[str, Finding]:
        """Return the figures of each metric, for some rising places."""
        y, groups = self.data.target.labels_at(rows)
        if with_labels and len(y):
            return {name: self._labelled(name, rows[-len(y) :], y, groups) for name in POWERS}
        drift = self._drift(rows)
        return {name: self._unlabelled(name, rows, drift) for name in POWERS}

    def leading(self, found: dict[str, Finding]) -> str:
        return "rmse"

    def backtest(self, name: str) -> tuple[Array, Array]:
        """Return each held-out domain's error with and without adapting."""
        adapted, unadapted, _ = self._held_out[name]
        return adapted, unadapted

    def _labelled(self, name: str, rows: Array, y: Array, groups: Array | None) -> Finding:
        facts, power, misses = self.data.known(), POWERS[name], self.ours[rows] - y
        skew = 0.0 if facts.skews is None else facts.skews[[*POWERS].index(name)]
        own, gain, other = _error(misses, power, skew, groups), UNKNOWN, np.nan
        if self.theirs is not None:
            theirs = self.theirs[rows] - y
            gain, other = _gain(misses, theirs, power, groups), mean_error(theirs, power)
        constant = mean_error(y - facts.labels[0], power)
        figures = facts.score(name), own.value, own[1:3], other, gain.value, gain[1:3], constant
        return Finding(Score(*figures), gain)

    def _unlabelled(self, name: str, rows: Array, drift: Array) -> Finding:
        facts, power, own, gain = self.data.known(), POWERS[name], UNKNOWN, UNKNOWN
        leads = None if self.theirs is None else self.ours[rows] - self.theirs[rows]
        if leads is not None and facts.levels is not None:
            gain = _foreseen(leads, _spread_over(facts.levels, len(leads)), power)
        if self.evidence is not None:
            adapted, unadapted, changes = self._held_out[name]
            logs = around_next(np.log(adapted + _TINY), defaults.current.backtest_level)
            value, low, high = np.hypot(
                np.exp(logs[:3]) * adapted.any(), mean_error(drift, power)
            ).tolist()
            own = Range(value, min(low, facts.score(name)), high)
            if leads is not None and self.evidence.has_baseline:
                change = mean_error(leads, power)
                gain = scaled_gain(unadapted - adapted, changes, change, gain).within(
                    -change, change
                )
        figures = own.value, own[1:3], own.value + gain.value, gain.value, gain[1:3]
        return Finding(Score(facts.score(name), *figures, np.nan), gain)

    @cached_property
    def _held_out(self) -> dict[str, Array]:
        """For each metric, the domains' errors with and without adapting, and those between."""
        assert self.evidence is not None
        parts = self.evidence.answers.by_domain().values()
        tables = [(part.adapted, part.unadapted, part.adapted - part.unadapted) for part in parts]
        return {
            name: np.array([[mean_error(each, power) for each in three] for three in tables]).T
            for name, power in POWERS.items()
        }

    @cached_property
    def _features(self) -> Dataset:
        return dataset_of(self.model.estimator, self.model.rows(self.data.target.X))

    def _drift(self, rows: Array) -> Array:
        """Return how much otherwise a committee would answer if it were aimed at these rows."""
        committee = self.model.estimator
        can_aim = isinstance(committee, Adapted) and committee.source_ is not None
        if not (can_aim and self.evidence and len(rows) >= FEWEST_ROWS):
            return np.zeros(1)
        batch, aim = self._features.take(rows), committee.cost_offsets_
        aimed = realigned(committee, batch)[0].scores(batch)[:, 0]
        return aimed + (0 if aim is None else aim) - self.ours[rows]


def _error(misses: Array, power: int, skew: float, groups: Array | None) -> Range:
    unit = np.abs(misses).max() or 1.0
    losses = np.abs(misses / unit) ** power
    n_alike = design_effect(losses, groups)
    ends = around_mean(losses.mean(), losses, known_skew=skew, n_alike=n_alike).within(0, np.inf)
    value, low, high = (float(unit * end ** (1 / power)) for end in ends[:3])
    return Range(value, low, high)


def _gain(ours: Array, theirs: Array, power: int, groups: Array | None = None) -> Range:
    """For roots, b − a = (b² − a²) / (a + b)."""
    unit = (mean_error(ours, 2) + mean_error(theirs, 2) or 1.0) if power == 2 else 1.0
    gains = (np.abs(theirs) ** power - np.abs(ours) ** power) / unit
    return around_mean(float(gains.mean()), gains, n_alike=design_effect(gains, groups))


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
