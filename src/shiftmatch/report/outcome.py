"""What the report says of the predictions: their classes, their mistakes, and what to do next."""

from typing import Any

import numpy as np

from shiftmatch.assessment.baselines import baseline_of
from shiftmatch.assessment.result import (
    CANNOT_TELL,
    HARMED,
    Assessment,
    constant_name,
    headline,
    is_no_better_than_constant,
)
from shiftmatch.base.types import Array
from shiftmatch.report import charts
from shiftmatch.workflow.assess import AssessmentRun

_MOST_CLASSES, _BINS, _ROWS_PER_BIN = 20, 10, 20
_ASKED_ROWS = 50
_FILES = "shiftmatch plan SOURCE --target TARGET --label COLUMN"


def verdict(found: Assessment) -> dict[str, Any]:
    """A model that does not beat a constant is bad news, whatever adapting did for it."""
    is_useless = is_no_better_than_constant(found)
    title = headline(found)
    if is_useless:
        doubt = "No" if found.n_labels else "Probably no"
        title = f"{doubt} better than always predicting the {constant_name(found)}. {title}"
    is_bad = is_useless or found.verdict == HARMED
    tone = "bad" if is_bad else "open" if found.verdict == CANNOT_TELL else "good"
    return {"title": title, "tone": tone, "steps": _next_steps(found, is_useless)}


def _next_steps(found: Assessment, is_useless: bool) -> list[tuple[str, str]]:
    """Return each step's sentence, and its command if it has one."""
    steps = []
    if is_useless:
        ranking = " If you only rank rows by their probability, see its AUC." * (
            "auc" in found.scores
        )
        steps.append((f"Do not rely on these predictions as they are.{ranking}", ""))
    if found.verdict == HARMED:
        steps.append(
            (
                "Try another --method; svm and linear-svm do not adapt."
                if "accuracy" in found.scores
                else "Try another --method.",
                "",
            )
        )
    if not found.n_labels or found.labels_needed:
        count = min(found.labels_needed or 100, 1000) if found.n_labels else 100
        steps.append(
            (
                "To measure it, label a fair sample, and pass that file to shiftmatch assess as "
                "--target-labels.",
                f"{_FILES} --purpose assess --rows {count} --output check.csv",
            )
        )
    improving = (
        "To improve it, label the rows that teach most, and fit again with that file as "
        "--target-labels."
    )
    if found.n_labels >= _ASKED_ROWS:
        return [*steps, ("To improve it, fit by the default method, without --hold-out.", "")]
    return [*steps, (improving, f"{_FILES} --rows {_ASKED_ROWS} --output ask.csv")]


def class_shares(assessed: AssessmentRun, facts: dict[str, Any]) -> list[dict[str, Any]]:
    """Add the unadapted model's shares and the true ones to those of the facts, where known."""
    data, rows = assessed.data, [dict(row) for row in facts["classes"]]
    baseline = baseline_of(assessed.adapter, data) if rows else None
    sides = {"true_share": None if data.scored is None else data.scored.y}
    if baseline is not None and baseline.adapter.labels is not None:
        classes = np.unique(baseline.adapter.labels)
        chosen = baseline.adapter.answers(data.target(), classes).chosen
        sides["unadapted_share"] = classes[chosen.argmax(axis=1)]
    for key, labels in sides.items():
        for row in rows if labels is not None else []:
            row[key] = float(np.mean(labels == row["label"]))
    return rows


def mistakes(assessed: AssessmentRun, order: list[str]) -> dict[str, Any] | None:
    """Return the confusion matrix and the calibration, if a classifier has labels to score."""
    scored, model = assessed.data.scored, assessed.adapter
    if scored is None or model.labels is None:
        return None
    classes = np.unique(order)
    answers, truth = model.answers(scored.X, classes), scored.y[:, None] == classes
    places = np.searchsorted(classes, order)
    counts = (truth.T @ answers.chosen).astype(int)[np.ix_(places, places)]
    shown = np.sort(
        np.argsort(-counts.sum(axis=0) - counts.sum(axis=1), kind="stable")[:_MOST_CLASSES]
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    calibration = None
    if answers.proba is not None:
        calibration = _calibration(
            *(np.sum(t * answers.chosen, axis=1) for t in (answers.proba, truth))
        )
    return {
        "labels": [order[k] for k in shown],
        "cells": [[(counts[k, j], shares[k, j]) for j in shown] for k in shown],
        "left_out": len(order) - len(shown),
        "calibration": calibration,
    }


def _calibration(confidence: Array, is_right: Array) -> dict[str, Any]:
    count = int(np.clip(len(confidence) // _ROWS_PER_BIN, 1, _BINS))
    groups = np.array_split(np.argsort(confidence, kind="stable"), count)
    said, was = (np.array([values[g].mean() for g in groups]) for values in (confidence, is_right))
    return charts.diagonal(said, was) | {"said": confidence.mean(), "was": is_right.mean()}
