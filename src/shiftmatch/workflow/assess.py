"""The assessment of a saved model, on rows that are already encoded for it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shiftmatch.adapted.classifier import AdaptedClassifier
from shiftmatch.assessment.assessor import Assessor, without_learnt
from shiftmatch.assessment.baselines import refitted
from shiftmatch.assessment.data import (
    EvaluationData,
    HeldOut,
    KeptSummary,
    LabelledRows,
    TargetRows,
    facts_of,
)
from shiftmatch.assessment.domain_evidence import by_fitting_copies
from shiftmatch.assessment.drift import Spans, plain_spans
from shiftmatch.assessment.holdout import as_learnt, fit_holdout, with_groups, with_label_groups
from shiftmatch.assessment.judge import fit_judge
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.fingerprints import fingerprints, repeated_among, shortened
from shiftmatch.base.given import take_given
from shiftmatch.base.types import Array, Given
from shiftmatch.tables.columns import layout
from shiftmatch.workflow.model import TableModel
from shiftmatch.workflow.reference import Reference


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


def fit_again(model: TableModel, sample: Reference, target: Given) -> HeldOutFit:
    adapter, in_source = adapter_of(model), sample.domains > 0
    y = sample.labels if adapter.labels is None else adapter.labels[sample.labels.astype(int)]
    kept = LabelledRows(sample.with_gaps(), y, sample.groups, sample.domains)
    source, learnt = kept.at(in_source), kept.at(~in_source)
    assert source is not None
    source = with_groups(source, adapter.labels is not None)
    return HeldOutFit(source, learnt, fit_holdout(adapter, source, target, learnt))


def summary_of(model: TableModel, sample: Reference, found: HeldOutFit, seed: int) -> KeptSummary:
    """Return what the model keeps in place of the sample."""
    adapter, judge, (source, learnt, held_out) = adapter_of(model), None, found
    facts = facts_of(source, held_out, adapter.labels is not None).in_groups()
    if len(facts.labels) > 1 and not isinstance(model.estimator_, AdaptedClassifier):
        learnt = learnt and learnt._replace(y=as_learnt(adapter, learnt.y))
        judge = fit_judge(source._replace(y=as_learnt(adapter, source.y)), learnt, None, True, seed)
    is_committee = hasattr(model.estimator_, "backtest_")
    evidence = None if is_committee else by_fitting_copies(adapter, None, source)
    backtest = evidence.answers.to_keep() if evidence else None
    return KeptSummary(facts, judge, refitted(adapter, source), shortened(sample.prints), backtest)


def assessor_of(
    model: TableModel,
    target: LabelledRows,
    seed: int,
    *,
    source: LabelledRows | None = None,
    target_ids: Array | None = None,
    batches: Array | None = None,
    again: HeldOutFit | None = None,
) -> Assessor:
    """The target's labels are "" or NaN where it has none. The model has not learnt ``source``.

    ``again`` has the source's rows where they are at hand, for those who read the result.
    """
    adapter, known = adapter_of(model), has_label(target.y)
    if target_ids is not None:
        adapter = adapter.with_domains(target.X, target_ids)
    notes = _forget_source_labels(model, target.X, known)
    is_scored, learnt, more = without_learnt(adapter, target, known)
    is_free = ~is_scored if known.all() and not is_scored.any() else ~known
    held_out, summary = source and HeldOut(adapter, source), None if source else model.summary_
    if source is None and model.reference_ is not None:
        again = fit_again(model, model.reference_, target.X)
    if again is not None:
        source, learnt, held_out = again
    if source is None and not is_scored.any() and summary is None:
        raise ValueError(
            "This model keeps no score of its source, as it is from Python or an earlier release. "
            "Give --source a labelled file that it has not learnt from, or give the data some "
            "labels."
        )
    has_classes = adapter.labels is not None
    kept = with_label_groups(TargetRows.of(target, is_scored, is_free, batches, seed), has_classes)
    data = EvaluationData(has_classes, source, held_out, kept, learnt, summary)
    return Assessor(adapter, data, seed, notes=notes + more)


def spans_of(model: TableModel, rows: Given, left_out: list[str]) -> Spans:
    """Return the places of each column's features."""
    spans = plain_spans(rows) if model.encoder_ is None else {}
    for name, span in layout.spans(model.encoder_.columns_) if model.encoder_ else ():
        spans.setdefault(name, [*range(span.start, span.stop)])
    return {name: places for name, places in spans.items() if name not in left_out}


def _forget_source_labels(model: TableModel, rows: Given, known: Array) -> list[str]:
    """Unmark the labelled rows that the model had in its source, and return a note on them."""
    if (kept := model.summary_ or model.reference_) is None or not known.any():
        return []
    places = np.flatnonzero(known)
    repeated = places[repeated_among(fingerprints(take_given(rows, places)), kept.prints)]
    known[repeated] = False
    note = (
        f"The model's source has {len(repeated):,} of the labelled rows, so those are not scored."
    )
    return [note] if len(repeated) else []
