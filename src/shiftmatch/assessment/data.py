"""The rows of an assessment, checked and sorted by what may be done with each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.source_facts import SourceFacts
from shiftmatch.base.given import check_given, take_given
from shiftmatch.base.outcomes import check_numbers
from shiftmatch.base.types import Array, Given, RowsLike
from shiftmatch.base.validation import check_labels, check_same_columns
from shiftmatch.ensemble.backtest_answers import BacktestAnswers
from shiftmatch.tables.compare.samples import sample_rows

TARGET_ROWS = 10_000  # of the unlabelled ones: their mean is then known to half a point
_BATCH_ROWS = 2000  # likewise, at least, for each batch


class LabelledRows(NamedTuple):
    X: Given
    y: Array
    groups: Array | None = None  # numbers from 0
    domains: Array | None = None  # likewise

    def at(self, rows: Array) -> Self | None:
        """Return the rows of a mask or at some places, or None if there are none."""
        if not len(self.y[rows]):
            return None
        parts: Any = (None if part is None else part[rows] for part in self[1:])
        return type(self)(take_given(self.X, rows), *parts)


class TargetRows(NamedTuple):
    """The rows that the estimates are of. The last ones have the labels ``y``, and are scored."""

    X: Given
    y: Array
    groups: Array | None = None  # of those
    batches: Array | None = None  # each row's, from 0

    @classmethod
    def of(
        cls, rows: LabelledRows, is_scored: Array, is_free: Array, batches: Array | None, seed: int
    ) -> Self:
        """Keep all scored rows, and a sample of the free ones of each batch."""
        codes = np.zeros(len(is_free), int) if batches is None else batches
        most, places = max(TARGET_ROWS // (codes.max() + 1), _BATCH_ROWS), []
        for batch in range(codes.max() + 1):
            free = np.flatnonzero(is_free & (codes == batch))
            places.append(free[sample_rows(len(free), most, seed)])
        scored = np.flatnonzero(is_scored & (codes >= 0))
        kept = np.concatenate([*places, scored])
        groups = None if rows.groups is None else rows.groups[scored]
        X = take_given(rows.X, kept)
        return cls(X, rows.y[scored], groups, None if batches is None else batches[kept])

    @property
    def n_free(self) -> int:
        return int(self.X.shape[0]) - len(self.y)

    def labels_at(self, rows: Array) -> tuple[Array, Array | None]:
        """Return the labels and the groups of the scored ones among some rising places."""
        places = rows[rows >= self.n_free] - self.n_free
        return self.y[places], None if self.groups is None else self.groups[places]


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
    backtest: Annotated[BacktestAnswers | None, "BacktestAnswers?"] = None  # likewise


def facts_of(source: LabelledRows, held_out: HeldOut | None, has_classes: bool) -> SourceFacts:
    facts = SourceFacts.of(source.y, has_classes)
    return facts if held_out is None else facts.with_held_out(held_out.adapter, *held_out.rows[:2])


@dataclass(frozen=True)
class EvaluationData:
    has_classes: bool
    source: LabelledRows | None  # which the judge learns from
    held_out: HeldOut | None
    target: TargetRows
    learnt: LabelledRows | None = None  # target rows that the model has learnt; the judge may too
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
        return self.facts or SourceFacts.of(self.target.y, self.has_classes)


def sampled(X: Given, seed: int, most: int) -> Given:
    return X if X.shape[0] <= most else take_given(X, sample_rows(X.shape[0], most, seed))


def check_rows_like(X: Given, other: RowsLike, name: str) -> Given:
    check_same_columns(X, other, ("X", name))
    other = check_given(other, name)
    check_same_columns(X, other, ("X", name))
    return other


def check_known_labels(model: ModelAdapter, y: ArrayLike | None, n_rows: int, name: str) -> Array:
    """Refuse labels that are missing, or of another kind than the model's."""
    if y is None:
        raise ValueError(f"{name} must have a label for each of its rows; got None.")
    labels = check_labels(y, n_rows, name)
    if model.labels is None:
        return check_numbers(labels, name)
    values = labels.tolist()
    if any(map(_is_gap, values)):
        raise ValueError(f"{name} has rows without a label. Leave them out.")
    if len({isinstance(label, str) for label in (*values, *model.labels.tolist())}) > 1:
        raise ValueError(
            f"{name} must hold labels like the model's, {model.labels[:10].tolist()}, but of the "
            "two only one is text."
        )
    return np.array(values)


def _is_gap(label: Any) -> bool:
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT")
