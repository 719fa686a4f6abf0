"""A classifier's metrics on the target, from labels where there are some, or else from a judge."""

from functools import partial
from typing import Any

import numpy as np

from shiftmatch.assessment import metrics
from shiftmatch.assessment.data import EvaluationData
from shiftmatch.assessment.intervals import UNKNOWN, Range
from shiftmatch.assessment.labelled import LabelledEstimate
from shiftmatch.assessment.metrics import Answers, Metric
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Score
from shiftmatch.assessment.unlabelled import estimate_without_labels
from shiftmatch.base.types import Array

METRICS: dict[str, Metric] = {
    "accuracy": metrics.accuracy,
    "balanced_accuracy": metrics.balanced_accuracy,
    "auc": metrics.auc,
    "f1": metrics.f1,
    "log_loss": metrics.log_loss,
}


def score_classes(
    model: ModelAdapter,
    baseline: ModelAdapter | None,
    data: EvaluationData,
    positive: Any,
    seed: int,
) -> dict[str, tuple[Score, Range]]:
    """Return the figures of each metric that the model allows, and the model's gain."""
    known = data.source, data.scored, data.learnt
    parts: list[Any] = [each.labels for each in (model, baseline) if each] + [
        e.y for e in known if e
    ]
    classes = np.unique(np.concatenate(parts))
    X = data.target()
    ours = model.answers(X, classes)
    theirs = None if baseline is None else baseline.answers(X, classes)
    on_source = truth = None
    if data.held_out is not None:
        adapter, rows = data.held_out
        on_source = adapter.answers(rows.X, classes, in_source=True)
        truth = (rows.y[:, None] == classes) / len(rows.y)
    evidence: Any = None
    can_judge = data.source is not None and len(np.unique(data.source.y)) > 1
    if can_judge and data.unlabelled is not None:
        evidence = estimate_without_labels(model, data, ours, on_source, classes, seed)
    if data.scored is not None:
        expected = ours.chosen if evidence is None else evidence.expected
        evidence = LabelledEstimate(np.searchsorted(classes, data.scored.y), expected)
    if evidence is None:
        raise ValueError("Without target labels, the source's rows must have at least two classes.")
    constant = _constant(data, classes, X.shape[0])

    found = {}
    for name, metric in METRICS.items():
        if name == "f1" and positive is not None:
            metric = partial(metrics.f1, positive=classes.tolist().index(positive))
        if not _allows(ours, name):
            continue
        own, gain = evidence.estimate(metric, ours), UNKNOWN
        if theirs is not None and _allows(theirs, name):
            gain = _gain(evidence, metric, ours, theirs)
        other = own.value + gain.value if name == "log_loss" else own.value - gain.value
        source = np.nan if on_source is None or truth is None else metric(on_source, truth)[0]
        floor = evidence.estimate(metric, constant).value
        other = float(np.clip(other, 0, np.inf if name == "log_loss" else 1))
        found[name] = Score(source, own.value, own[1:3], other, gain.value, gain[1:3], floor), gain
    return found


def _allows(answers: Answers, name: str) -> bool:
    return {"auc": answers.scores, "log_loss": answers.proba}.get(name, answers.chosen) is not None


def _gain(evidence: Any, metric: Metric, ours: Answers, theirs: Answers) -> Range:
    if metric is metrics.log_loss:
        return evidence.difference(metric, theirs, ours)
    gain = evidence.difference(metric, ours, theirs)
    disputed = float(np.any(ours.chosen != theirs.chosen, axis=1).mean())
    return gain.within(-disputed, disputed) if metric is metrics.accuracy else gain


def _constant(data: EvaluationData, classes: Array, count: int) -> Answers:
    known = data.source or data.scored
    assert known is not None
    shares = np.mean(known.y[:, None] == classes, axis=0)
    chosen, proba = (
        np.tile(row, (count, 1)) for row in (np.eye(len(classes))[shares.argmax()], shares)
    )
    return Answers(chosen, proba, proba)
