"""A classifier's metrics without labels, from a judge's opinion and the model's own confidence.

The opinion is the judge's vote, with a third of it made without the source's class shares as far as
the target lies beyond the source. Where the target lies within the source, the model's own
confidence knows more than a judge that has seen fewer rows. So there it takes over, calibrated and
moved halfway to ATC (Garg et al., 2022).

The range runs from the least to the most favourable member, with a margin. The model's confidence
has only the square of its part there, as a model that is wrong under a shift is often sure. The
range of a gain is the members' deviation either way, since one is kin to the unadapted model.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from shiftmatch.adapted.class_priors import offsets_for_shares
from shiftmatch.assessment.intervals import UNKNOWN, Z_RANGE, Range
from shiftmatch.assessment.judge import SOURCE_ROWS, Opinions
from shiftmatch.assessment.labelled import variance_under
from shiftmatch.assessment.metrics import Answers, Metric, log_loss
from shiftmatch.assessment.source_facts import SourceFacts
from shiftmatch.base import defaults
from shiftmatch.base.types import Array

_LEAST = 1e-12  # of a probability


@dataclass(frozen=True)
class UnlabelledEstimate:
    """Each table has the probability of every class for every target row."""

    opinion: Array
    members: list[Array]
    confidence: Array  # the model's own
    relevance: float  # its part
    n_source: int

    @classmethod
    def of(
        cls, opinions: Opinions, facts: SourceFacts, ours: Answers, logs: Array, classes: Array
    ) -> Self:
        """``logs`` are the model's calibrated log-probabilities."""
        (vote, members, coverage), own = opinions, np.exp(logs)
        shares, n_source = facts.shares(classes), min(int(facts.counts.sum()), SOURCE_ROWS)
        even, far = (
            _normalised(vote / np.maximum(shares, 1 / n_source) ** power)
            for power in (1 - coverage, 1 - defaults.current.share_doubt * (1 - coverage))
        )
        # Only the model knows a class that the source's rows lack.
        lacking = own * ~vote.any(axis=0)
        opinion, *members = (
            lacking + (1 - lacking.sum(axis=1, keepdims=True)) * table
            for table in (_sharpened((2 * vote + even) / 3), *members, far)
        )
        if facts.levels is None:
            return cls(opinion, members, opinion, 0.0, n_source)
        tilted = _as_by_atc(logs, ours.chosen, facts.levels, 1 - facts.score("accuracy"))
        relevance = coverage**defaults.current.evidence_power
        return cls(opinion, members, (own + tilted) / 2, relevance, n_source)

    @property
    def expected(self) -> Array:
        return self._mixed(self.opinion, self.relevance)

    def value(self, metric: Metric, answers: Answers) -> float:
        return metric(answers, self.expected / len(self.opinion))[0]

    def estimate(self, metric: Metric, answers: Answers) -> Range:
        mass = self.expected / len(self.opinion)
        value, influence = metric(answers, mass)
        if np.isnan(value):
            return UNKNOWN
        tables = (self._mixed(each, self.relevance**2) / len(mass) for each in self.members)
        values = np.array([value, *(metric(answers, table)[0] for table in tables)])
        tuned = defaults.current
        margin = tuned.loss_margin * value if metric is log_loss else tuned.score_margin
        found = self._around(values, margin, variance_under(mass, influence))
        return found.within(0, np.inf if metric is log_loss else 1)

    def difference(self, metric: Metric, ours: Answers, theirs: Answers) -> Range:
        """The model's own confidence has no part in this, as it would side with the model."""
        masses = [table / len(table) for table in (self.opinion, *self.members)]
        found = [(metric(ours, mass), metric(theirs, mass)) for mass in masses]
        values = np.array([own[0] - other[0] for own, other in found])
        if np.isnan(values[0]):
            return UNKNOWN
        variance = variance_under(masses[0], found[0][0][1] - found[0][1][1])
        margin = np.nanstd(values) + defaults.current.gain_margin * variance
        return self._around(values[:1], margin, variance)

    def _mixed(self, table: Array, part: float) -> Array:
        return part * self.confidence + (1 - part) * table

    def _around(self, values: Array, margin: float, variance: float) -> Range:
        margin += Z_RANGE * np.sqrt(variance * (1 / self.n_source + 1 / len(self.opinion)))
        low, high = float(np.nanmin(values) - margin), float(np.nanmax(values) + margin)
        return Range(float(values[0]), low, high, variance)


def _normalised(table: Array) -> Array:
    return table / table.sum(axis=1, keepdims=True)


def _sharpened(table: Array) -> Array:
    """Make each row surer, but keep the classes' shares, so that a rare one keeps its rate."""
    is_known = table.any(axis=0)
    logits, sharp = defaults.current.judge_slope * np.log(table[:, is_known] + _LEAST), 0 * table
    offsets = offsets_for_shares(logits, table[:, is_known].mean(axis=0) + _LEAST, 0.01)
    sharp[:, is_known] = special.softmax(logits + offsets, axis=1)
    return sharp


def _as_by_atc(logs: Array, chosen: Array, known: Array, wrong: float) -> Array:
    """``known`` has the sorted log-confidences of held-out rows, of which so many were wrong."""
    # ATC: the rows that are surer than so many source rows as were wrong. Ties count in part.
    known, sureness = known.round(12), np.sum(logs * chosen, axis=1).round(12)
    below, upto = (
        np.searchsorted(known, sureness, side) / len(known) for side in ("left", "right")
    )
    right = np.where(upto > below, (upto - wrong) / np.maximum(upto - below, 1e-12), below >= wrong)
    goal = np.clip(right.clip(0, 1).mean(), 0.5 / len(known), 1 - 0.5 / len(known))

    def tilted(lead: float) -> Array:
        return special.softmax(logs + lead * chosen, axis=1)

    def excess(lead: float) -> float:
        return float(np.sum(tilted(lead) * chosen) / len(sureness) - goal)

    if logs.shape[1] < 2:
        return np.exp(logs)
    reach = np.ptp(logs) + 50
    return tilted(optimize.brentq(excess, -reach, reach, xtol=1e-4))
