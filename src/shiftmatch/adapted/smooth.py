"""The linear members, and kernel ridge regression.

Kernel ridge fits what the linear ridge leaves, so beyond the source's reach it fades to that one
and not to a constant. With landmarks L and their features φ (kernels/landmarks.py), it minimises

    Σᵢ wᵢ (rᵢ − β·φ(xᵢ))² + λ‖β‖²

by its normal equations, which are summed over blocks of rows. There is no iteration.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from shiftmatch.adapted.lesson import Batch, Lesson
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.rows import product_in_blocks, row_blocks, spaced_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.warn import silenced
from shiftmatch.dmm.anchors import total_variance
from shiftmatch.dmm.constants import LINEAR_ROWS
from shiftmatch.dmm.sample import Labelled, draw_sample, first_of_its_kind
from shiftmatch.kernels.centres import cluster_centres
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.landmarks import ROWS_PER_LANDMARK, Nystrom
from shiftmatch.kernels.threads import single_threaded_blas

# Each is in units of the rows' total variance.
_LOGISTIC_PENALTY, _RIDGE_PENALTY, _WIDTH = 0.5, 0.3, 2.0
_KERNEL_PENALTY = 0.3
_LANDMARKS = 512


@dataclass(frozen=True, eq=False)
class Linear:
    """Logistic regression for classes, or ridge regression for a quantity."""

    coef: Array
    intercept: Array

    @classmethod
    def of(cls, lesson: Lesson) -> Self:
        lesson = lesson.sample(LINEAR_ROWS)
        variance = _variance(lesson)
        unit = np.sqrt(variance)
        X = lesson.rows.filled.astype(np.float64) / unit
        if lesson.y.dtype.kind != "i":
            model = Ridge(_RIDGE_PENALTY, tol=1e-8).fit(X, lesson.y, lesson.weights)
            return cls(model.coef_[:, None] / unit, np.array([model.intercept_]))
        # Stopping short of the solution only acts as a stronger penalty.
        with silenced(ConvergenceWarning):
            model = LogisticRegression(solver="newton-cg", max_iter=30)
            # The weights set the penalty, since its parameter's name differs between releases.
            model.fit(X, lesson.y, lesson.weights / _LOGISTIC_PENALTY)
        half = 2 if len(model.coef_) == 1 else 1
        coef, intercept = class_scores(model.coef_.T), class_scores(model.intercept_[None])[0]
        return cls(coef / unit / half, intercept / half)

    def scores(self, rows: Batch) -> Array:
        return product_in_blocks(rows.filled, self.coef) + self.intercept


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """``coef`` is for the kernel's values at the landmarks."""

    linear: Linear
    landmarks: Rows
    coef: Array
    gamma: float

    @classmethod
    def of(cls, lesson: Lesson) -> Self:
        lesson = lesson.sample(LINEAR_ROWS)
        linear, X = Linear.of(lesson), lesson.rows.filled
        gamma, scales = 1 / (_WIDTH * _variance(lesson)), np.sqrt(lesson.weights)[:, None]
        left = scales * (lesson.y[:, None] - linear.scores(lesson.rows))
        nystrom = Nystrom.on(_landmarks(lesson), gamma)
        L, whitener = nystrom.landmarks, nystrom.whitener
        scatter = _KERNEL_PENALTY * np.eye(whitener.shape[1])
        pull = np.zeros((len(scatter), 1))
        with single_threaded_blas():
            for block in row_blocks(len(lesson), L.shape[0]):
                features = scales[block] * kernel_matrix(X[block], L, gamma) @ whitener
                scatter += features.T @ features
                pull += features.T @ left[block]
        return cls(
            linear, L, whitener @ linalg.lstsq(scatter, pull, lapack_driver="gelsy")[0], gamma
        )

    def scores(self, rows: Batch) -> Array:
        return self.linear.scores(rows) + kernel_sum(
            rows.filled, self.landmarks, self.coef, self.gamma
        )


def _variance(lesson: Lesson) -> float:
    return total_variance(Labelled(lesson.rows.filled, lesson.codes, lesson.weights))


def _landmarks(lesson: Lesson) -> Rows:
    """In float64, as the coefficients of nearly equal landmarks are large and cancel."""
    rows = Labelled(lesson.rows.filled, lesson.codes, lesson.weights)
    rows = rows.at(draw_sample(rows, _LANDMARKS * ROWS_PER_LANDMARK))
    distinct = rows.X[first_of_its_kind(rows)].astype(np.float64)
    return cluster_centres(spaced_rows(distinct, _LANDMARKS), distinct)
