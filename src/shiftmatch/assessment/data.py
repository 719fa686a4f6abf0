"""The rows of an assessment, checked and sorted by what may be done with each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.source_facts import SourceFacts
from shiftmatch.base.given import check_given, stack_given, take_given
from shiftmatch.base.outcomes import check_numbers
from shiftmatch.base.types import Array, Given, RowsLike
from shiftmatch.base.validation import check_labels, check_same_columns
from shiftmatch.tables.compare.samples import sample_rows

_TARGET_ROWS = 10_000  # of the unlabelled ones: their mean is then known to half a point


class LabelledRows(NamedTuple):
    X: Given
    y: Array

    def at(self, rows: Array) -> Self | None:
        """Return the rows of a mask or at some places, or None if there are none."""
        chosen = self.y[rows]
        return type(self)(take_given(self.X, rows), chosen) if len(chosen) else None


class HeldOut(NamedTuple):
    """Source rows, and the model or a copy of it, which has not learnt from them."""

    adapter: ModelAdapter
    rows: LabelledRows


@dataclass(frozen=True, eq=False)
class KeptSummary:
    """What a model of the command keeps, so that it can be assessed without its source."""

    facts: Annotated[SourceFacts, "SourceFacts"]
    judge: Annotated[Any, "AdaptedClassifier?"]  # None if the model can be its own
    unadapted: Annotated[Any, "model?"]  # None if the model holds its own
    prints: Annotated[Array, "ints[p]"]  # the shortened fingerprints of the source's rows


def facts_of(source: LabelledRows, held_out: HeldOut | None, has_classes: bool) -> SourceFacts:
    facts = SourceFacts.of(source.y, has_classes)
    return facts if held_out is None else facts.with_held_out(held_out.adapter, *held_out.rows)


@dataclass(frozen=True)
class EvaluationData:
    has_classes: bool
    source: LabelledRows | None  # which the judge learns from
    held_out: HeldOut | None
    unlabelled: Given | None
    scored: LabelledRows | None  # labelled target rows that the model has not learnt from
    learnt: LabelledRows | None  # those that it has; the judge may too
    summary: KeptSummary | None = None  # if there is one, the source's rows are not needed

    @cached_property
    def facts(self) -> SourceFacts | None:
        if self.summary is not None:
            return self.summary.facts
        return (
            None if self.source is None else facts_of(self.source, self.held_out, self.has_classes)
        )

    def known(self) -> SourceFacts:
        """Return the source's facts, or else those of the scored rows."""
        if self.facts is not None:
            return self.facts
        assert self.scored is not None
        return SourceFacts.of(self.scored.y, self.has_classes)

    def target(self) -> Given:
        """Return the rows that the estimates are of, with the scored ones last."""
        parts = [] if self.unlabelled is None else [self.unlabelled]
        return stack_given(*parts, *([] if self.scored is None else [self.scored.X]))

    @property
    def n_labels(self) -> int:
        return 0 if self.scored is None else len(self.scored.y)


def sampled(X: Given | None, seed: int, most: int = _TARGET_ROWS) -> Given | None:
    if X is None or X.shape[0] <= most:
        return X
    return take_given(X, sample_rows(X.shape[0], most, seed))


def check_rows_like(X: Given, other: RowsLike, name: str) -> Given:
    check_same_columns(X, other, ("X", name))
    other = check_given(other, name)
    check_same_columns(X, other, ("X", name))
    return other


def check_labelled_rows(
    model: ModelAdapter, X: Given, y: ArrayLike | None, name: str
) -> LabelledRows:
    """Refuse labels that are missing, or of another kind than the model's."""
    if y is None:
        raise ValueError(f"{name} must have a label for each of its rows; got None.")
    labels = check_labels(y, X.shape[0], name)
    if model.labels is None:
        return LabelledRows(X, check_numbers(labels, name))
    values = labels.tolist()
    if any(map(_is_gap, values)):
        raise ValueError(f"{name} has rows without a label. Leave them out.")
    if len({isinstance(label, str) for label in (*values, *model.labels.tolist())}) > 1:
        raise ValueError(
            f"{name} must hold labels like the model's, {model.labels[:10].tolist()}, but of the "
            "two only one is text."
        )
    return LabelledRows(X, np.array(values))


def _is_gap(label: Any) -> bool:
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT")
