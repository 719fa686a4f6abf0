"""The members that do not adapt: a Gaussian SVM and a linear model.

The first is right wherever the source reaches. The second still ranks rows that lie beyond it. Each
is first rehearsed without the held-out rows, for its scores on those.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from shiftmatch.base.rows import column_moments, stack_rows
from shiftmatch.base.types import Array
from shiftmatch.dmm import constants
from shiftmatch.dmm.budget import warn_if_long
from shiftmatch.dmm.calibration import class_scores
from shiftmatch.dmm.sample import UNKNOWN, Labelled, Sample, draw_sample
from shiftmatch.dmm.settings import Settings
from shiftmatch.dmm.views import View
from shiftmatch.dmm.vote import LINEAR, Candidate, Jury
from shiftmatch.svm.kernel import WeightedSVC


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """Ridge regression on ±1 for each class. Unlike a linear SVM, it ranks a rare class well."""

    coef: Array
    intercept: Array

    @classmethod
    def of(cls, rows: Labelled) -> Self:
        shares, signs = rows.weights / rows.weights.sum(), 2 * np.eye(rows.codes.max() + 1) - 1
        mean = shares @ rows.X
        centred = rows.X - mean
        weighted = centred.T * shares
        scatter = weighted @ centred
        scatter += np.eye(len(mean)) * (constants.LINEAR_PENALTY * scatter.trace() / len(rows) or 1)
        coef = np.linalg.solve(scatter, weighted @ signs[rows.codes])
        return cls(coef, rows.class_shares() @ signs - mean @ coef)

    def decision_function(self, points: Array) -> Array:
        return points @ self.coef + self.intercept


def fit_gaussian_anchor(
    rows: Labelled, sample: Sample, settings: Settings, cache_mb: float, seed: int
) -> tuple[WeightedSVC, Array, Array]:
    """Return the SVM on all features of all labelled rows.

    Then come its rehearsal's scores for the judged rows, and for the sample of the target.
    """
    known = sample.target.codes != UNKNOWN
    X = stack_rows(sample.source.X, sample.target.X[known])
    labelled = sample.codes != UNKNOWN
    sampled = Labelled(X, sample.codes[labelled], sample.weights[labelled])
    # Against the rest, a class that lies between others needs a tighter fit than one of two does.
    C = settings.C or (1.0 if rows.codes.max() == 1 else constants.ANCHOR_C)
    fit = partial(_fit_svm, C=C, variance=_variance(sampled), cache_size=cache_mb)
    rehearsal = fit(sampled.where(~sample.held_out[labelled]))
    if settings.n_landmarks is None:
        warn_if_long(len(rows), sample, rehearsal, settings)
    if sample.is_whole:
        rows = rows.at(draw_sample(rows, None))  # so that the caller's order changes nothing
    anchor = fit(rows, n_landmarks=settings.n_landmarks, random_state=seed)
    asked = stack_rows(X[sample.judged[labelled]], sample.target.X)
    judged, target = np.split(
        class_scores(rehearsal.decision_function(asked)), [sample.judged.sum()]
    )
    return anchor, judged, target


def fit_linear_anchor(
    view: View, points: Array, sample: Sample, jury: Jury, aligned: bool
) -> Candidate:
    """``points`` is the sample in this view."""
    rows, labelled = Labelled(points, sample.codes, sample.weights), sample.codes != UNKNOWN
    rehearsal = LeastSquares.of(rows.where(labelled & ~sample.held_out))
    learner = LeastSquares.of(rows.where(labelled))
    held_out = rehearsal.decision_function(points[sample.judged])
    target = learner.decision_function(points[len(sample.source) :])
    return jury.hear(LINEAR, aligned, held_out, target, view=view, learner=learner)


def _fit_svm(rows: Labelled, C: float, variance: float, **options: Any) -> WeightedSVC:
    svm = WeightedSVC(C, gamma=1 / variance, **options)
    return svm.fit(rows.X, rows.codes, rows.weights)


def _variance(rows: Labelled) -> float:
    variance = float(column_moments(rows.X, rows.weights)[1].sum())
    return variance if variance > 1e-300 else 1.0
