"""The unadapted model that one of ours is held against."""

from dataclasses import replace
from typing import NamedTuple

from shiftmatch.adapted.estimator import Adapted, unadapted_copy
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.domains import learnt_target_rows
from shiftmatch.base.types import Array, Given
from shiftmatch.base.warn import silenced
from shiftmatch.base.wrapped import fit_clone
from shiftmatch.base.wrapper import Wrapper
from shiftmatch.dmm.estimator import DMM
from shiftmatch.methods.label_shift import LabelShift
from shiftmatch.methods.mapper import SourceMover
from shiftmatch.methods.subspace_alignment import SubspaceAlignment
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.linear import WeightedLinearSVC


class Baseline(NamedTuple):
    adapter: ModelAdapter
    name: str
    caveat: str = ""


def baseline_of(model: ModelAdapter, source: tuple[Given, Array] | None) -> Baseline | None:
    """Prefer a part of the model that has not adapted, as that has learnt from as many rows."""
    estimator = model.estimator
    labels = ", with the same target labels" * (learnt_target_rows(estimator) is not None)
    if isinstance(estimator, Adapted):
        name = "boosted trees" if estimator.estimator is None else "your estimator"
        return Baseline(
            replace(model, estimator=unadapted_copy(estimator)), f"{name} alone{labels}"
        )
    if isinstance(estimator, DMM) and model.labels is not None:
        classes = model.labels[estimator.learnt_classes_]
        anchor = replace(model, estimator=estimator.anchor_, labels=classes)
        return Baseline(anchor, f"an SVM alone{labels}")
    if isinstance(estimator, SourceMover | SubspaceAlignment | LabelShift):
        name = "the same model, taking target rows for source rows"
        return Baseline(replace(model, sees_only_source=True), name)
    if isinstance(estimator, WeightedSVC | WeightedLinearSVC):
        return Baseline(model, "the model itself, which does not adapt")
    if isinstance(estimator, Wrapper) and estimator.estimator_ is not None and source is not None:
        return _refitted(model, *source)
    return None


def _refitted(model: ModelAdapter, X: Given, y: Array) -> Baseline | None:
    if model.labels is not None and len(set(y.tolist())) < 2:
        return None
    with silenced():
        fitted = fit_clone(model.estimator.estimator_, model.rows(X, in_source=True), y, None)
    caveat = (
        f"The unadapted model has learnt from {len(y):,} source rows. If the adapted one had more, "
        "the comparison favours it."
    )
    adapter = replace(ModelAdapter.of(fitted), steps=model.steps)
    return Baseline(adapter, "the same estimator on the source alone", caveat)
