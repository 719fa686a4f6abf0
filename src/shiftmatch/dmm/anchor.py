"""The anchor: an SVM on all features that does not adapt, and a rehearsal of it on held-out rows.

DMM falls back on the anchor where adapting has little to gain. The rehearsal calibrates the
probabilities, and shows how much less sure the anchor is on the target than at home.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import optimize, sparse, special

from shiftmatch._engine import kernel_matrix
from shiftmatch._rows import column_moments, spaced_rows
from shiftmatch._typing import Array, Rows
from shiftmatch.dmm.sample import Labelled, content_keys
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.linear import WeightedLinearSVC

Svm: TypeAlias = WeightedSVC | WeightedLinearSVC

# Past so many effective dimensions all distances are alike, and a kernel's curvature adds noise.
_LINEAR_DIMENSIONS = 64
_DIMENSION_ROWS = 300
_SHARPNESS_RANGE = (0.01, 50.0)
_SHARPNESS_PRIOR = 0.02  # keeps the sharpness finite when no held-out row is wrong


@dataclass(frozen=True)
class Rehearsal:
    """What an anchor fitted on two thirds of the rows does on the other third."""

    svm: Svm
    sharpness: float  # turns scores into log-probabilities
    skill: float  # the accuracy, from 0 at chance to 1
    spread: float  # of the scores


def class_scores(scores: Array) -> Array:
    """Return one column for each class, centred in each row, from an SVM's machines."""
    scores = scores.reshape(len(scores), -1)
    if scores.shape[1] == 1:
        return np.hstack([-scores, scores])
    return scores - scores.mean(axis=1, keepdims=True)


def spread_of(scores: Array) -> float:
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
            tol=1e-2,
            intercept_scaling=np.sqrt(self.variance),
            random_state=self.seed,
        ).fit(rows.X - origin if far else rows.X, rows.codes, rows.weights)
        svm.intercept_ = svm.intercept_ - svm.coef_ @ origin
        return svm

    def rehearse(self, rows: Labelled, n_classes: int) -> Rehearsal:
        """``rows`` must be in order of class and content."""
        held = _every_third(rows)
        svm = self.fit(rows.where(~held))
        tested = rows.where(held) if held.any() else rows
        scores = class_scores(svm.decision_function(tested.X))
        shares = rows.class_shares(n_classes)
        accuracy = np.average(scores.argmax(axis=1) == tested.codes, weights=tested.weights)
        skill = 1 - (1 - accuracy) / max(1 - shares @ shares, 1e-12)
        return Rehearsal(svm, _sharpness(scores, tested), skill, spread_of(scores))


def choose_anchor(rows: Labelled, C: float, cache_mb: float, seed: int) -> Anchor:
    """Choose a linear or a Gaussian kernel, and its scale."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean, variances = column_moments(rows.X, rows.weights)
        variance = float(variances.sum())
    if not variance < np.sqrt(np.finfo(rows.X.dtype).max):
        raise ValueError(f"X is so large that its variance overflows {rows.X.dtype}; rescale it.")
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
    distinct = np.cumsum(new_class | (np.diff(content_keys(rows.X), prepend=np.nan) != 0))
    return (distinct - np.maximum.accumulate(distinct * new_class)) % 3 == 1


def _sharpness(scores: Array, rows: Labelled) -> float:
    """Temperature scaling: the factor on the scores that makes the labels most likely."""
    truth = np.take_along_axis(scores, rows.codes[:, None], axis=1)[:, 0]

    def slope(factor: float) -> float:
        expected = np.sum(special.softmax(factor * scores, axis=1) * scores, axis=1)
        return float(rows.weights @ (expected - truth)) + 2 * _SHARPNESS_PRIOR * factor

    low, high = _SHARPNESS_RANGE
    if slope(low) >= 0 or slope(high) <= 0:
        return low if slope(low) >= 0 else high
    return float(optimize.brentq(slope, low, high))
