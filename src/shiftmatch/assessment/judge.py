"""An `AdaptedClassifier` whose opinion of the target's classes stands in for labels.

It is fitted once, and aimed at each target. For a batch, it is only aligned and weighed again.
"""

import copy
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from shiftmatch.adapted.classifier import AdaptedClassifier
from shiftmatch.adapted.estimator import dataset_of, realigned
from shiftmatch.assessment.data import TARGET_ROWS, EvaluationData, LabelledRows, sampled
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.given import take_given
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.types import Array, Given
from shiftmatch.base.warn import silenced
from shiftmatch.tables.compare.samples import sample_rows

SOURCE_ROWS = 5000


class Opinions(NamedTuple):
    """Each table has the probability of every class for every row."""

    vote: Array  # in which DMM, as the member that adapts most, counts once more
    members: list[Array]
    coverage: float


@dataclass(frozen=True)
class Judge:
    committee: AdaptedClassifier
    target: Dataset
    is_known: Array  # for each class of the assessment, and each of the committee: if it is that

    @cached_property
    def on_all(self) -> Opinions:
        ensemble, dmm = self.committee.ensemble_, self.committee.dmm_
        members = ensemble.members + dmm.ensemble_.pruned().members
        vote, *others = (
            self._widened(logs)
            for logs in (ensemble.scores(self.target), *(m.outputs(self.target) for m in members))
        )
        return Opinions((2 * vote + others[0]) / 3, others, dmm.coverage_ or 0.0)

    def on_batch(self, rows: Array) -> Opinions:
        """DMM has matched all batches together, so it has less say on one that lies farther out."""
        whole = self.on_all
        if self.committee.source_ is None or len(rows) < FEWEST_ROWS:
            return Opinions(whole.vote[rows], [m[rows] for m in whole.members], whole.coverage)
        batch, matched = self.target.take(rows), whole.members[0][rows]
        ensemble, shift = realigned(self.committee, batch)
        members = [self._widened(member.outputs(batch)) for member in ensemble.members]
        part = self.committee.ensemble_.members[0].weight
        part *= min(shift.coverage / (whole.coverage or 1e-9), 1)
        vote = part * matched + (1 - part) * np.tensordot(ensemble.weights, members, 1)
        return Opinions(vote, [matched, *members], shift.coverage)

    def _widened(self, logs: Array) -> Array:
        return np.exp(logs) @ self.is_known.T


@dataclass(frozen=True)
class Judges:
    """One for each target."""

    each: list[Judge]
    of_rows: Array  # the place of each row's judge

    @classmethod
    def of(cls, model: ModelAdapter, data: EvaluationData, classes: Array, seed: int) -> Self:
        own = model.estimator  # with a backtest, it has learnt whom to trust under a shift
        is_kept = data.summary or (isinstance(own, AdaptedClassifier) and own.backtest_answers_)
        target = model.rows(data.target.X) if model.is_encoded or is_kept else data.target.X
        ids, of_rows = np.unique(model.target_ids(data.target.X), return_inverse=True)
        sample, each = sampled(target, seed, TARGET_ROWS), []
        with silenced():
            judge, labels = _kept(model, data) if is_kept else _fitted(model, data, sample, seed)
            pooled = cache(lambda: _aimed(judge, sample) if is_kept else judge)
            for place in range(len(ids)):
                rows = take_given(target, of_rows == place)
                has_own = len(ids) > 1 and rows.shape[0] >= FEWEST_ROWS
                aimed = _aimed(judge, sampled(rows, seed, TARGET_ROWS)) if has_own else pooled()
                each.append(Judge(aimed, dataset_of(aimed, rows), classes[:, None] == labels))
        return cls(each, of_rows)

    @property
    def have_backtest(self) -> bool:
        return self.each[0].committee.backtest_ is not None

    def on(self, rows: Array) -> Opinions:
        """``rows`` are rising places. Where a judge has fewer members, its vote fills in."""
        parts, sides = [], self.of_rows[rows]
        for place in np.unique(sides):
            judge, own = self.each[place], np.flatnonzero(self.of_rows == place)
            asked = np.searchsorted(own, rows[sides == place])
            parts.append(judge.on_all if len(asked) == len(own) else judge.on_batch(asked))
        if len(parts) == 1:
            return parts[0]
        count = max(len(part.members) for part in parts)
        tables = ([p.vote, *p.members, *[p.vote] * (count - len(p.members))] for p in parts)
        back = np.argsort(np.argsort(sides, kind="stable"))
        vote, *members = (np.vstack(table)[back] for table in zip(*tables, strict=True))
        coverage = sum(part.coverage * len(part.vote) for part in parts) / len(rows)
        return Opinions(vote, members, coverage)


def fit_judge(
    source: LabelledRows,
    learnt: LabelledRows | None,
    target: Given | None,
    is_encoded: bool,
    seed: int,
) -> AdaptedClassifier:
    """``learnt`` has the labelled target rows that the assessed model has seen."""
    known: dict[str, Any] = {"groups": source.groups, "sample_domain": source.domains}
    if learnt is not None:
        known |= {"X_target_labeled": learnt.X, "y_target": learnt.y}
    judge = AdaptedClassifier(encoder="passthrough" if is_encoded else "auto", random_state=seed)
    with silenced():
        return judge.fit(source.X, source.y, X_target=target, **known)


def _kept(model: ModelAdapter, data: EvaluationData) -> tuple[AdaptedClassifier, Array]:
    """Return the model itself or its summary's judge, without any costs, and its labels."""
    assert model.labels is not None
    judge = copy.copy((data.summary and data.summary.judge) or model.estimator)
    judge.set_params(class_weight={}, target_shares=None)
    if judge.cost_offsets_ is not None:
        judge.ensemble_ = judge.ensemble_.shifted(-judge.cost_offsets_)
    places = np.searchsorted(model.estimator.classes_, judge.classes_[judge.learnt_classes_])
    return judge, model.labels[places]


def _aimed(judge: AdaptedClassifier, target: Given) -> AdaptedClassifier:
    can_adapt = judge.source_ is not None and target.shape[0] >= FEWEST_ROWS
    return judge.adapt(target) if can_adapt else judge


def _fitted(
    model: ModelAdapter, data: EvaluationData, target: Given, seed: int
) -> tuple[AdaptedClassifier, Array]:
    def rows(X: Given, in_source: bool = False) -> Given:
        return model.rows(X, in_source) if model.is_encoded else X

    assert data.source is not None
    source = data.source.at(sample_rows(len(data.source.y), SOURCE_ROWS, seed))
    assert source is not None
    learnt, count = data.learnt, len(source.y)
    labels, codes = np.unique(np.r_[source.y, (learnt or source).y], return_inverse=True)
    source = source._replace(X=rows(source.X, True), y=codes[:count])
    learnt = learnt and learnt._replace(X=rows(learnt.X), y=codes[count:])
    return fit_judge(source, learnt, target, model.is_encoded, seed), labels
