"""The Nyström approximation, which makes a kernel pass linear in the rows.

With landmarks L, k(x, y) ≈ φ(x)·φ(y), where φ(x) = k(x, L) T and T whitens K(L, L). The features φ
are never stored: a product with them is one kernel sum against the landmarks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import linalg

from shiftmatch.base.rows import spaced_rows, stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_count
from shiftmatch.kernels.centres import cluster_centres
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum

MOST_LANDMARKS = 4000
ROWS_PER_LANDMARK = 8  # in the sample that places them
# (X, Y, values) ↦ K(X, Y) @ values
KernelProduct: TypeAlias = Callable[[Rows, Rows, Array], Array]


def check_landmarks(n_landmarks: Any) -> int | None:
    """Return None, or a count whose square matrix can be factorised in about a minute."""
    if n_landmarks is None:
        return None
    if check_count(n_landmarks, "n_landmarks") > MOST_LANDMARKS:
        raise ValueError(
            f"n_landmarks must be at most {MOST_LANDMARKS:,}, or None for the exact kernel; "
            f"got {n_landmarks:,}."
        )
    return int(n_landmarks)


@dataclass(frozen=True)
class Nystrom:
    """The symbols L, T and γ above."""

    landmarks: Rows
    whitener: Array
    gamma: float | None

    @classmethod
    def on(cls, landmarks: Rows, gamma: float | None) -> Self:
        precise = landmarks.astype(np.float64)
        values, vectors = linalg.eigh(kernel_matrix(precise, precise, gamma), driver="evd")
        # Weaker directions would magnify the rounding of the kernel sums.
        kept = values > 10 * np.finfo(landmarks.dtype).eps * max(values[-1], 1e-300)
        return cls(landmarks, vectors[:, kept] / np.sqrt(values[kept]), gamma)

    def embed(self, X: Rows, values: Array) -> Array:
        """Return φ(X)ᵀ @ values."""
        return self.whitener.T @ kernel_sum(self.landmarks, X, values, self.gamma)

    def evaluate(self, X: Rows, weights: Array) -> Array:
        """Return φ(X) @ weights."""
        return kernel_sum(X, self.landmarks, self.whitener @ weights, self.gamma)


def kernel_product(gamma: float, n_landmarks: int | None, *samples: Rows) -> KernelProduct:
    """Return the exact product, or one through landmarks placed among the samples."""
    if n_landmarks is None or n_landmarks >= sum(X.shape[0] for X in samples):
        return lambda X, Y, values: kernel_sum(X, Y, values, gamma)
    each = -(-n_landmarks // len(samples))
    seeds, sample = (
        stack_rows(*(spaced_rows(X, count) for X in samples))
        for count in (each, ROWS_PER_LANDMARK * each)
    )
    nystrom = Nystrom.on(cluster_centres(seeds, sample), gamma)
    return lambda X, Y, values: nystrom.evaluate(X, nystrom.embed(Y, values))
