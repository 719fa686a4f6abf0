"""Sinkhorn's method for entropic transport.

With masses a and b, and C the squared distances, it finds the plan P with those marginals that
minimises ⟨P, C⟩ + ε KL(P ‖ abᵀ). That plan is P_ij = a_i b_j exp((u_i + v_j − C_ij) / ε), for
potentials u and v. An iteration sets v so that P's columns sum to b, and then u so that its rows
sum to a. It stops when the columns then miss b by at most ``tol`` in all.

Each half is a pass over the tiles in logarithms, which is stable at any ε. Where rounding and the
cache allow, one pass without logarithms does both.
"""

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.kernels import engine

_PATIENCE = 200  # iterations without a new least error, after which rounding is to blame
_CACHE_BYTES, _HELD_ROWS = 12e6, 24
_LEAST_SUM = 1e-13  # the core drops entries under 1e-30; two such sums' product is far above that


class Scaling:
    """The problem for centred rows x and y."""

    def __init__(self, x: Array, y: Array, a: Array, b: Array, epsilon: float) -> None:
        self.x, self.y, self.a, self.b, self.epsilon = x, y, a, b, epsilon
        with np.errstate(divide="ignore"):
            self.log_a, self.log_b = np.log(a), np.log(b)
        farthest = max(float(np.einsum("ij,ij->i", z, z, dtype=np.float64).max()) for z in (x, y))
        self._has_one_pass = (
            len(y) * (y.shape[1] + _HELD_ROWS) * y.itemsize <= _CACHE_BYTES
            and farthest * float(np.finfo(y.dtype).eps) < 0.01 * epsilon
            and min(a.min(), b.min()) > _LEAST_SUM
        )

    def solve(
        self, schedule: list[float], max_iter: int, tol: float
    ) -> tuple[Array, Array, float, int]:
        """Return u, v, the marginal error and the iterations, one of them at each larger ε."""
        u = np.zeros(len(self.x))
        for warm in schedule:
            u = self._fit_rows(self._fit_columns(u, warm), warm)
        following = self._fit_columns(u, self.epsilon)
        least, when = np.inf, 0
        for n_iter in range(len(schedule) + 1, max_iter + 1):
            v = following
            u, following = self._in_one_pass(u, v) or self._in_logarithms(v)
            # The next v also tells the columns' sums, so the certificate costs no pass of its own.
            columns = np.exp(np.minimum(self.log_b + (v - following) / self.epsilon, 0))
            error = float(np.abs(columns - self.b).sum())
            least, when = min((least, when), (error, n_iter))
            if tol > 0 and (error <= tol or n_iter - when > _PATIENCE):
                break
        return u, v, error, n_iter

    def _in_one_pass(self, u: Array, v: Array) -> tuple[Array, Array] | None:
        """v fits the columns to this u, so no entry of the plan is above 1."""
        if not self._has_one_pass:
            return None
        offsets = u + self.epsilon * self.log_a, v + self.epsilon * self.log_b
        rows, columns = engine.scale_plan(self.x, self.y, *offsets, self.a, self.epsilon)
        if not (rows.min() > _LEAST_SUM and columns.min() > _LEAST_SUM):
            return None
        return u - self.epsilon * np.log(rows / self.a), v - self.epsilon * np.log(columns / self.b)

    def _in_logarithms(self, v: Array) -> tuple[Array, Array]:
        u = self._fit_rows(v, self.epsilon)
        return u, self._fit_columns(u, self.epsilon)

    def _fit_rows(self, v: Array, epsilon: float) -> Array:
        return engine.soft_minima(self.x, self.y, v + epsilon * self.log_b, epsilon)[0]

    def _fit_columns(self, u: Array, epsilon: float) -> Array:
        return engine.soft_minima(self.y, self.x, u + epsilon * self.log_a, epsilon)[0]
