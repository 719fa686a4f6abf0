"""From checked rows to an assessment of the whole target, or of each of its batches."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from shiftmatch.assessment.baselines import Baseline, baseline_of
from shiftmatch.assessment.classes import ClassScorer
from shiftmatch.assessment.data import EvaluationData, LabelledRows
from shiftmatch.assessment.details import class_details
from shiftmatch.assessment.domain_evidence import DomainEvidence, evidence_of
from shiftmatch.assessment.drift import ColumnDrift, Spans, column_drift
from shiftmatch.assessment.metrics import METRICS
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.quantities import QuantityScorer
from shiftmatch.assessment.result import Assessment, BatchAssessments, Finding
from shiftmatch.assessment.source_facts import POWERS, SourceFacts
from shiftmatch.assessment.verdict import slight_gain, verdict_on
from shiftmatch.assessment.wording import TITLES
from shiftmatch.base.fingerprints import repeated_among
from shiftmatch.base.given import take_given
from shiftmatch.base.outcomes import shown_classes
from shiftmatch.base.types import Array, Given
from shiftmatch.base.validation import check_choice
from shiftmatch.base.warn import silenced
from shiftmatch.tables.batch_rows import BatchRows

_UNSEEN = (
    "Without labels, these figures are the opinion of other models of the source. They cannot see "
    "a change in what the labels mean, a new class, or a mistake that all those models share, and "
    "the truth may lie outside the range."
)
_UNSEEN_IN_BACKTEST = (
    "Without labels, these figures suppose that the target differs from the sources about as those "
    "differ from each other. They cannot see a change in what the labels mean, and the truth lies "
    "outside the range about one time in five."
)
_UNSEEN_QUANTITY = "Only target labels, or three labelled sources, can show a quantity's error."


@dataclass(frozen=True)
class Assessor:
    model: ModelAdapter
    data: EvaluationData
    seed: int
    metric: str | None = None
    given_baseline: ModelAdapter | None = None
    given_positive: Any = None
    notes: list[str] = field(default_factory=list)
    spans: Spans = field(default_factory=dict)  # of the columns whose drift is of interest

    def whole(self, n_rows: int) -> Assessment:
        """``n_rows`` is the size of the target, of which the data may hold a sample."""
        rows = np.arange(self.data.target.X.shape[0])
        found = self.scorer.score(rows)
        metric, notes = self._leading(found)
        details = class_details(self.scorer) if isinstance(self.scorer, ClassScorer) else {}
        if self.data.source is not None:
            details["drift"] = self._drift(self.data.source.X, 0 * rows)
        n_labels = len(self.data.target.y)
        assessment = self._assessment(found, metric, n_rows, n_labels)
        return replace(assessment, notes=notes + self._limits(not n_labels), details=details)

    def by_batch(self, given: BatchRows) -> BatchAssessments:
        by, names, sizes = given.by, given.names, np.bincount(given.codes + 1)[1:]
        target, scorer, batches = self.data.target, self.scorer, {}
        assert target.batches is not None
        is_blind = scorer.can_estimate or not len(target.y)
        metric, notes = self._leading(scorer.score(np.arange(len(target.batches)), not is_blind))
        present, codes = np.unique(target.batches, return_inverse=True)
        for code, batch in enumerate(present):
            rows, size = np.flatnonzero(codes == code), int(sizes[batch])
            n_labels = len(target.labels_at(rows)[0])
            found = self._assessment(scorer.score(rows), metric, size, n_labels)
            if n_labels and scorer.can_estimate:
                blind = self._assessment(scorer.score(rows, with_labels=False), metric, size, 0)
                found = replace(found, without_labels=blind)
            batches[names[batch]] = found
        if any(0 < each.n_labels < each.n_rows for each in batches.values()):
            notes.append("Where a batch has only some labels, they count as a random sample of it.")
        source, reference = self.data.source, "the source"
        if source is None:
            reference = str(names[present[0]])
        drift = self._drift(source.X if source else take_given(target.X, codes == 0), codes)
        notes += self._limits(is_blind or not all(each.n_labels for each in batches.values()))
        return BatchAssessments(batches, by, metric, drift, reference, notes)

    @cached_property
    def scorer(self) -> ClassScorer | QuantityScorer:
        model = self.model
        if self._named_metric:
            check_choice(self._named_metric, "metric", POWERS if model.labels is None else METRICS)
        given = model, self.baseline and self.baseline.adapter, self.data, self.evidence
        if model.labels is None:
            return QuantityScorer(*given)
        self._of_new_classes()
        return ClassScorer(*given, self.positive, self.seed)

    @cached_property
    def baseline(self) -> Baseline | None:
        if self.given_baseline is not None:
            return Baseline(self.given_baseline, "the baseline")
        return baseline_of(self.model, self.data)

    @cached_property
    def evidence(self) -> DomainEvidence | None:
        return evidence_of(self.model, self.given_baseline, self.data)

    @cached_property
    def positive(self) -> Any:
        if self.model.labels is None:
            return None
        labels = self.model.labels.tolist()
        if self.given_positive is not None:
            check_choice(self.given_positive, "pos_label", labels)
            return self.given_positive
        if len(labels) != 2:
            return None
        ones, shares = [x for x in labels if x in (1, "1")], self.data.known().shares
        return ones[0] if ones else labels[1 - shares(self.model.labels)[::-1].argmin()]

    @property
    def _named_metric(self) -> str | None:
        return "rmse" if self.model.labels is None and self.metric == "accuracy" else self.metric

    def _leading(self, found: dict[str, Finding]) -> tuple[str, list[str]]:
        """Return the metric of the verdict, and the notes so far."""
        metric, notes = self._named_metric or self.scorer.leading(found), [*self.notes]
        if metric not in found:
            needed = "predict_proba" + " or decision_function" * (metric != "log_loss")
            raise ValueError(f"The metric {metric!r} needs a model with {needed}.")
        if self.model.labels is not None:
            notes += self._of_new_classes()
            if self.metric is None and metric != "accuracy":
                notes.append(
                    f"The lead is {TITLES[metric]}, as always predicting the commonest class is "
                    "about as accurate as the model."
                )
        return metric, notes

    def _assessment(
        self, found: dict[str, Finding], metric: str, n_rows: int, n_labels: int
    ) -> Assessment:
        (score, gain), evidence, backtest = found[metric], self.evidence, []
        is_compared = bool(evidence and evidence.has_baseline and self.baseline)
        if evidence is not None:
            adapted, unadapted = self.scorer.backtest(metric)
            domains = np.unique(evidence.answers.domain).tolist()
            backtest = [
                {"domain": domain, "adapted": own, "unadapted": other if is_compared else math.nan}
                for domain, own, other in zip(
                    domains, adapted.tolist(), unadapted.tolist(), strict=True
                )
            ]
        slight = slight_gain(metric, score.source if math.isnan(score.estimate) else score.estimate)
        verdict, needed = verdict_on(gain, slight, n_labels)
        scores = {key: each.score for key, each in found.items()}
        name = self.baseline.name if self.baseline else None
        return Assessment(
            metric, verdict, needed, name, n_labels, scores, [], self.positive, n_rows, backtest
        )

    def _limits(self, lacks_labels: bool) -> list[str]:
        notes = [self.baseline.caveat] if self.baseline and self.baseline.caveat else []
        if not lacks_labels:
            return notes
        unseen = _UNSEEN_QUANTITY if self.model.labels is None else _UNSEEN
        return [*notes, _UNSEEN_IN_BACKTEST if self.evidence else unseen]

    def _drift(self, reference: Given, batches: Array) -> list[ColumnDrift]:
        target = self.data.target.X
        with silenced():  # the model has already said what it has to say of these rows
            return column_drift(self.model, reference, target, batches, self.spans, self.seed)

    def _of_new_classes(self) -> list[str]:
        labels, facts, y, notes = self.model.labels, self.data.facts, self.data.target.y, []
        assert labels is not None
        scored = SourceFacts.of(y, has_classes=True) if len(y) else None
        for side, rows in (("source", facts), ("target", scored)):
            if rows is None or not (new := ~np.isin(rows.labels, labels)).any():
                continue
            shown = shown_classes(rows.labels[new])
            if new.all() and side == "source":
                classes = shown_classes(labels)
                raise ValueError(
                    f"y has the labels {shown}, but the model's classes are {classes}."
                )
            notes.append(
                f"{rows.counts[new].sum():,} {side} rows have a class that the model lacks, and "
                f"count as wrong: {shown}."
            )
        if facts is not None and len(lacking := np.setdiff1d(labels, facts.labels)):
            notes.append(
                f"No source row here has the class {shown_classes(lacking)}, so the model's own "
                "confidence in it is taken as it is."
            )
        return notes


def without_learnt(
    model: ModelAdapter, rows: LabelledRows, has_label: Array
) -> tuple[Array, LabelledRows | None, list[str]]:
    """Return which target rows to score, those that the model learnt, and a note on them."""
    if (labelled := rows.at(has_label)) is None:
        return has_label, None, []
    known, is_scored = model.has_learnt(labelled.X, repeated_among), has_label.copy()
    is_scored[has_label] = ~known
    note = (
        f"The model learnt from {known.sum():,} of the {len(known):,} labelled target rows, so "
        "those are not scored."
    )
    return is_scored, labelled.at(known), [note] * bool(known.any())
