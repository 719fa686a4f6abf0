"""Kernel SVMs in time linear in the rows, solved in the primal on Nyström features φ.

Each machine minimises ½‖w‖² + ½b² + Σ capᵢ·ℓ(1 − yᵢ(w·φ(xᵢ) + b)), where ℓ is the hinge with its
corner rounded. All machines descend together by L-BFGS, at two kernel sums an iteration. It stops
when an iteration lowers their total by less than ``tol`` / 100 of it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize
from sklearn.exceptions import ConvergenceWarning

from shiftmatch.base.outcomes import NEVER
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.warn import warn
from shiftmatch.kernels.centres import cluster_centres
from shiftmatch.kernels.engine import kernel_matrix
from shiftmatch.kernels.landmarks import ROWS_PER_LANDMARK, Nystrom
from shiftmatch.kernels.threads import single_threaded_blas

_ROUNDING = 0.5  # the width of the hinge's rounded corner, centred on the margin
_MAX_ITERATIONS = 1000
_SHARE_ON_THE_CORNER = 0.05  # a rough guess serves, as it only shapes the preconditioner


@dataclass(frozen=True)
class LandmarkMachines:
    """Each machine scores x by Σ βⱼ k(landmarks[j], x) + intercept."""

    seeds: Array  # the rows from which the landmarks started
    landmarks: Rows
    beta: Array
    intercept: Array
    objective: Array
    duality_gap: Array
    iterations: int


def solve_on_landmarks(
    X: Rows,
    signs: Array,
    caps: Array,
    gamma: float | None,
    n_landmarks: int,
    *,
    tol: float,
    max_iterations: int | None,
    rng: np.random.Generator,
) -> LandmarkMachines:
    """Solve every machine on ``n_landmarks`` landmarks, grown from rows drawn by weight."""
    drawn = np.argsort(np.log(rng.exponential(size=len(caps))) - np.log(caps))
    seeds, typical = np.sort(drawn[:n_landmarks]), X[drawn[: ROWS_PER_LANDMARK * n_landmarks]]
    nystrom = Nystrom.on(cluster_centres(X[seeds], typical), gamma)
    preconditioner = _preconditioner(nystrom, typical, caps.sum())

    def objectives_and_gradient(weights: Array) -> tuple[Array, Array]:
        slack = 1 + _ROUNDING / 2 - signs.T * (nystrom.evaluate(X, weights[:-1]) + weights[-1])
        slope = np.clip(slack / _ROUNDING, 0, 1)
        losses = caps @ (slope * (slack - _ROUNDING / 2 * slope))
        slope *= signs.T * caps[:, None]
        pull = np.vstack([nystrom.embed(X, slope), slope.sum(axis=0)])
        return np.sum(weights**2, axis=0) / 2 + losses, weights - pull

    def preconditioned(point: Array) -> tuple[float, Array]:
        objectives, gradient = objectives_and_gradient(
            preconditioner @ point.reshape(-1, len(signs))
        )
        return objectives.sum(), (preconditioner.T @ gradient).ravel()

    limit = max_iterations or _MAX_ITERATIONS
    with single_threaded_blas():
        result = optimize.minimize(
            preconditioned,
            np.zeros(len(preconditioner) * len(signs)),
            jac=True,
            method="L-BFGS-B",
            options={"ftol": tol / 100, "gtol": 0, "maxiter": limit, "maxcor": 20},
        )
    if not np.isfinite(result.fun):
        raise ValueError("The SVM overflowed: the features, C or the weights are too large.")
    if result.nit >= limit:
        warn(
            f"The landmark SVM reached its limit of {limit} iterations. Lower C, or raise tol or "
            "max_iter.",
            ConvergenceWarning,
        )
    weights = preconditioner @ result.x.reshape(-1, len(signs))
    objectives, gradient = objectives_and_gradient(weights)
    beta = (nystrom.whitener @ weights[:-1]).T
    intercept = np.where((signs > 0).any(axis=1), weights[-1], NEVER)
    gaps = np.sum(gradient**2, axis=0) / 2  # against the dual point that the loss's slopes give
    return LandmarkMachines(seeds, nystrom.landmarks, beta, intercept, objectives, gaps, result.nit)


def _preconditioner(nystrom: Nystrom, typical: Rows, total_cap: float) -> Array:
    """Return P such that PᵀHP is near the identity, for the Hessian H that typical rows suggest."""
    features = kernel_matrix(typical, nystrom.landmarks, nystrom.gamma) @ nystrom.whitener
    features = np.column_stack([features, np.ones(len(features))])
    values, vectors = linalg.eigh(features.T @ features / len(features), driver="evd")
    curvature = total_cap * _SHARE_ON_THE_CORNER / _ROUNDING
    return vectors / np.sqrt(1 + curvature * np.maximum(values, 0))
