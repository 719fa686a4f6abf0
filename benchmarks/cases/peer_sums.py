"""K(X, Y) @ V by the peers. Each function returns ``(X, Y, V, gamma) -> sums``, ready to time."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np
from sklearn import config_context
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import ThreadpoolController

# These let KeOps vectorise its loops, which about doubles its speed. -ffast-math itself would
# change how the whole process rounds. Set CXXFLAGS empty for KeOps as it is shipped.
_KEOPS_FLAGS = (
    "-march=native -fno-math-errno -fassociative-math -fno-signed-zeros -fno-trapping-math"
)


def keops(n_features, n_columns, dtype):
    """One fused reduction, compiled now."""
    flags = os.environ.setdefault("CXXFLAGS", _KEOPS_FLAGS)
    cache = Path.home() / ".cache" / f"keops-shiftmatch-{crc32(flags.encode()):x}"
    os.environ.setdefault("KEOPS_CACHE_FOLDER", str(cache))
    from pykeops.numpy import Genred

    shapes = [f"x=Vi({n_features})", f"y=Vj({n_features})", f"v=Vj({n_columns})", "g=Pm(1)"]
    reduction = Genred("Exp(-g * SqDist(x, y)) * v", shapes, "Sum", axis=1)

    def total(X, Y, V, gamma):
        return reduction(X, Y, V, np.array([gamma], dtype), backend="CPU")

    point = np.zeros((1, n_features), dtype)
    total(point, point, np.zeros((1, n_columns), dtype), 1.0)
    return total


def blocked_numpy(threads):
    """Tiles that fit the cache, each one matrix product and one ``exp`` in place."""
    tiled = partial(_sum_tiles, ThreadpoolController(), threads, 384)

    def tile(x, y):
        exponents = x @ y.T
        return np.exp(exponents, out=exponents)

    def total(X, Y, V, gamma):
        # With the squared norms as two more columns, left·right is −γ‖x − y‖².
        x_norms, y_norms = (-gamma * np.einsum("ij,ij->i", M, M) for M in (X, Y))
        left = np.column_stack([2 * gamma * X, x_norms, np.ones_like(x_norms)])
        right = np.column_stack([Y, np.ones_like(y_norms), y_norms])
        return tiled(tile, left, right, V, symmetric=Y is X)

    return total


def blocked_rbf_kernel(threads):
    """scikit-learn's kernel without its checks, in tiles large enough to hide each call's cost."""
    tiled = partial(_sum_tiles, ThreadpoolController(), threads, 1024)

    def total(X, Y, V, gamma):
        def tile(x, y):
            with config_context(assume_finite=True, skip_parameter_validation=True):
                return rbf_kernel(x, y, gamma)

        return tiled(tile, X, Y, V, symmetric=Y is X)

    return total


def _sum_tiles(pools, threads, side, tile, X, Y, V, symmetric):
    """Share the tiles among threads, since ``exp`` has none of its own, and use symmetry."""
    height = min(side, len(X))
    width = side**2 // height
    corners = [
        (slice(i, i + height), slice(j, j + width))
        for i in range(0, len(X), height)
        for j in range(i if symmetric else 0, len(Y), width)
    ]

    def add_share(thread):
        sums = np.zeros((len(X), V.shape[1]), X.dtype)
        for rows, columns in corners[thread::threads]:
            K = tile(X[rows], Y[columns])
            sums[rows] += K @ V[columns]
            if symmetric and rows.start != columns.start:
                sums[columns] += K.T @ V[rows]
        return sums

    with pools.limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(add_share, range(threads)))
