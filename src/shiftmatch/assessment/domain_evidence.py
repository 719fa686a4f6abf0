"""What a model answered on held-out domains: from its own backtest, or from copies fitted now."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from shiftmatch.adapted.classifier import AdaptedClassifier, decision_offsets
from shiftmatch.adapted.estimator import Adapted
from shiftmatch.assessment.baselines import baseline_of
from shiftmatch.assessment.data import EvaluationData, LabelledRows, TargetRows
from shiftmatch.assessment.holdout import codes_of, fit_copy
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.types import Array
from shiftmatch.ensemble.backtest_answers import BacktestAnswers
from shiftmatch.ensemble.domain_folds import domain_folds


class DomainEvidence(NamedTuple):
    answers: BacktestAnswers  # with the model's costs in them
    labels: Array | None  # of their columns
    decided: Array  # for each row, the column that is predicted with and without adapting
    costs: Array | None = None  # of a committee, whose answers are calibrated without these
    has_baseline: bool = True  # whether the unadapted answers are those of the assessment's own

    @classmethod
    def of(
        cls, answers: BacktestAnswers, labels: Array | None, offsets: Array | float = 0
    ) -> "DomainEvidence":
        tables = answers.adapted, answers.unadapted
        decided = [np.argmax(table * np.exp(offsets), axis=1) for table in tables]
        return cls(answers, labels, np.column_stack(decided))


def evidence_of(
    model: ModelAdapter, given_baseline: ModelAdapter | None, data: EvaluationData
) -> DomainEvidence | None:
    """Return None with under three labelled domains."""
    kept = _of_committee(model)
    if kept is None and data.summary is not None and data.summary.backtest is not None:
        labels = None if model.labels is None else np.sort(model.labels)
        kept = DomainEvidence.of(data.summary.backtest, labels)
    if kept is not None:
        return kept._replace(has_baseline=given_baseline is None)
    if data.summary is not None or data.source is None:
        return None
    return by_fitting_copies(model, given_baseline, data.source)


def _of_committee(model: ModelAdapter) -> DomainEvidence | None:
    estimator = model.estimator
    if (answers := getattr(estimator, "backtest_answers_", None)) is None:
        return None
    costs = estimator.cost_offsets_ if isinstance(estimator, Adapted) else None
    costs = np.zeros(answers.adapted.shape[1]) if costs is None else costs
    tables = answers.adapted, answers.unadapted
    if model.labels is None:
        adapted, unadapted = (table + costs for table in tables)
        return DomainEvidence.of(replace(answers, adapted=adapted, unadapted=unadapted), None)
    adapted, unadapted = (special.softmax(np.log(t + 1e-30) + costs, axis=1) for t in tables)
    offsets = decision_offsets(estimator) if isinstance(estimator, AdaptedClassifier) else None
    answers = replace(answers, adapted=adapted, unadapted=unadapted)
    labels = model.labels[estimator.learnt_classes_]
    return DomainEvidence.of(answers, labels, 0 if offsets is None else offsets)._replace(
        costs=costs
    )


def by_fitting_copies(
    model: ModelAdapter, baseline: ModelAdapter | None, source: LabelledRows
) -> DomainEvidence | None:
    """Hold the domains out as a committee's backtest does."""
    labels = None if model.labels is None else np.sort(model.labels)
    known = source if labels is None else source.at(np.isin(source.y, labels))
    if known is None or known.domains is None:
        return None
    y = known.y if labels is None else codes_of(known.y)
    keys = np.random.default_rng(0).random((len(y), 1))  # the folds need no features
    data = Dataset.of(keys, y, domain=known.domains, group=known.groups)
    found = []
    for fold in domain_folds(data, Dataset.of(keys), True):
        train, test = known.at(fold.train.index), known.at(fold.test.index)
        assert train is not None and test is not None
        ours = _copy_for(model, train, test)
        theirs = (
            _copy_for(baseline, train, test) if baseline else ours and _plain(ours, train, test)
        )
        if ours is not None and theirs is not None:
            found.append(_answers(ours, theirs, test, labels))
    if not found:
        return None
    answers, decided = zip(*found, strict=True)
    return DomainEvidence(BacktestAnswers.joined([*answers]), labels, np.concatenate(decided))


def _copy_for(model: ModelAdapter, train: LabelledRows, test: LabelledRows) -> ModelAdapter | None:
    """The sources are pooled, or each copy of a committee would run a backtest of its own."""
    return fit_copy(model, train._replace(domains=None), test.X)


def _plain(ours: ModelAdapter, train: LabelledRows, test: LabelledRows) -> ModelAdapter:
    data = EvaluationData(ours.labels is not None, train, None, TargetRows(test.X, test.y))
    return baseline.adapter if (baseline := baseline_of(ours, data)) else ours


def _answers(
    ours: ModelAdapter, theirs: ModelAdapter, test: LabelledRows, labels: Array | None
) -> tuple[BacktestAnswers, Array]:
    assert test.domains is not None
    n = len(test.y)
    if labels is None:
        tables = [(each.quantities(test.X) - test.y)[:, None] for each in (ours, theirs)]
        codes, decided = np.zeros(n, int), np.zeros((n, 2), int)
    else:
        answers = [each.answers(test.X, labels) for each in (ours, theirs)]
        tables, codes = [np.exp(a.log_proba()) for a in answers], np.searchsorted(labels, test.y)
        decided = np.column_stack([a.chosen.argmax(axis=1) for a in answers])
    return BacktestAnswers(test.domains, codes, np.ones(n), *tables), decided
