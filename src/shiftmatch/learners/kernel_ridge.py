"""Kernel ridge regression, fitted to the residuals r of a linear one.

So beyond the source it fades to that one, and not to a constant. With landmarks L and their
features φ (kernels/landmarks.py), it minimises

    Σᵢ wᵢ (rᵢ − β·φ(xᵢ))² + λ‖β‖²

by its normal equations, which are summed over blocks of rows. There is no iteration.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from scipy import linalg

from shiftmatch.base import defaults
from shiftmatch.base.centres import Grouping, Landmarks
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import row_blocks, spaced_rows
from shiftmatch.base.splits import distinct_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.centres import cluster_centres
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.landmarks import ROWS_PER_LANDMARK, Nystrom
from shiftmatch.kernels.moving import moved
from shiftmatch.kernels.terms import KernelTerm, LinearTerm, Term
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.learners.linear import LinearPredictor, RidgeLearner


@dataclass(frozen=True, eq=False)
class KernelRidgePredictor:
    linear: Annotated[LinearPredictor, "LinearPredictor"]
    landmarks: Annotated[Landmarks, "Landmarks"]
    coef: Annotated[Array, "floats[l,o]"]  # for the kernel's values at the landmarks
    gamma: Annotated[float, "positive"]

    def scores(self, data: Dataset) -> Array:
        local = kernel_sum(data.X, self.landmarks.points, self.coef, self.gamma)
        return self.linear.scores(data) + local

    def on_centres(self, grouping: Grouping, transform: Any) -> Self:
        landmarks = grouping.landmarks(transform, 2 * defaults.current.kernel_landmarks)
        coef = moved(self.landmarks.points, self.coef, landmarks.points, self.gamma)
        return replace(self, landmarks=landmarks, coef=coef)

    def terms(self) -> tuple[list[Term], Array]:
        local = KernelTerm(self.landmarks.points, self.coef, self.gamma)
        return [LinearTerm(self.linear.coef), local], self.linear.intercept

    def n_outputs(self, width: int) -> int:
        sizes = len(self.landmarks), self.linear.n_outputs(width), self.landmarks.width
        require(sizes == (*self.coef.shape, width), "Kernel ridge must be whole.")
        return sizes[1]


@dataclass(frozen=True)
class KernelRidgeLearner:
    is_quick: bool = False

    def fit(self, data: Dataset) -> KernelRidgePredictor:
        tuned = defaults.current
        data = data.subsample(tuned.linear_rows).labelled
        linear = RidgeLearner(tuned.ridge_penalty).fit(data)
        gamma, roots = 1 / (tuned.kernel_width * data.total_variance()), np.sqrt(data.weight)
        residuals = roots[:, None] * (data.y[:, None] - linear.scores(data))
        count = tuned.fold_landmarks if self.is_quick else tuned.kernel_landmarks
        nystrom = Nystrom.on(_landmarks(data, count), gamma)
        L, whitener = nystrom.landmarks, nystrom.whitener
        scatter = tuned.kernel_penalty * np.eye(whitener.shape[1])
        pull = np.zeros((len(scatter), 1))
        with single_threaded_blas():
            for block in row_blocks(len(data), L.shape[0]):
                features = roots[block, None] * kernel_matrix(data.X[block], L, gamma) @ whitener
                scatter += features.T @ features
                pull += features.T @ residuals[block]
        coef = whitener @ linalg.lstsq(scatter, pull, lapack_driver="gelsy")[0]
        return KernelRidgePredictor(linear, Landmarks.at(L), coef, gamma)


def _landmarks(data: Dataset, count: int) -> Rows:
    """They are float64, as the coefficients of nearly equal landmarks are large and cancel."""
    sample = Dataset.of(data.X, data.y).sorted_sample(count * ROWS_PER_LANDMARK)
    distinct = distinct_rows(sample).X.astype(np.float64)
    return cluster_centres(spaced_rows(distinct, count), distinct)
