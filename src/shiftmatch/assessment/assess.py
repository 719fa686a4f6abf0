"""How good a fitted model is on the target, and whether adapting helped."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.assessment.baselines import Baseline, baseline_of
from shiftmatch.assessment.classes import score_classes
from shiftmatch.assessment.data import (
    EvaluationData,
    HeldOut,
    LabelledRows,
    check_labelled_rows,
    check_rows_like,
    sampled,
)
from shiftmatch.assessment.metrics import METRICS
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.quantities import score_quantity
from shiftmatch.assessment.result import Assessment
from shiftmatch.assessment.source_facts import POWERS, SourceFacts
from shiftmatch.assessment.verdict import slight_gain, verdict_on
from shiftmatch.base.frames import is_lazy
from shiftmatch.base.given import check_given
from shiftmatch.base.outcomes import shown_classes
from shiftmatch.base.types import RowsLike, Seed
from shiftmatch.base.validation import check_choice, seeded_generator
from shiftmatch.partitions.arguments import sampled_rows
from shiftmatch.partitions.sampling import TARGET_PARTS

_UNSEEN = (
    "Without labels, these figures are the opinion of other models of the source. They cannot see "
    "a change in what the labels mean, a new class, or a mistake that all those models share, and "
    "the truth may lie outside the range."
)
_UNSEEN_QUANTITY = "Only target labels can show a quantity's error on the target."


def assess(
    model: Any,
    X: RowsLike,
    y: ArrayLike,
    *,
    X_target: RowsLike | None,
    X_target_labeled: RowsLike | None = None,
    y_target: ArrayLike | None = None,
    metric: str = "accuracy",
    baseline: Any = None,
    pos_label: Any = None,
    random_state: Seed = None,
) -> Assessment:
    """Estimate a fitted model's score on the target, and say whether adapting helped.

    A committee is fitted on X as a judge. Without target labels, its opinion is the estimate. With
    them, the labels decide, and the judge only narrows their confidence interval.

    Parameters
    ----------
    model : classifier or regressor
        Any fitted one. It gets the rows as they are given.
    X, y : array-like or data frame, and array-like
        Source rows that the model has not learnt from, and their labels. A few hundred suffice.
    X_target : array-like or data frame
        Target rows. None, if ``X_target_labeled`` is all of them.
    X_target_labeled, y_target : optional
        Target rows drawn at random or by `rows_to_label` with ``purpose="assess"``, and their
        labels. Those that one of shiftmatch's estimators was fitted with are found, and not scored.
        Another library's model cannot tell, so do not pass it its own.
    metric : {"accuracy", "balanced_accuracy", "auc", "f1", "log_loss", "rmse", "mae"}
        The one for the verdict. The last two are for a regressor, whose default is "rmse".
    baseline : classifier or regressor, optional
        The fitted, unadapted model to compare with. shiftmatch's estimators bring their own.
    pos_label : optional
        The class whose F1 is given. By default, with two classes, it is 1 if that is one of them,
        and otherwise the rarer one; with more, F1 is the mean over all.
    random_state : int or RandomState, optional

    Returns
    -------
    Assessment
        With ``source``, ``estimate``, ``interval`` and ``verdict``, and every metric in ``scores``.

    Examples
    --------
    >>> from shiftmatch import DMM, datasets
    >>> task = datasets.make_shifted(600, 600, 64, random_state=0)
    >>> X, y, new = task.X_source, task.y_source, task.X_target
    >>> model = DMM(random_state=0).fit(X[:400], y[:400], X_target=new)
    >>> known = {"X_target_labeled": new[:200], "y_target": task.y_target[:200]}
    >>> assess(model, X[400:], y[400:], X_target=new[200:], **known, random_state=0).verdict
    'helped'
    """
    adapter = ModelAdapter.of(model)
    X, y = _in_memory(X, y, "X", random_state)
    X_target, _ = _in_memory(X_target, None, "X_target", random_state)
    X_target_labeled, y_target = _in_memory(
        X_target_labeled, y_target, "X_target_labeled", random_state
    )
    X = check_given(X, "X")
    source = check_labelled_rows(adapter, X, y, "y")
    if (X_target_labeled is None) != (y_target is None):
        raise ValueError("X_target_labeled and y_target must be given together.")
    if X_target is None and X_target_labeled is None:
        raise ValueError("There is no target to assess on: X_target is None.")
    seed, labelled = int(seeded_generator(random_state).integers(2**31 - 1)), None
    unlabelled = None if X_target is None else check_rows_like(X, X_target, "X_target")
    if X_target_labeled is not None:
        rows = check_rows_like(X, X_target_labeled, "X_target_labeled")
        labelled = check_labelled_rows(adapter, rows, y_target, "y_target")
    other = None
    if baseline is not None:
        other = Baseline(ModelAdapter.of(baseline, "baseline"), "the baseline")
        if (other.adapter.labels is None) != (adapter.labels is None):
            raise ValueError("model and baseline must both be classifiers, or both regressors.")
        check_labelled_rows(other.adapter, X, y, "y")
    scored, learnt, notes = without_learnt(adapter, labelled)
    if unlabelled is None and scored is None:
        raise ValueError("The model has learnt from every target row, so none is left to assess.")
    data = EvaluationData(
        adapter.labels is not None,
        source,
        HeldOut(adapter, source),
        sampled(unlabelled, seed),
        scored,
        learnt,
    )
    return assess_data(adapter, data, metric, seed, notes, other, pos_label)


def _in_memory(X: RowsLike, y: Any, name: str, random_state: Seed) -> tuple[RowsLike, Any]:
    """Return the rows and their labels, or a sample of those of a Dask collection."""
    if not is_lazy(X):
        return X, y
    sample, _ = sampled_rows(X, random_state, name, parts=TARGET_PARTS, y=y)
    return sample.X, sample.others.get("y")


def without_learnt(
    model: ModelAdapter, labelled: LabelledRows | None
) -> tuple[LabelledRows | None, LabelledRows | None, list[str]]:
    """Return the labelled target rows to score, those that the model learnt, and a note on them."""
    if labelled is None or not (known := model.has_learnt(labelled.X)).any():
        return labelled, None, []
    note = (
        f"The model learnt from {known.sum():,} of the {len(known):,} labelled target rows, so "
        "those are not scored."
    )
    return labelled.at(~known), labelled.at(known), [note]


def assess_data(
    model: ModelAdapter,
    data: EvaluationData,
    metric: str,
    seed: int,
    notes: list[str],
    baseline: Baseline | None = None,
    positive: Any = None,
) -> Assessment:
    """`assess`, of rows that are already checked."""
    metric = "rmse" if model.labels is None and metric == "accuracy" else metric
    check_choice(metric, "metric", POWERS if model.labels is None else METRICS)
    baseline = baseline or baseline_of(model, data)
    other, notes = baseline and baseline.adapter, list(notes)
    if model.labels is None:
        found, positive = score_quantity(model, other, data), None
    else:
        notes += _of_new_classes(model, data)
        positive = _positive_class(model, data, positive)
        found = score_classes(model, other, data, positive, seed)
    if metric not in found:
        needed = "predict_proba" if metric == "log_loss" else "predict_proba or decision_function"
        raise ValueError(f"The metric {metric!r} needs a model with {needed}.")
    score, gain = found[metric]
    level = score.source if math.isnan(score.estimate) else score.estimate
    verdict, needed_labels = verdict_on(gain, slight_gain(metric, level), data.n_labels)
    if baseline is not None and baseline.caveat:
        notes.append(baseline.caveat)
    if not data.n_labels:
        notes.append(_UNSEEN_QUANTITY if model.labels is None else _UNSEEN)
    scores = {name: pair[0] for name, pair in found.items()}
    name = baseline.name if baseline else None
    return Assessment(metric, verdict, needed_labels, name, data.n_labels, scores, notes, positive)


def _of_new_classes(model: ModelAdapter, data: EvaluationData) -> list[str]:
    assert model.labels is not None
    notes = []
    scored = data.scored and SourceFacts.of(data.scored.y, has_classes=True)
    for side, rows in (("source", data.facts), ("target", scored)):
        if rows is None or not (new := ~np.isin(rows.labels, model.labels)).any():
            continue
        shown = shown_classes(rows.labels[new])
        if new.all() and side == "source":
            classes = shown_classes(model.labels)
            raise ValueError(f"y has the labels {shown}, but the model's classes are {classes}.")
        notes.append(
            f"{rows.counts[new].sum():,} {side} rows have a class that the model lacks, and count "
            f"as wrong: {shown}."
        )
    return notes


def _positive_class(model: ModelAdapter, data: EvaluationData, given: Any) -> Any:
    assert model.labels is not None
    labels = model.labels.tolist()
    if given is not None:
        check_choice(given, "pos_label", labels)
        return given
    if len(labels) != 2:
        return None
    ones = [label for label in labels if label in (1, "1")]
    return ones[0] if ones else labels[1 - data.known().shares(model.labels)[::-1].argmin()]
