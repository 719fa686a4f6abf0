"""A Gaussian kernel's function, moved from its own points onto centres.

For f = Σ βᵢ k(·, xᵢ) and centres C, the nearest function in the kernel's norm that needs only C has
the coefficients

    a = (K(C, C) + εI)⁻¹ f(C),

so it agrees with f at the centres. They come from one Cholesky factorisation, with no iteration.
"""

import numpy as np
from scipy import linalg

from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.threads import single_threaded_blas

# ε keeps the coefficients of close centres from cancelling, and outweighs the rounding.
_JITTERS = {"f8": 1e-4, "f4": 2e-3}
MOST_CENTRES = 3000  # in one factorisation


def moved(points: Rows, coef: Array, centres: Rows, gamma: float, dtype: str = "f8") -> Array:
    """Return a, from the xᵢ and the βᵢ. ``dtype`` is the precision of the factorisation."""
    if not centres.shape[0]:
        return coef[:0]
    values, precise = kernel_sum(centres, points, coef, gamma), centres.astype(np.float64)
    kernel = kernel_matrix(precise, precise, gamma).astype(dtype, copy=False)
    kernel.flat[:: len(kernel) + 1] += _JITTERS[dtype]
    with single_threaded_blas():
        factor = linalg.cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        found = linalg.cho_solve(factor, values.astype(dtype), check_finite=False)
    return np.ascontiguousarray(found, np.float64)
