"""A committee's opinion of the target's classes, which stands in for labels.

The opinion is the mean of three: the committee's, its DMM's, and the committee's with the source's
class shares taken out, since those seldom hold in the target. Where the target lies within the
source, the model's own confidence knows more than a judge that has seen fewer rows. So there it
takes over, calibrated and made to agree with ATC (Garg et al., 2022).

The range runs from the least to the most favourable member, with a margin. The model's confidence
has only the square of its part there, as a model that is wrong under a shift is often sure. The
range of a gain is the members' deviation either way, since one is kin to the unadapted model.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from shiftmatch.adapted.classifier import AdaptedClassifier, member_probabilities
from shiftmatch.assessment.intervals import UNKNOWN, Range
from shiftmatch.assessment.labelled import variance_under
from shiftmatch.assessment.material import Examples, Material
from shiftmatch.assessment.metrics import Answers, Metric, log_loss
from shiftmatch.assessment.subject import Subject
from shiftmatch.base.calibration import calibrate
from shiftmatch.base.types import Array, Given
from shiftmatch.base.warn import silenced
from shiftmatch.dmm import constants
from shiftmatch.tables.samples import sample_rows

SOURCE_ROWS = 5000
_MARGIN, _GAIN_MARGIN = 0.03, 0.25  # the second is for each row on which two models disagree
_LOSS_MARGIN = 0.25  # as a part of the loss
_Z = 1.2816  # four times in five


@dataclass(frozen=True)
class Judge:
    """Each table has the probability of every class for every target row."""

    opinion: Array
    members: list[Array]
    confidence: Array  # the model's own
    home: float  # its part
    n_source: int

    @property
    def expected(self) -> Array:
        return self._mixed(self.opinion, self.home)

    def estimate(self, metric: Metric, answers: Answers) -> Range:
        tables = [self.expected, *(self._mixed(each, self.home**2) for each in self.members)]
        values = np.array([metric(answers, table / len(table))[0] for table in tables])
        if np.isnan(values[0]):
            return UNKNOWN
        mass = self.expected / len(self.opinion)
        variance = variance_under(mass, metric(answers, mass)[1])
        margin = _LOSS_MARGIN * values[0] if metric is log_loss else _MARGIN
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
        return self._around(values[:1], np.nanstd(values) + _GAIN_MARGIN * variance, variance)

    def _mixed(self, table: Array, part: float) -> Array:
        return part * self.confidence + (1 - part) * table

    def _around(self, values: Array, margin: float, variance: float) -> Range:
        margin += _Z * np.sqrt(variance * (1 / self.n_source + 1 / len(self.opinion)))
        low, high = float(np.nanmin(values) - margin), float(np.nanmax(values) + margin)
        return Range(float(values[0]), low, high, variance)


def consult_judge(
    model: Subject,
    material: Material,
    ours: Answers,
    at_home: Answers | None,
    classes: Array,
    seed: int,
) -> Judge:
    """``ours`` and ``at_home`` are the model's answers on the target and the held-out rows."""
    assert material.source is not None
    source = material.source.at(sample_rows(len(material.source.y), SOURCE_ROWS, seed))
    assert source is not None
    committee, target = _fit(model, source, material, classes, seed)

    def widened(proba: Array) -> Array:
        table = np.zeros((len(proba), len(classes)))
        table[:, committee.classes_] = proba
        return table

    vote, *members = map(widened, member_probabilities(committee, target))
    coverage, shares = committee.coverage_, np.mean(source.y[:, None] == classes, axis=0)
    # The committee has already gone a part of the way to even shares.
    even = vote / np.maximum(shares, 1 / len(source.y)) ** (1 - constants.HEDGE * (1 - coverage))
    even /= even.sum(axis=1, keepdims=True)
    opinion = (vote + members[0] + even) / 3
    if at_home is None or material.held_out is None:
        return Judge(opinion, [*members, even], opinion, 0.0, len(source.y))
    confidence = _confidence(ours, at_home, np.searchsorted(classes, material.held_out.rows.y))
    home = coverage**constants.EVIDENCE_POWER
    return Judge(opinion, [*members, even], confidence, home, len(source.y))


def _fit(
    model: Subject, source: Examples, material: Material, classes: Array, seed: int
) -> tuple[AdaptedClassifier, Given]:
    def rows(X: Given, in_source: bool = False) -> Given:
        return model.rows(X, in_source) if model.is_encoded else X

    target: Given = rows(material.target())
    known: dict[str, Any] = {}
    if (learnt := material.learnt) is not None:
        known = {"X_target_labeled": rows(learnt.X), "y_target": np.searchsorted(classes, learnt.y)}
    committee = AdaptedClassifier(
        encoder="passthrough" if model.is_encoded else "auto", random_state=seed
    )
    with silenced():
        codes = np.searchsorted(classes, source.y)
        return committee.fit(rows(source.X, True), codes, X_target=target, **known), target


def _confidence(ours: Answers, at_home: Answers, codes: Array) -> Array:
    slopes, _ = calibrate(at_home.logits(), codes, np.ones(len(codes)), by_class=False)
    logits = [slopes * answers.logits() for answers in (at_home, ours)]
    known, sureness = (special.log_softmax(each, axis=1).max(axis=1) for each in logits)
    # ATC: the rows that are surer than so many source rows as were wrong. Ties count in part.
    wrong, known = 1 - at_home.chosen[np.arange(len(codes)), codes].mean(), np.sort(known)
    below, upto = (
        np.searchsorted(known, sureness, side) / len(known) for side in ("left", "right")
    )
    right = np.where(upto > below, (upto - wrong) / np.maximum(upto - below, 1e-12), below >= wrong)
    goal = np.clip(right.clip(0, 1).mean(), 0.5 / len(known), 1 - 0.5 / len(known))

    def tilted(lead: float) -> Array:
        return special.softmax(logits[1] + lead * ours.chosen, axis=1)

    def excess(lead: float) -> float:
        return float(np.sum(tilted(lead) * ours.chosen) / len(sureness) - goal)

    reach = np.ptp(logits[1]) + 50
    return tilted(optimize.brentq(excess, -reach, reach, xtol=1e-4))
