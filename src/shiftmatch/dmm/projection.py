"""The projection step's objective, its gradient, and moves that keep AᵀA = I.

Every term is a quadratic form sᵀKs in the kernel of the projected rows:

    the SVM's optimal value   s = a machine's signed duals, with the factor −1/(2Cn) (Danskin)
    MMD²                      s = the source's shares, then minus the target's
    MMD² of one class         the same within that class, by the target's soft labels
"""

from dataclasses import dataclass

import numpy as np

from shiftmatch.base.types import Array, Rows
from shiftmatch.discrepancy.mmd import kernel_form

_SURE_DIRECTIONS = 8


@dataclass(frozen=True)
class Forms:
    """The objective Σ_c coefficients_c · S_cᵀ K S_c."""

    S: Array
    coefficients: Array

    def __add__(self, other: "Forms") -> "Forms":
        return Forms(np.hstack([self.S, other.S]), np.r_[self.coefficients, other.coefficients])


def discrepancy_forms(source: Array, target: Array, coefficients: Array) -> Forms:
    """Return one MMD² for each column of masses, leaving out those that either side lacks."""
    source_mass, target_mass = source.sum(axis=0), target.sum(axis=0)
    kept = (source_mass > 0) & (target_mass > 1e-20)
    shares = [source[:, kept] / source_mass[kept], -target[:, kept] / target_mass[kept]]
    return Forms(np.vstack(shares), coefficients[kept])


def embed(projected: Array, unit_rows: bool) -> Array:
    """Return the rows as the kernel sees them."""
    return projected / _lengths(projected) if unit_rows else projected


def shared_with_neighbours(target: Array, graph: Rows, count: int) -> Array:
    """Return a start for A: the leading directions, then those in which neighbours agree most.

    Past the first few, a principal direction of wide data is largely the noise of single rows.
    """
    A = np.eye(target.shape[1], count, dtype=target.dtype)
    if count > _SURE_DIRECTIONS:
        rest = embed(target - target.mean(axis=0), unit_rows=True)[:, _SURE_DIRECTIONS:]
        agreement = rest.T @ (graph @ rest)
        best_first = np.linalg.eigh(agreement + agreement.T)[1][:, ::-1]
        A[_SURE_DIRECTIONS:, _SURE_DIRECTIONS:] = best_first[:, : count - _SURE_DIRECTIONS]
    return A


def value_and_gradient(
    points: Array, A: Array, forms: Forms, gamma: float, unit_rows: bool
) -> tuple[float, Array]:
    """Return the objective at ``embed(points @ A)``, and its gradient with respect to A."""
    Z = points @ A
    if unit_rows:
        lengths = _lengths(Z)
        Z /= lengths
    value, slope = kernel_form(Z, forms.S, forms.coefficients, gamma)
    if unit_rows:
        slope = (slope - Z * np.einsum("ij,ij->i", slope, Z)[:, None]) / lengths
    return value, points.T @ slope.astype(points.dtype)


def descent_direction(A: Array, gradient: Array) -> Array:
    """Return the unit direction that lowers the objective fastest; rotating within A does not."""
    tangent = (gradient - A @ (A.T @ gradient)).astype(np.float64)
    return -tangent / (np.linalg.norm(tangent) or 1)


def moved(A: Array, step: Array) -> Array:
    """Return the Q of A + step = QR. For a short step, Cholesky is stable."""
    point = A + step
    return (point @ np.linalg.inv(np.linalg.cholesky(point.T @ point)).T).astype(A.dtype)


def _lengths(points: Array) -> Array:
    """Return a column of lengths that is safe to divide by."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
    lengths[lengths == 0] = 1
    return lengths
