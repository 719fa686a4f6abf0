"""What a report shows of a classifier's answers: their classes, mistakes and calibration."""

from typing import Any

import numpy as np

from shiftmatch.assessment.classes import ClassScorer
from shiftmatch.base.types import Array
from shiftmatch.pages import charts

_MOST_CLASSES, _BINS, _ROWS_PER_BIN = 20, 10, 20


def class_details(scorer: ClassScorer) -> dict[str, Any]:
    own = scorer.model.labels
    assert own is not None
    order = scorer.classes.searchsorted(np.concatenate([own, np.setdiff1d(scorer.classes, own)]))
    target, facts, theirs = scorer.data.target, scorer.data.facts, scorer.theirs
    truth = target.y[:, None] == scorer.classes
    shares = {
        "in the source": facts and facts.shares(scorer.classes),
        "target, without adapting": theirs and theirs.chosen.mean(axis=0),
        "target, predicted": scorer.ours.chosen.mean(axis=0),
        "target, by its labels": truth.mean(axis=0) if len(truth) else None,
    }
    return {
        "labels": scorer.classes[order].tolist(),
        "shares": {title: each[order] for title, each in shares.items() if each is not None},
        "mistakes": _mistakes(scorer, truth, order) if len(truth) else None,
    }


def _mistakes(scorer: ClassScorer, truth: Array, order: Array) -> dict[str, Any]:
    answers = scorer.ours.at(np.arange(-len(truth), 0))
    counts = (truth.T @ answers.chosen).astype(int)[np.ix_(order, order)]
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    calibration = None
    if answers.proba is not None:
        said, was = (np.sum(table * answers.chosen, axis=1) for table in (answers.proba, truth))
        calibration = _calibration(said, was)
    return {
        "labels": scorer.classes[order[shown]].tolist(),
        "cells": [[(counts[k, j], shares[k, j]) for j in shown] for k in shown],
        "left_out": len(order) - len(shown),
        "calibration": calibration,
    }


def _calibration(confidence: Array, is_right: Array) -> dict[str, Any]:
    count = int(np.clip(len(confidence) // _ROWS_PER_BIN, 1, _BINS))
    groups = np.array_split(np.argsort(confidence, kind="stable"), count)
    said, was = (np.array([values[g].mean() for g in groups]) for values in (confidence, is_right))
    return charts.diagonal(said, was) | {"said": confidence.mean(), "was": is_right.mean()}
