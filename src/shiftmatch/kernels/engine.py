"""The door to the C++ core: lays checked rows out as it needs them, and passes the thread count.

Throughout, ``gamma=None`` means the linear kernel.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from shiftmatch import _core
from shiftmatch.base.task_context import check_stop
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.terms import KernelTerm, TreeTerm, VoteTerm
from shiftmatch.kernels.threads import thread_count

# Beyond these, squared distances that matter would overflow or underflow in float32.
_FLOAT32_GAMMAS = (1e-25, 1e25)
_MOST_IDLE_COLUMNS = 1 << 16
_DOUBLE = np.dtype(np.float64)

if _requested := os.environ.get("SHIFTMATCH_SIMD"):
    _core.use_instruction_set(_requested)


class Remote(Protocol):
    """Other machines that take over the passes which are worth the traffic, and all tasks."""

    process: int

    def map_tasks(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
    ) -> Iterator[Any]: ...

    def takes(self, n_rows: int, n_others: int) -> bool: ...

    def kernel_sum(self, X: Rows, Y: Rows, values: Array, gamma: float | None) -> Array: ...


# Set by `shiftmatch.distributed.on_cluster`.
remote: ContextVar[Remote | None] = ContextVar("shiftmatch_remote", default=None)


def active_cluster() -> Remote | None:
    """Return this thread's cluster, if it has one. A forked child's copy of it is dead."""
    cluster = remote.get()
    return cluster if cluster is not None and cluster.process == os.getpid() else None


def kernel_sum(X: Rows, Y: Rows, values: Array, gamma: float | None) -> Array:
    """Return K(X, Y) @ values in float64, for one column of values or many.

    If ``Y is X``, only half of K is computed.
    """
    cluster = active_cluster()
    if cluster is not None and cluster.takes(X.shape[0], Y.shape[0]):
        return cluster.kernel_sum(X, Y, values, gamma)
    return local_kernel_sum(X, Y, values, gamma, thread_count())


def local_kernel_sum(X: Rows, Y: Rows, values: Array, gamma: float | None, threads: int) -> Array:
    """`kernel_sum` in this process."""
    dtype = precision(X, Y, gamma)
    x, *y = _as_points(dtype, X) if Y is X else _as_points(dtype, X, Y)
    columns = _as_dense(values[:, None] if values.ndim == 1 else values, dtype)
    sums = _core.kernel_sum(x, y[0] if y else None, columns, gamma, threads)
    return sums[:, 0] if values.ndim == 1 else sums


def kernel_matrix(X: Rows, Y: Rows, gamma: float | None) -> Array:
    """Return K(X, Y) itself."""
    x, y = _as_points(precision(X, Y, gamma), X, Y)
    return _core.kernel_matrix(x, y, gamma, thread_count())


def quadratic_forms(X: Rows, vectors: Array, gammas: Array) -> Array:
    """Return sᵀKs without K's diagonal: a row for each γ, and a column for each vector s."""
    cluster = active_cluster()
    if cluster is not None and cluster.takes(X.shape[0], X.shape[0]):
        products = (cluster.kernel_sum(X, X, vectors.T, gamma) - vectors.T for gamma in gammas)
        return np.array([np.einsum("ji,ij->j", vectors, product) for product in products])
    dtype = precision(X, X, *gammas)
    (x,) = _as_points(dtype, X)
    return _core.quadratic_forms(x, _as_dense(vectors, dtype), gammas.tolist(), thread_count())


def group_sums(X: Rows, Y: Rows, groups: Sequence[Array], gammas: Array) -> Array:
    """Return K(X, Y[group]) summed over each group of indices, of shape (γ, groups, X's rows)."""
    x, y = _as_points(precision(X, Y, *gammas), X, Y)
    starts = np.cumsum([0, *map(len, groups)]).tolist()
    return _core.group_sums(x, y, np.concatenate(groups), starts, gammas.tolist(), thread_count())


def soft_minima(
    X: Array, Y: Array, v: Array, epsilon: float, values: Array | None = None
) -> tuple[Array, Array]:
    """Return the minima and the means of csrc/kernel/soft_minima.hpp, in float64."""
    dtype = precision(X, Y, 1 / epsilon)
    x, y, columns = _as_points(dtype, X, Y, Y[:, :0] if values is None else values)
    return _core.soft_minima(x, y, v, epsilon, columns, thread_count())


def scale_plan(
    X: Array, Y: Array, u: Array, v: Array, a: Array, epsilon: float
) -> tuple[Array, Array]:
    """Return the row sums and the column sums of csrc/kernel/scaling.hpp, in float64."""
    x, y = _as_points(precision(X, Y, 1 / epsilon), X, Y)
    return _core.scale_plan(x, y, u, v, a, epsilon, thread_count())


def nearest_neighbours(X: Array, count: int, trees: int = 0, seed: int = 0) -> Array:
    """Return the indices of each row's nearest other rows; approximately, if there are trees."""
    return _core.nearest_neighbours(_packed(X, X.dtype), count, trees, seed, thread_count())


def solve_duals(
    X: Rows,
    gamma: float | None,
    signs: Array,
    caps: Array,
    start: Array,
    tol: float,
    max_steps: int,
    cache_bytes: float,
) -> tuple[Array, Array, list[tuple[str, int, float, float]]]:
    """Solve one SVM dual for each row of ``signs``; csrc/qp/dual.hpp has the symbols.

    They share ``caps``, or have a row of it each. Returns beta, its gradient,
    and (status, steps, violation, intercept) for each dual.
    """
    (points,) = _as_points(precision(X, X, gamma), X)
    limit = min(max_steps, np.iinfo(np.int64).max)
    return _core.solve_duals(
        points, gamma, signs, caps, start, tol, limit, cache_bytes, check_stop, thread_count()
    )


