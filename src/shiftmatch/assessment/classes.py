"""A classifier's metrics on the target, from labels where there are some, or else from a judge."""

from functools import partial
from typing import Any

import numpy as np

from shiftmatch.assessment import metrics
from shiftmatch.assessment.data import EvaluationData
from shiftmatch.assessment.intervals import UNKNOWN, Range
from shiftmatch.assessment.labelled import LabelledEstimate
from shiftmatch.assessment.metrics import METRICS, Answers, Metric
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Score
from shiftmatch.assessment.unlabelled import estimate_without_labels
from shiftmatch.base.types import Array


def score_classes(
    model: ModelAdapter,
    baseline: ModelAdapter | None,
    data: EvaluationData,
    positive: Any,
    seed: int,
) -> dict[str, tuple[Score, Range]]:
    """Return the figures of each metric that the model allows, and the model's gain."""
    facts = data.facts
    parts: list[Any] = [each.labels for each in (model, baseline, facts) if each]
    parts += [rows.y for rows in (data.scored, data.learnt) if rows]
    classes = np.unique(np.concatenate(parts))
    X = data.target()
    ours = model.answers(X, classes)
    theirs = None if baseline is None else baseline.answers(X, classes)
    evidence: Any = None
    if facts is not None and len(facts.labels) > 1 and data.unlabelled is not None:
        evidence = estimate_without_labels(model, data, ours, classes, seed)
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
        if not ours.allow(name):
            continue
        own, gain = evidence.estimate(metric, ours), UNKNOWN
        if theirs is not None and theirs.allow(name):
            gain = _gain(evidence, metric, ours, theirs)
        other = own.value + gain.value if name == "log_loss" else own.value - gain.value
        source = np.nan if facts is None else facts.score(name, positive)
        floor = evidence.estimate(metric, constant).value
        other = float(np.clip(other, 0, np.inf if name == "log_loss" else 1))
        found[name] = Score(source, own.value, own[1:3], other, gain.value, gain[1:3], floor), gain
    return found


def _gain(evidence: Any, metric: Metric, ours: Answers, theirs: Answers) -> Range:
    if metric is metrics.log_loss:
        return evidence.difference(metric, theirs, ours)
    gain = evidence.difference(metric, ours, theirs)
    disputed = float(np.any(ours.chosen != theirs.chosen, axis=1).mean())
    return gain.within(-disputed, disputed) if metric is metrics.accuracy else gain


def _constant(data: EvaluationData, classes: Array, count: int) -> Answers:
    shares = data.known().shares(classes)
    chosen, proba = (
        np.tile(row, (count, 1)) for row in (np.eye(len(classes))[shares.argmax()], shares)
    )
    return Answers(chosen, proba, proba)
