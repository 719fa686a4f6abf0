"""The anchor: an SVM on all features that does not adapt, and a rehearsal of it on held-out rows.

DMM falls back on the anchor where adapting has little to gain. The rehearsal calibrates the
probabilities, and shows how much less sure the anchor is on the target than at home.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from shiftmatch.base.rows import column_moments, spaced_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.dmm.calibration import calibrate
from shiftmatch.dmm.sample import Labelled, first_of_its_kind
from shiftmatch.kernels.engine import kernel_matrix
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.linear import WeightedLinearSVC

Svm: TypeAlias = WeightedSVC | WeightedLinearSVC

# Past so many effective dimensions all distances are alike, and a kernel's curvature adds noise.
_LINEAR_DIMENSIONS = 64
_DIMENSION_ROWS = 300


@dataclass(frozen=True)
class Rehearsal:
    """What an anchor fitted on two thirds of the rows does on the other third."""

    svm: Svm
    sharpness: float  # turns scores into log-odds
    noise: float  # the share of labels that seem to be drawn at random
    skill: float  # the accuracy, from 0 at chance to 1
    spread: float  # of the scores

    @property
    def is_linear(self) -> bool:
        return isinstance(self.svm, WeightedLinearSVC)

    def fade_on(self, X: Rows) -> float:
        """Return the part of the scores' spread that is lost on other rows."""
        spread = _spread(class_scores(self.svm.decision_function(X)))
        return max(1 - spread / self.spread, 0) if self.spread else 0.0


def class_scores(scores: Array) -> Array:
    """Return one column for each class, centred in each row, from an SVM's machines."""
    scores = scores.reshape(len(scores), -1)
    if scores.shape[1] == 1:
        return np.hstack([-scores, scores])
    return scores - scores.mean(axis=1, keepdims=True)


def _spread(scores: Array) -> float:
    """Return how much the scores vary from row to row."""
    return float(np.sqrt(scores.var(axis=0).sum()))


@dataclass(frozen=True)
class Anchor:
    """The choice of SVM for some data, ready to be fitted on any part of them."""

    linear: bool
    mean: Array
    variance: float
    C: float
    cache_mb: float
    seed: int

    def fit(self, rows: Labelled, n_landmarks: int | None = None) -> Svm:
        if not self.linear:
            return WeightedSVC(
                self.C,
                gamma=1 / self.variance,
                cache_size=self.cache_mb,
                n_landmarks=n_landmarks,
                random_state=self.seed,
            ).fit(rows.X, rows.codes, rows.weights)
        # The linear solver crawls on rows that are far from the origin.
        far = not sparse.issparse(rows.X) and self.mean @ self.mean > 4 * self.variance
        origin = self.mean.astype(rows.X.dtype) * far
        svm = WeightedLinearSVC(
            self.C / self.variance,
            tol=5e-2,
            intercept_scaling=np.sqrt(self.variance),
            random_state=self.seed,
        ).fit(rows.X - origin if far else rows.X, rows.codes, rows.weights)
        svm.intercept_ = svm.intercept_ - svm.coef_ @ origin
        return svm

    def rehearse(self, rows: Labelled) -> Rehearsal:
        """``rows`` must be in order of class and content."""
        held = _every_third(rows)
        svm = self.fit(rows.where(~held))
        tested = rows.where(held) if held.any() else rows
        scores = class_scores(svm.decision_function(tested.X))
        shares = rows.class_shares()
        accuracy = np.average(scores.argmax(axis=1) == tested.codes, weights=tested.weights)
        skill = 1 - (1 - accuracy) / max(1 - shares @ shares, 1e-12)
        return Rehearsal(svm, *calibrate(scores, tested), skill, _spread(scores))


def choose_anchor(rows: Labelled, C: float, cache_mb: float, seed: int) -> Anchor:
    """Choose a linear or a Gaussian kernel, and its scale."""
    mean, variances = column_moments(rows.X, rows.weights)
    variance = float(variances.sum())
    linear = len(mean) > _LINEAR_DIMENSIONS and _dimensions(rows.X) > _LINEAR_DIMENSIONS
    return Anchor(linear, mean, variance if variance > 1e-300 else 1.0, C, cache_mb, seed)


def _dimensions(X: Rows) -> float:
    """Estimate (Σλ)² / Σλ² over the covariance's eigenvalues, from pairs of distinct rows."""
    points = spaced_rows(X, _DIMENSION_ROWS)
    if not sparse.issparse(points):
        points = points - points.mean(axis=0)
    dots = kernel_matrix(points, points, None).astype(np.float64)
    dots += dots.mean() - dots.mean(axis=0) - dots.mean(axis=1, keepdims=True)
    dots /= dots.diagonal().mean() or 1
    np.fill_diagonal(dots, 0)
    return dots.size / max(np.sum(dots**2), 1e-300)


def _every_third(rows: Labelled) -> Array:
    """Equal rows stay together, so that a weight of 2 is the same as a repeated row."""
    new_class = np.diff(rows.codes, prepend=-1) != 0
    distinct = np.cumsum(first_of_its_kind(rows))
    return (distinct - np.maximum.accumulate(distinct * new_class)) % 3 == 1
