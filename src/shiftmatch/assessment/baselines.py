"""The unadapted model that one of ours is held against."""

from dataclasses import replace
from typing import Any, NamedTuple

from shiftmatch.adapted.estimator import Adapted, unadapted_copy
from shiftmatch.assessment.data import EvaluationData, LabelledRows
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.domains import learnt_target_rows
from shiftmatch.base.warn import silenced
from shiftmatch.base.wrapped import fit_clone
from shiftmatch.base.wrapper import Wrapper
from shiftmatch.dmm.estimator import DMM
from shiftmatch.methods.label_shift import LabelShift
from shiftmatch.methods.mapper import SourceMover
from shiftmatch.methods.subspace_alignment import SubspaceAlignment
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.linear import WeightedLinearSVC

ITSELF = "the model itself, which has not adapted"
_OWN_BASELINE = SourceMover, SubspaceAlignment, LabelShift


class Baseline(NamedTuple):
    adapter: ModelAdapter
    name: str
    caveat: str = ""


def baseline_of(model: ModelAdapter, data: EvaluationData) -> Baseline | None:
    """Prefer the parts of the model that have not adapted, as they know as many rows."""
    estimator = model.estimator
    labels = ", with the same target labels" * (learnt_target_rows(estimator) is not None)
    if _has_not_adapted(estimator):
        return Baseline(model, ITSELF)
    if isinstance(estimator, Adapted):
        name = "the same model without adapting" if estimator.source_ else "boosted trees alone"
        name = name if estimator.estimator is None else "your estimator alone"
        return Baseline(replace(model, estimator=unadapted_copy(estimator)), name + labels)
    if isinstance(estimator, DMM) and model.labels is not None and estimator.anchor_ is not None:
        classes = model.labels[estimator.learnt_classes_]
        anchor = replace(model, estimator=estimator.anchor_, labels=classes)
        return Baseline(anchor, f"an SVM alone{labels}")
    if isinstance(estimator, _OWN_BASELINE):
        name = "the same model, taking target rows for source rows"
        return Baseline(replace(model, sees_only_source=True), name)
    fitted = (
        data.summary.unadapted if data.summary else data.source and refitted(model, data.source)
    )
    if fitted is None:
        return None
    caveat = (
        f"The unadapted model has learnt from {data.known().counts.sum():,} source rows. If the "
        "adapted one had more, the comparison favours it."
    )
    adapter = replace(ModelAdapter.of(fitted), steps=model.steps)
    return Baseline(adapter, "the same estimator on the source alone", caveat)


def _has_not_adapted(estimator: Any) -> bool:
    if isinstance(estimator, Adapted):
        return not estimator.saw_target_
    if isinstance(estimator, DMM):
        return estimator.coverage_ is None
    return isinstance(estimator, WeightedSVC | WeightedLinearSVC)


def refitted(model: ModelAdapter, source: LabelledRows) -> Any:
    """Return a wrapper's estimator as the source alone teaches it, or None if there is no need."""
    estimator, (X, y, *_) = model.estimator, source
    is_wrapper = isinstance(estimator, Wrapper) and not isinstance(estimator, _OWN_BASELINE)
    is_one_class = model.labels is not None and len(set(y.tolist())) < 2
    if not is_wrapper or estimator.estimator_ is None or is_one_class:
        return None
    with silenced():
        return fit_clone(estimator.estimator_, model.rows(X, in_source=True), y, None)
