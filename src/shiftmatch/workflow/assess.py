"""The assessment of a saved model, on rows that are already encoded for it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shiftmatch.adapted.classifier import AdaptedClassifier
from shiftmatch.assessment.assess import assess_data, without_learnt
from shiftmatch.assessment.baselines import refitted
from shiftmatch.assessment.data import (
    EvaluationData,
    HeldOut,
    KeptSummary,
    LabelledRows,
    facts_of,
    sampled,
)
from shiftmatch.assessment.holdout import as_learnt, fit_holdout
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Assessment
from shiftmatch.base.fingerprints import among, fingerprints, shortened
from shiftmatch.base.given import take_given
from shiftmatch.base.types import Array, Given
from shiftmatch.base.warn import silenced
from shiftmatch.workflow.model import TableModel
from shiftmatch.workflow.reference import Reference

_HOLDOUT_FIT_ROWS = 3000  # of the target
_DISTINCT = 0.99


@dataclass(frozen=True)
class AssessmentRun:
    """An assessment, and what it was made from."""

    found: Assessment
    adapter: ModelAdapter
    data: EvaluationData


def adapter_of(model: TableModel) -> ModelAdapter:
    """Return the model's estimator, with its classes as text."""
    labels = np.array(list(map(str, model.classes_.tolist()))) if len(model.classes_) else None
    is_encoded = model.encoder_ is not None
    return replace(ModelAdapter.of(model.estimator_), labels=labels, is_encoded=is_encoded)


def has_label(labels: Array) -> Array:
    return labels != "" if labels.dtype.kind == "U" else ~np.isnan(labels)


class HeldOutFit(NamedTuple):
    """A sample of a fit's labelled rows, and a copy of the model that has not seen some of them."""

    source: LabelledRows
    learnt: LabelledRows | None
    held_out: HeldOut | None


def fit_again(model: TableModel, sample: Reference, target: Given, seed: int) -> HeldOutFit:
    adapter, in_source = adapter_of(model), sample.domains > 0
    y = sample.labels if adapter.labels is None else adapter.labels[sample.labels.astype(int)]
    kept = LabelledRows(sample.with_gaps(), y)
    source, learnt = kept.at(in_source), kept.at(~in_source)
    assert source is not None
    target = sampled(target, seed, _HOLDOUT_FIT_ROWS)
    held_out = fit_holdout(adapter, source, sample.domains[in_source], target, learnt)
    return HeldOutFit(source, learnt, held_out)


def summary_of(model: TableModel, sample: Reference, found: HeldOutFit, seed: int) -> KeptSummary:
    """Return what the model keeps in place of the sample."""
    adapter, judge, (source, learnt, held_out) = adapter_of(model), None, found
    facts = facts_of(source, held_out, adapter.labels is not None).in_groups()
    if len(facts.labels) > 1 and not isinstance(model.estimator_, AdaptedClassifier):
        judge, known = AdaptedClassifier(encoder="passthrough", random_state=seed), {}
        if learnt is not None:
            known = {"X_target_labeled": learnt.X, "y_target": as_learnt(adapter, learnt.y)}
        with silenced():
            judge.fit(source.X, as_learnt(adapter, source.y), **known)
    return KeptSummary(facts, judge, refitted(adapter, source), shortened(sample.prints))


def assess_rows(
    model: TableModel,
    rows: Given,
    labels: Array,
    seed: int,
    *,
    metric: str = "accuracy",
    source: LabelledRows | None = None,
    positive: str | None = None,
    target_ids: Array | None = None,
    again: HeldOutFit | None = None,
) -> AssessmentRun:
    """``labels`` has "" or NaN where there is none. The model has not learnt from ``source``.

    ``again`` has the source's rows where they are at hand, for those who read the result.
    """
    adapter, known = adapter_of(model), has_label(labels)
    if target_ids is not None:
        adapter = adapter.with_targets(rows, target_ids)
    notes = _forget_source_labels(model, rows, known)
    scored, learnt, more = without_learnt(adapter, LabelledRows(rows, labels).at(known))
    unlabelled = None if known.all() else take_given(rows, ~known)
    if unlabelled is None and scored is None:
        unlabelled = rows
    held_out, summary = source and HeldOut(adapter, source), None if source else model.summary_
    if source is None and model.reference_ is not None:
        again = fit_again(model, model.reference_, rows, seed)
    if again is not None:
        source, learnt, held_out = again
    if source is None and scored is None and summary is None:
        raise ValueError(
            "This model keeps no score of its source, as it is from Python or an earlier release. "
            "Give --source a labelled file that it has not learnt from, or give the data some "
            "labels."
        )
    parts = source, held_out, sampled(unlabelled, seed), scored, learnt
    data = EvaluationData(adapter.labels is not None, *parts, summary)
    found = assess_data(adapter, data, metric, seed, notes + more, positive=positive)
    return AssessmentRun(found, adapter, data)


def _forget_source_labels(model: TableModel, rows: Given, known: Array) -> list[str]:
    """Unmark the labelled rows that the model had in its source, and return a note on them."""
    if (kept := model.summary_ or model.reference_) is None or not known.any():
        return []
    places = np.flatnonzero(known)
    found = among(fingerprints(take_given(rows, places)), kept.prints)
    # Where the source's rows repeat each other, a new row may equal one too.
    is_telling = len(np.unique(kept.prints)) >= _DISTINCT * len(kept.prints)
    repeated = places[found & (is_telling or bool(found.all()))]
    known[repeated] = False
    note = (
        f"The model's source has {len(repeated):,} of the labelled rows, so those are not scored."
    )
    return [note] if len(repeated) else []
