"""Metrics without labels, from what happened on held-out domains.

A classifier's estimate is the mean of three: the held-out domains' median score; the score that its
own confidence foresees, less what that erred by on them; and the judge's. The range is Student's
for one more domain, from how those errors varied, and widens as the three disagree. A judge that is
far from the model has seen what no held-out domain showed, and its own figures then take over.

A domain's gain is scaled by how much more, or less, adapting changes the answers on the target.
The target's gain is the mean of theirs and the judge's, and its sign is likely if the two agree.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shiftmatch.assessment.intervals import Z_RANGE, Range, around_next
from shiftmatch.assessment.metrics import Answers, Metric, log_loss
from shiftmatch.assessment.unlabelled import UnlabelledEstimate
from shiftmatch.base import defaults
from shiftmatch.base.types import Array


class HeldOutScores(NamedTuple):
    """One metric. Each array has a figure for each held-out domain."""

    adapted: Array
    unadapted: Array
    foreseen: Array  # by the model's own confidence
    changes: Array  # how much adapting changed the answers


@dataclass(frozen=True)
class HeldOutDomain:
    truth: Array  # the mass of its rows and their classes
    ours: Answers
    theirs: Answers
    confidence: Array


@dataclass(frozen=True)
class HeldOutDomains:
    domains: dict[int, HeldOutDomain]
    _scores: dict[Metric, HeldOutScores] = field(default_factory=dict)  # for every batch

    def scores(self, metric: Metric) -> HeldOutScores:
        if metric not in self._scores:
            figures = [
                (
                    metric(each.ours, each.truth)[0],
                    metric(each.theirs, each.truth)[0],
                    metric(each.ours, each.confidence / len(each.truth))[0],
                    _change(each.ours, each.theirs),
                )
                for each in self.domains.values()
            ]
            self._scores[metric] = HeldOutScores(*np.array(figures).T)
        return self._scores[metric]

    @property
    def mean_size(self) -> float:
        return float(np.mean([len(each.truth) for each in self.domains.values()]))


@dataclass(frozen=True)
class BacktestEstimate:
    held_out: HeldOutDomains
    judged: UnlabelledEstimate
    confidence: Array
    is_committee: bool
    is_informed: bool  # whether the judge too has learnt from the domains apart

    @property
    def _disputed(self) -> float:
        """A committee and its judge differ little, unless it is aimed at another target."""
        differs = self.confidence.argmax(axis=1) != self.judged.opinion.argmax(axis=1)
        return self.is_committee * float(differs.mean())

    def value(self, metric: Metric, answers: Answers) -> float:
        expected = (self.confidence + self.judged.expected) / 2
        return metric(answers, expected / len(expected))[0]

    def estimate(self, metric: Metric, answers: Answers) -> Range:
        tuned, scores, n = defaults.current, self.held_out.scores(metric), len(self.confidence)
        judged, errors = self.judged.estimate(metric, answers), scores.adapted - scores.foreseen
        spread = around_next(errors, tuned.backtest_level)
        own = metric(answers, self.confidence / n)[0]
        if np.isnan(spread.value + judged.value + own):
            return judged
        others = np.array([np.nanmedian(scores.adapted), own + np.nanmedian(errors)])
        fall = others.mean() - judged.value
        fall = max(-fall / (others.mean() + judged.value) if metric is log_loss else fall, 0)
        unseen = self.is_informed * max(fall, self._disputed) ** 4
        unseen /= unseen + tuned.unseen_fall**4
        value = (judged.value + others.sum()) / 3
        by_chance = judged.variance * max(1 / n - 1 / self.held_out.mean_size, 0)
        between = np.var([*others, judged.value], ddof=1)
        reach = np.sqrt((spread.high - spread.value) ** 2 + between + Z_RANGE**2 * by_chance)
        ends = value + reach * np.array([0, -1, 1])
        value, low, high = ((1 - unseen) * ends + unseen * np.array(judged[:3])).tolist()
        found = Range(value, low, high, judged.variance)
        return found.within(0, np.inf if metric is log_loss else 1)

    def difference(self, metric: Metric, ours: Answers, theirs: Answers) -> Range:
        """Return our metric less theirs."""
        scores, judged = self.held_out.scores(metric), self.judged.difference(metric, ours, theirs)
        gains = scores.adapted - scores.unadapted
        return scaled_gain(gains, scores.changes, _change(ours, theirs), judged)


def scaled_gain(gains: Array, changes: Array, change: float, judged: Range) -> Range:
    """``change`` is the target's. As far as it is beyond the domains', the judge's range is added.

    A quantity's judge has only a range. Then the sign is likely if it holds three times in four.
    """
    tuned = defaults.current
    scales = np.minimum(change / (changes + 1e-12), tuned.farthest_scaling)
    found = around_next(scales * gains, tuned.backtest_level)
    unseen = max(1 - tuned.farthest_scaling * changes.mean() / (change or 1), 0) * bool(change)
    if np.isnan(found.value) or (unseen and np.isnan(judged.low)):
        return judged
    reach = found.high - found.value + (unseen and unseen * (judged.high - judged.low) / 2)
    values = np.array([found.value, judged.value])
    value, is_likely = np.nanmean(values), values.prod() > 0
    if np.isnan(judged.value):
        is_likely = abs(value) > reach / 2
    reach = np.hypot(reach, value - found.value)
    return Range(float(value), value - reach, value + reach, judged.variance, bool(is_likely))


def _change(ours: Answers, theirs: Answers) -> float:
    """Return the share of rows whose class changes, with a little for their probabilities."""
    classes = np.abs(ours.chosen - theirs.chosen).sum(axis=1).mean()
    chances = np.abs(np.exp(ours.log_proba()) - np.exp(theirs.log_proba())).sum(axis=1).mean()
    return float(classes + chances / 10) / 2
