"""An ensemble's opinion of the target's classes, which stands in for labels.

The opinion is the mean of three: the ensemble's, its DMM's, and the ensemble's with the source's
class shares taken out, since those seldom hold in the target. Where the target lies within the
source, the model's own confidence knows more than a judge that has seen fewer rows. So there it
takes over, calibrated and made to agree with ATC (Garg et al., 2022).

The range runs from the least to the most favourable member, with a margin. The model's confidence
has only the square of its part there, as a model that is wrong under a shift is often sure. The
range of a gain is the members' deviation either way, since one is kin to the unadapted model.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from shiftmatch.adapted.classifier import AdaptedClassifier, member_probabilities
from shiftmatch.assessment.data import EvaluationData
from shiftmatch.assessment.intervals import UNKNOWN, Range
from shiftmatch.assessment.labelled import variance_under
from shiftmatch.assessment.metrics import Answers, Metric, log_loss
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base import defaults
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.types import Array, Given
from shiftmatch.base.warn import silenced
from shiftmatch.tables.compare.samples import sample_rows

SOURCE_ROWS = 5000
_Z = 1.2816  # four times in five


@dataclass(frozen=True)
class UnlabelledEstimate:
    """Each table has the probability of every class for every target row."""

    opinion: Array
    members: list[Array]
    confidence: Array  # the model's own
    relevance: float  # its part
    n_source: int

    @property
    def expected(self) -> Array:
        return self._mixed(self.opinion, self.relevance)

    def estimate(self, metric: Metric, answers: Answers) -> Range:
        tables = [self.expected, *(self._mixed(each, self.relevance**2) for each in self.members)]
        values = np.array([metric(answers, table / len(table))[0] for table in tables])
        if np.isnan(values[0]):
            return UNKNOWN
        mass = self.expected / len(self.opinion)
        variance = variance_under(mass, metric(answers, mass)[1])
        tuned = defaults.current
        margin = tuned.loss_margin * values[0] if metric is log_loss else tuned.score_margin
        found = self._around(values, margin, variance)
        return found.within(0, np.inf if metric is log_loss else 1)

    def difference(self, metric: Metric, ours: Answers, theirs: Answers) -> Range:
        """The model's own confidence has no part in this, as it would side with the model."""
        masses = [table / len(table) for table in (self.opinion, *self.members)]
        values = np.array([metric(ours, mass)[0] - metric(theirs, mass)[0] for mass in masses])
        if np.isnan(values[0]):
            return UNKNOWN
        influence = metric(ours, masses[0])[1] - metric(theirs, masses[0])[1]
        variance = variance_under(masses[0], influence)
        return self._around(
            values[:1], np.nanstd(values) + defaults.current.gain_margin * variance, variance
        )

    def _mixed(self, table: Array, part: float) -> Array:
        return part * self.confidence + (1 - part) * table

    def _around(self, values: Array, margin: float, variance: float) -> Range:
        margin += _Z * np.sqrt(variance * (1 / self.n_source + 1 / len(self.opinion)))
        low, high = float(np.nanmin(values) - margin), float(np.nanmax(values) + margin)
        return Range(float(values[0]), low, high, variance)


def estimate_without_labels(
    model: ModelAdapter, data: EvaluationData, ours: Answers, classes: Array, seed: int
) -> UnlabelledEstimate:
    """``ours`` are the model's answers on the target."""
    facts = data.known()
    target = model.rows(data.target()) if model.is_encoded else data.target()
    judge, labels = _kept(model, data, target) or _fitted(model, data, target, classes, seed)

    def widened(proba: Array) -> Array:
        table = np.zeros((len(proba), len(classes)))
        table[:, np.searchsorted(classes, labels)] = proba
        return table

    vote, *members = map(widened, member_probabilities(judge, target))
    coverage, n_source = judge.dmm_.coverage_ or 0.0, min(int(facts.counts.sum()), SOURCE_ROWS)
    # The ensemble has already gone a part of the way to even shares.
    even = vote / np.maximum(facts.shares(classes), 1 / n_source) ** (
        1 - defaults.current.share_doubt * (1 - coverage)
    )
    even /= even.sum(axis=1, keepdims=True)
    opinion = (vote + members[0] + even) / 3
    if facts.levels is None:
        return UnlabelledEstimate(opinion, [*members, even], opinion, 0.0, n_source)
    confidence = _confidence(ours, facts.slope, facts.levels, 1 - facts.score("accuracy"))
    relevance = coverage**defaults.current.evidence_power
    return UnlabelledEstimate(opinion, [*members, even], confidence, relevance, n_source)


def _kept(
    model: ModelAdapter, data: EvaluationData, target: Given
) -> tuple[AdaptedClassifier, Array] | None:
    """Return a judge from the model's summary, aimed at the target, and its classes' labels."""
    if data.summary is None:
        return None
    judge = copy.copy(data.summary.judge or model.estimator)
    judge.set_params(class_weight=None, target_shares=None)
    if judge.source_ is not None and target.shape[0] >= FEWEST_ROWS:
        judge = judge.adapt(target)
    assert model.labels is not None
    places = np.searchsorted(model.estimator.classes_, judge.classes_[judge.learnt_classes_])
    return judge, model.labels[places]


def _fitted(
    model: ModelAdapter, data: EvaluationData, target: Given, classes: Array, seed: int
) -> tuple[AdaptedClassifier, Array]:
    def rows(X: Given, in_source: bool = False) -> Given:
        return model.rows(X, in_source) if model.is_encoded else X

    assert data.source is not None
    source = data.source.at(sample_rows(len(data.source.y), SOURCE_ROWS, seed))
    assert source is not None
    known: dict[str, Any] = {}
    if (learnt := data.learnt) is not None:
        known = {"X_target_labeled": rows(learnt.X), "y_target": np.searchsorted(classes, learnt.y)}
    judge = AdaptedClassifier(
        encoder="passthrough" if model.is_encoded else "auto", random_state=seed
    )
    with silenced():
        codes = np.searchsorted(classes, source.y)
        judge.fit(rows(source.X, True), codes, X_target=target, **known)
    return judge, classes[judge.classes_]


def _confidence(ours: Answers, slope: float, known: Array, wrong: float) -> Array:
    """``known`` has the sorted log-confidences of held-out rows, of which so many were wrong."""
    logits = slope * ours.logits()
    sureness = special.log_softmax(logits, axis=1).max(axis=1)
    # ATC: the rows that are surer than so many source rows as were wrong. Ties count in part.
    known, sureness = known.round(12), sureness.round(12)
    below, upto = (
        np.searchsorted(known, sureness, side) / len(known) for side in ("left", "right")
    )
    right = np.where(upto > below, (upto - wrong) / np.maximum(upto - below, 1e-12), below >= wrong)
    goal = np.clip(right.clip(0, 1).mean(), 0.5 / len(known), 1 - 0.5 / len(known))

    def tilted(lead: float) -> Array:
        return special.softmax(logits + lead * ours.chosen, axis=1)

    def excess(lead: float) -> float:
        return float(np.sum(tilted(lead) * ours.chosen) / len(sureness) - goal)

    reach = np.ptp(logits) + 50
    return tilted(optimize.brentq(excess, -reach, reach, xtol=1e-4))
