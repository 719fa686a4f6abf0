"""Sinkhorn's method for entropic transport.

With masses a and b, and C the squared distances, it finds the plan P with those marginals that
minimises ⟨P, C⟩ + ε KL(P ‖ abᵀ). That plan is P_ij = a_i b_j exp((u_i + v_j − C_ij) / ε), for
potentials u and v. An iteration sets v so that P's columns sum to b, and then u so that its rows
sum to a. It stops when the columns then miss b by at most ``tol`` in all.

Each half is a pass over the tiles in logarithms, which is stable at any ε. Where rounding and the
cache allow, one pass without logarithms does both.

Mass crosses slowly between clusters. So where there is a ``tol``, each v is extrapolated from the
last few (Anderson, 1965; Walker and Ni, 2011). A step that lowers the dual objective is taken back.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftmatch.base.grouping import small_groups
from shiftmatch.base.types import Array
from shiftmatch.kernels import engine

_PATIENCE = 200  # iterations without a new least error, after which rounding is to blame
_CACHE_BYTES, _HELD_ROWS = 12e6, 24
_COARSE_FROM, _COARSE_ROWS = 2000, 8  # the fewest rows to group, and the rows of a group
_MEMORY = 12  # of the extrapolation, in iterations
_LEAST_SUM = 1e-13  # the core drops entries under 1e-30; two such sums' product is far above that


class _Iterate(NamedTuple):
    u: Array  # which fits the rows to v
    v: Array
    following: Array  # the v that fits the columns to u
    error: float
    objective: float  # the dual's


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
        u, v = self._start(schedule, max_iter, tol)
        history: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY if tol > 0 else 1)
        least, when, best = np.inf, 0, _Iterate(u, v, v, np.inf, -np.inf)
        for n_iter in range(len(schedule) + 1, max_iter + 1):
            found = self._iterate(best, v)
            if len(history) > 1 and not (found.objective >= best.objective or found.error < least):
                history.clear()
                v = best.following
                continue
            best, (least, when) = found, min((least, when), (found.error, n_iter))
            if tol > 0 and (found.error <= tol or n_iter - when > _PATIENCE):
                break
            history.append((found.following, np.sqrt(self.b) * (found.following - v)))
            v = _extrapolated(history)
        return best.u, best.v, best.error, n_iter

    def _start(self, schedule: list[float], max_iter: int, tol: float) -> tuple[Array, Array]:
        """Return a u, and the v that fits it. Many rows are first transported in small groups."""
        u = np.zeros(len(self.x))
        if schedule and tol > 0 and min(len(self.x), len(self.y)) >= _COARSE_FROM:
            (x, a), (y, b) = _coarse(self.x, self.a), _coarse(self.y, self.b)
            v = Scaling(x, y, a, b, self.epsilon).solve(schedule, max_iter, tol)[1]
            u = engine.soft_minima(self.x, y, v + self.epsilon * np.log(b), self.epsilon)[0]
            schedule = []
        for warm in schedule:
            u = self._fit_rows(self._fit_columns(u, warm), warm)
        return u, self._fit_columns(u, self.epsilon)

    def _iterate(self, last: _Iterate, v: Array) -> _Iterate:
        # Lowering u by as much as v has overshot keeps every entry of the plan under 1.
        u = last.u - (v - last.following).max()
        u, following = self._in_one_pass(u, v) or self._in_logarithms(v)
        # The next v also tells the columns' sums, so the certificate costs no pass of its own.
        columns = np.exp(np.minimum(self.log_b + (v - following) / self.epsilon, 0))
        error = float(np.abs(columns - self.b).sum())
        return _Iterate(u, v, following, error, float(self.a @ u + self.b @ v))

    def _in_one_pass(self, u: Array, v: Array) -> tuple[Array, Array] | None:
        """No entry of the plan of this u and v may be above 1."""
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


def _extrapolated(history: Sequence[tuple[Array, Array]]) -> Array:
    """Mix the iterations' results so that the same mix of their changes is least."""
    results, changes = map(np.array, zip(*history, strict=True))
    if len(results) == 1:
        return results[0]
    steps = np.diff(changes, axis=0)
    gram = np.einsum("ik,jk->ij", steps, steps)  # BLAS's threads would spin against the core's
    parts = np.linalg.lstsq(gram, np.einsum("ik,k->i", steps, changes[-1]), rcond=1e-12)[0]
    return results[-1] - np.einsum("i,ik->k", parts, np.diff(results, axis=0))


def _coarse(points: Array, masses: Array) -> tuple[Array, Array]:
    """Return one row of each small group of near rows, with the whole group's mass."""
    points, masses = points[masses > 0], masses[masses > 0]
    groups = small_groups(points, np.zeros(len(points), int), _COARSE_ROWS)
    return points[np.unique(groups, return_index=True)[1]], np.bincount(groups, masses)
