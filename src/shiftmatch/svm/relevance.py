"""The directions in which a Gaussian SVM's scores change, from a pilot machine on a sample.

M is the mean of ∇f ∇fᵀ over some rows and over the machines f. Multiplying rows by M^¼ stretches
the directions that tell the classes apart, and shrinks those of noise. A higher power would drop
the weak directions, which a small pilot cannot tell from noise.
"""

import numpy as np
from scipy import linalg

from shiftmatch.base import defaults
from shiftmatch.base.types import Array
from shiftmatch.kernels.engine import kernel_sum
from shiftmatch.svm.kernel_dual import ROUGH_TOLERANCE, solve_machines

_GRADIENTS = 1500  # over all machines, but at least _FEWEST_ROWS for each
_FEWEST_ROWS = 200
_LEAST_RELEVANCE = 1e-4  # of the greatest, so that no direction is lost for good


def pilot_gradients(
    points: Array, signs: Array, caps: Array, gamma: float, cache_mb: float
) -> Array:
    """Return a multiple of M, for dense points in random order."""
    beta = solve_machines(points, signs, caps, gamma, tol=ROUGH_TOLERANCE, cache_mb=cache_mb).beta
    centred = points - points.mean(axis=0)
    asked = centred[: max(_GRADIENTS // len(beta), _FEWEST_ROWS)]
    scatter = np.zeros((points.shape[1], points.shape[1]))
    for coefficients in beta / (np.abs(beta).max() or 1):
        support, used = centred[coefficients != 0], coefficients[coefficients != 0, None]
        sums = kernel_sum(asked, support, np.hstack([used * support, used]), gamma)
        gradients = np.sqrt(gamma) * (sums[:, :-1] - sums[:, -1:] * asked)
        scatter += gradients.T @ gradients
    return scatter


def stretch_for(scatter: Array) -> Array:
    """Return the matrix that multiplies rows by M^¼, turned so that its columns are M's axes."""
    values, vectors = linalg.eigh(scatter)
    relevance = np.maximum(values / (values[-1] or 1), _LEAST_RELEVANCE)
    return (vectors * relevance**defaults.current.stretch_power)[:, ::-1]
