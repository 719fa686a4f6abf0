"""Transfer joint matching.

TCA's problem (see `tca`), with eeᵀ scaled to unit Frobenius norm and another penalty:

    λ·(‖W_source‖₂,₁ + ‖W_target‖²_F)

Each round solves TCA's problem with λG in place of μI. G is diagonal: 1/(2‖wᵢ‖) for a source row,
from the round before, and 1 for a target row. That bounds the ℓ₂,₁ norm from above, so the
objective never rises. As published, it runs a fixed number of rounds from G = I.
"""

from typing import Any

import numpy as np

from shiftmatch.base.types import Array, Seed
from shiftmatch.base.validation import check_count
from shiftmatch.methods.tca import TCA, KernelMoments, mean_contrast

_SMALLEST_NORM = 1e-12  # of the largest: keeps G finite where a row of W has vanished


class TJM(TCA):
    """Transfer joint matching (Long, Wang, Ding, Sun and Yu, 2014).

    `TCA` with a penalty that drops source rows from the components.

    Parameters
    ----------
    estimator, n_components, kernel, gamma, unit_rows, n_landmarks, random_state
        As in `TCA`.
    penalty : float, default=1
        λ.
    n_rounds : int, default=10

    Attributes
    ----------
    scales_, landmarks_, components_, offset_, gamma_, estimator_, classes_
        As in `TCA`.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_components: int | str = "auto",
        kernel: str = "linear",
        gamma: float | None = None,
        penalty: float = 1.0,
        n_rounds: int = 10,
        unit_rows: bool = False,
        n_landmarks: int | None = 4000,
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            estimator,
            n_components=n_components,
            kernel=kernel,
            gamma=gamma,
            penalty=penalty,
            unit_rows=unit_rows,
            n_landmarks=n_landmarks,
            random_state=random_state,
        )
        self.n_rounds = n_rounds

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count(self.n_rounds, "n_rounds")

    def _coefficients(self, moments: KernelMoments) -> Array:
        pool = moments.pool
        length = np.sqrt(pool.weights @ mean_contrast(pool) ** 2)
        moments = moments._replace(gap=moments.gap / (length or 1.0))
        in_source = pool.in_source[pool.landmarks]
        G = 1 / pool.multiplicity()
        for _ in range(self.n_rounds):
            W = self._best_coefficients(moments, G)
            norms = np.linalg.norm(W, axis=1)
            G[in_source] = 0.5 / np.maximum(norms[in_source], _SMALLEST_NORM * norms.max())
        return W
