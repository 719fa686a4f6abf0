"""The assessment of a saved model, on rows that are already encoded for it."""

from dataclasses import dataclass, replace

import numpy as np

from shiftmatch.assessment.assess import assess_data, without_learnt
from shiftmatch.assessment.data import EvaluationData, HeldOut, LabelledRows, sampled
from shiftmatch.assessment.holdout import fit_holdout
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Assessment
from shiftmatch.base.fingerprints import fingerprints
from shiftmatch.base.given import take_given
from shiftmatch.base.types import Array, Given
from shiftmatch.workflow.model import TableModel

_HOLDOUT_FIT_ROWS = 3000  # of the target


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
) -> AssessmentRun:
    """``labels`` has "" or NaN where there is none. The model has not learnt from ``source``."""
    adapter, known = adapter_of(model), has_label(labels)
    if target_ids is not None:
        adapter = adapter.with_targets(rows, target_ids)
    notes = _forget_source_labels(model, rows, known)
    scored, learnt, more = without_learnt(adapter, LabelledRows(rows, labels).at(known))
    unlabelled = None if known.all() else take_given(rows, ~known)
    if unlabelled is None and scored is None:
        unlabelled = rows
    held_out = source and HeldOut(adapter, source)
    if source is None and model.reference_ is not None:
        reference = model.reference_
        y = (
            reference.labels
            if adapter.labels is None
            else adapter.labels[reference.labels.astype(int)]
        )
        kept, in_source = LabelledRows(reference.with_gaps(), y), reference.domains > 0
        source, learnt = kept.at(in_source), kept.at(~in_source)
        assert source is not None
        target = sampled(rows, seed, _HOLDOUT_FIT_ROWS)
        held_out = fit_holdout(adapter, source, reference.domains[in_source], target, learnt)
    if source is None and scored is None:
        raise ValueError(
            "This model keeps no source rows, as it is from Python or an earlier release. Give "
            "--source a labelled file that it has not learnt from, or give the data some labels."
        )
    data = EvaluationData(source, held_out, sampled(unlabelled, seed), scored, learnt)
    found = assess_data(adapter, data, metric, seed, notes + more, positive=positive)
    return AssessmentRun(found, adapter, data)


def _forget_source_labels(model: TableModel, rows: Given, known: Array) -> list[str]:
    """Unmark the labelled rows that the model had in its source, and return a note on them."""
    if model.reference_ is None or not known.any():
        return []
    places = np.flatnonzero(known)
    repeated = places[model.reference_.holds(fingerprints(take_given(rows, places)))]
    known[repeated] = False
    note = (
        f"The model's source has {len(repeated):,} of the labelled rows, so those are not scored."
    )
    return [note] if len(repeated) else []