def run_rounds(plans: Sequence[Any], on_progress: Callable[[int], None]) -> list[dict[str, Any]]:
    """Run DMM's plans, all of one precision, and return the fields of each one's result."""
    if (cluster := active_cluster()) is None:
        return _core.run_rounds(tuple(plans), on_progress, thread_count())
    results = []
    for result in cluster.map_tasks(_run_plan, [(plan,) for plan in plans]):
        results.append(result)
        on_progress(sum(len(plan.phases) for plan in plans[: len(results)]))
    return results


def _run_plan(plan: Any) -> dict[str, Any]:
    return _core.run_rounds((plan,), lambda done: None, thread_count())[0]


def solve_weights(
    product: Callable[[Array], Array], vectors: Sequence[Array], *limits: Any
) -> tuple[Array, bool]:
    """Return the weights, and whether they converged. csrc/qp/weights.hpp has the problem.

    ``vectors`` and ``limits`` are the further arguments of ``_core.solve_weights``.
    """
    shares, pull, start = (np.ascontiguousarray(each, np.float64) for each in vectors)
    return _core.solve_weights(
        lambda u: np.ascontiguousarray(product(u), np.float64), shares, pull, start, *limits
    )


def boost(
    columns: Array, n_categories: int, y: Array, weights: Array, baseline: Array, settings: Any
) -> tuple[Array, Array, Array, Array]:
    """Return the nodes, values, sets and starts of csrc/trees/. ``columns`` has a row an input."""
    return _core.boost(columns, n_categories, y, weights, baseline, settings, thread_count())


def forest_sums(X: Array, term: TreeTerm, outputs: int) -> Array:
    """Return each row's sums of leaves."""
    return _core.forest_sums(_as_dense(X, _DOUBLE), term, outputs, thread_count())


def make_prediction_plan(vote: VoteTerm, width: int, dtype: np.dtype[Any]) -> Any:
    """Return the core's own copy of a model, which computes in this precision."""
    return (_core.DoublePlan if dtype == _DOUBLE else _core.SinglePlan)(
        _laid_out(vote, dtype), width
    )


def pool(
    plan: Any, dtype: np.dtype[Any], X: Array, gaps: Array | None, domain: Array, given: list[Array]
) -> Array:
    """Return a plan's pooled outputs. ``given`` has the scores of each of its `GivenTerm`s."""
    rows, scores = _as_dense(X, dtype), [_as_dense(each, _DOUBLE) for each in given]
    with_gaps = rows if gaps is None else _as_dense(gaps, dtype)
    return plan.pool(rows, with_gaps, domain, scores, thread_count())


def _laid_out(part: Any, dtype: np.dtype[Any]) -> Any:
    """Give a kernel's points the plan's precision, and every other matrix of floats float64."""
    if isinstance(part, KernelTerm):
        return KernelTerm(_as_dense(part.points, dtype), _as_dense(part.coef, _DOUBLE), part.gamma)
    if isinstance(part, np.ndarray) and part.ndim == 2 and part.dtype.kind == "f":
        return _as_dense(part, _DOUBLE)
    if isinstance(part, list):
        return [_laid_out(each, dtype) for each in part]
    if hasattr(part, "_asdict"):
        return part._make(_laid_out(each, dtype) for each in part)
    return part


def precision(X: Rows, Y: Rows, *gammas: float | None) -> np.dtype[Any]:
    """Return the type in which the core computes K(X, Y)."""
    low, high = _FLOAT32_GAMMAS
    if not all(gamma is None or low < gamma < high for gamma in gammas):
        return np.dtype(np.float64)
    return np.result_type(X.dtype, Y.dtype)


def _as_dense(X: Array, dtype: np.dtype[Any]) -> Array:
    """The core reads rows at any stride, so slices and memory maps go in without a copy."""
    if X.dtype == dtype and X.flags.aligned and X.strides[1] == X.itemsize:
        return X
    return np.array(X, dtype=dtype, order="C")


def _packed(values: Array, dtype: DTypeLike) -> Array:
    """Arrays that arrive in a network buffer are contiguous, but need not be aligned."""
    return np.require(values, dtype, ["C", "A"])


def _as_points(dtype: np.dtype[Any], *matrices: Rows) -> list[Any]:
    if not any(sparse.issparse(M) for M in matrices):
        return [_as_dense(M, dtype) for M in matrices]
    matrices = tuple(M if sparse.issparse(M) else sparse.csr_matrix(M) for M in matrices)
    indices, n_columns = [M.indices for M in matrices], matrices[0].shape[1]
    if n_columns > sum(map(len, indices)) + _MOST_IDLE_COLUMNS:
        # Each task indexes its block by column, which hashed features would make enormous.
        used = np.unique(np.concatenate(indices))
        indices, n_columns = [np.searchsorted(used, columns) for columns in indices], len(used)
    return [
        (
            _packed(M.data, dtype),
            _packed(columns, np.int32),
            _packed(M.indptr, np.int64),
            n_columns,
        )
        for M, columns in zip(matrices, indices, strict=True)
    ]
