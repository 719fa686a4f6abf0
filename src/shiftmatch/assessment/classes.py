"""A classifier's metrics on the target: from labels, held-out domains or a judge, in that order."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from shiftmatch.assessment import metrics
from shiftmatch.assessment.backtested import BacktestEstimate, HeldOutDomain, HeldOutDomains
from shiftmatch.assessment.data import EvaluationData
from shiftmatch.assessment.domain_evidence import DomainEvidence
from shiftmatch.assessment.intervals import UNKNOWN, Range
from shiftmatch.assessment.judge import Judges
from shiftmatch.assessment.labelled import LabelledEstimate
from shiftmatch.assessment.metrics import Answers, Metric
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Finding, Score
from shiftmatch.assessment.source_facts import calibrated
from shiftmatch.assessment.unlabelled import UnlabelledEstimate
from shiftmatch.base.types import Array

_COMMON = 2 / 3  # of the rows, from which one class may make accuracy say little
_SLIGHT_LEAD = 0.05  # of accuracy, over always predicting that class


class ClassScorer:
    """Asks the model, and fits the judge, once for all batches."""

    def __init__(
        self,
        model: ModelAdapter,
        baseline: ModelAdapter | None,
        data: EvaluationData,
        evidence: DomainEvidence | None,
        positive: Any,
        seed: int,
    ) -> None:
        self.model, self.data, self.evidence = model, data, evidence
        self.positive, self.seed = positive, seed
        parts: list[Any] = [each.labels for each in (model, baseline, data.facts) if each]
        parts += [rows.y for rows in (data.target, data.learnt) if rows and len(rows.y)]
        self.classes = np.unique(np.concatenate(parts))
        self.ours = model.answers(data.target.X, self.classes)
        self.theirs = baseline.answers(data.target.X, self.classes) if baseline else None
        place = None if positive is None else self.classes.tolist().index(positive)
        self.metrics = metrics.metrics_for(self.ours, place)
        self._last_judged: tuple[Array, UnlabelledEstimate] | None = None

    @property
    def can_estimate(self) -> bool:
        """Whether there can be figures without labels."""
        return self.data.facts is not None and len(self.data.facts.labels) > 1

    def score(self, rows: Array, with_labels: bool = True) -> dict[str, Finding]:
        """Return the figures of each metric that the model allows, for some rising places."""
        ours, theirs = self.ours.at(rows), self.theirs and self.theirs.at(rows)
        y, groups = self.data.target.labels_at(rows)
        estimate: Any
        compared: Any
        if with_labels and len(y):
            is_judged = self.can_estimate and len(y) < len(rows)
            expected = self.judged(rows).expected if is_judged else np.exp(self._logs[rows])
            estimate = compared = LabelledEstimate(
                np.searchsorted(self.classes, y), expected, groups
            )
        elif not self.can_estimate:
            raise ValueError("Without target labels, the source's rows must have two classes.")
        else:
            estimate = compared = self.judged(rows)
            if self.evidence is not None:
                estimate = BacktestEstimate(
                    self._held_out,
                    replace(compared, relevance=0.0),  # the model's confidence counts apart
                    self._confidence(ours),
                    is_committee=self.evidence.costs is not None,
                    is_informed=self._judges.have_backtest,
                )
                compared = estimate if self.evidence.has_baseline else compared
        constant, facts, found = self._constant(len(rows)), self.data.facts, {}
        for name, metric in self.metrics.items():
            own, gain, sign = estimate.estimate(metric, ours), UNKNOWN, 1 - 2 * (name == "log_loss")
            if theirs is not None and theirs.allow(name):
                gain = _gain(compared, metric, ours, theirs)
            other = float(np.clip(own.value - sign * gain.value, 0, 1 if sign > 0 else np.inf))
            source = np.nan if facts is None else facts.score(name, self.positive)
            floor = _floor(estimate, metric, constant)
            score = Score(source, own.value, own[1:3], other, gain.value, gain[1:3], floor)
            found[name] = Finding(score, gain)
        return found

    def leading(self, found: dict[str, Finding]) -> str:
        """Return accuracy, unless the commonest class alone scores about as well as the model."""
        accuracy, shares = found["accuracy"].score, self.data.known().shares(self.classes)
        # Costs may put a model far under that on the source. A fall in the target must show.
        leads = accuracy.source - shares.max(), abs(accuracy.estimate - accuracy.constant)
        pairs = zip(leads, (shares.max(), accuracy.constant), strict=True)
        if not any(floor >= _COMMON and lead <= _SLIGHT_LEAD for lead, floor in pairs):
            return "accuracy"
        is_common = self.positive == self.classes[shares.argmax()]
        choices = "auc" if is_common else "average_precision", "balanced_accuracy"
        return next(name for name in choices if name in found)

    def backtest(self, name: str) -> tuple[Array, Array]:
        """Return each held-out domain's score with and without adapting."""
        return self._held_out.scores(self.metrics[name])[:2]

    @cached_property
    def _judges(self) -> Judges:
        return Judges.of(self.model, self.data, self.classes, self.seed)

    def judged(self, rows: Array) -> UnlabelledEstimate:
        """A batch is asked for twice in a row, with its labels and without them."""
        if self._last_judged is None or not np.array_equal(self._last_judged[0], rows):
            given = self.data.known(), self.ours.at(rows), self._logs[rows], self.classes
            self._last_judged = rows, UnlabelledEstimate.of(self._judges.on(rows), *given)
        return self._last_judged[1]

    @cached_property
    def _logs(self) -> Array:
        return self._calibrated(self.ours)

    def _calibrated(self, answers: Answers) -> Array:
        is_own = np.isin(self.classes, self.model.labels)  # type: ignore[arg-type]
        return calibrated(self.data.known().calibration, answers.log_proba(), is_own)

    def _confidence(self, answers: Answers) -> Array:
        """A committee's backtest has calibrated it better than rows of the source can."""
        assert self.evidence is not None
        if self.evidence.costs is None:
            return np.exp(self._calibrated(answers))
        return special.softmax(answers.log_proba() - self._widened(self.evidence.costs), axis=1)

    def _widened(self, table: Array) -> Array:
        assert self.evidence is not None
        return table @ (self.classes[:, None] == self.evidence.labels).T

    @cached_property
    def _held_out(self) -> HeldOutDomains:
        assert self.evidence is not None
        (answers, _, decided, *_), domains = self.evidence, {}
        each_class = self._widened(np.eye(answers.adapted.shape[1]))
        ours, theirs = (
            Answers(each_class[codes], *[self._widened(table)] * 2)
            for table, codes in zip((answers.adapted, answers.unadapted), decided.T, strict=True)
        )
        for domain in np.unique(answers.domain).tolist():
            rows = answers.domain == domain
            truth = each_class[answers.codes[rows]] * answers.weight[rows, None]
            own = ours.at(rows)
            domains[domain] = HeldOutDomain(
                truth / truth.sum(), own, theirs.at(rows), self._confidence(own)
            )
        return HeldOutDomains(domains)

    def _constant(self, count: int) -> Answers:
        shares = self.data.known().shares(self.classes)
        chosen, proba = (
            np.tile(row, (count, 1)) for row in (np.eye(len(shares))[shares.argmax()], shares)
        )
        return Answers(chosen, proba, proba)


def _gain(estimate: Any, metric: Metric, ours: Answers, theirs: Answers) -> Range:
    if all(
        np.array_equal(*pair)
        for pair in zip(vars(ours).values(), vars(theirs).values(), strict=True)
    ):
        return Range(0.0, 0.0, 0.0)
    gain = estimate.difference(metric, ours, theirs)
    if metric is metrics.log_loss:
        return gain._replace(value=-gain.value, low=-gain.high, high=-gain.low)
    disputed = float(np.any(ours.chosen != theirs.chosen, axis=1).mean())
    return gain.within(-disputed, disputed) if metric is metrics.accuracy else gain.within(-1, 1)


def _floor(estimate: Any, metric: Metric, constant: Answers) -> float:
    """With labels, the judge corrects it as it does the model's, or the two would not compare."""
    if isinstance(estimate, LabelledEstimate):
        return estimate.estimate(metric, constant).value
    return float(estimate.value(metric, constant))
