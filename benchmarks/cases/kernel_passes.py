"""Gaussian sums, the MMD gradient and the weight problem."""

from functools import partial

import numpy as np

import shiftmatch
from shiftmatch.datasets import make_shifted
from shiftmatch.kernels.gaussian import median_gamma

from . import peer_sums
from .case import Case, Peer

_TOLERANCES = {"float32": 1e-3, "float64": 1e-9}


class GaussianSum(Case):
    """K(X, Y) @ V for two different sets, so that symmetry helps no one."""

    def __init__(self, dtype="float32", features=32, columns=1, shape=None):
        self.dtype, self.features, self.columns = dtype, features, columns
        self.is_headline, self.shape = shape is None, shape or (19_200, 19_200)
        self.name = "sum/{}/{}x{}/d{}/c{}".format(dtype, *self.shape, features, columns)
        self.tolerance = _TOLERANCES[dtype]

    def setup(self, small):
        rng = np.random.default_rng(0)
        n, m = (min(size, 500) if small else size for size in self.shape)
        shapes = (n, self.features), (m, self.features), (m, self.columns)
        self.X, self.Y, self.V = (rng.standard_normal(shape, self.dtype) for shape in shapes)
        self.gamma = 1 / (2 * self.features)

    def run(self):
        return shiftmatch.gaussian_sum(self.X, self.Y, self.V, gamma=self.gamma)

    def peers(self):
        def timed(total):
            return partial(total, self.X, self.Y, self.V, self.gamma)

        def keops(_):
            return timed(peer_sums.keops(self.features, self.columns, self.dtype))

        keops_target = {"float32": 20, "float64": 10}[self.dtype] if self.is_headline else 1
        peers = [
            Peer("KeOps", keops, keops_target, needs="pykeops"),
            Peer("NumPy", lambda threads: timed(peer_sums.blocked_numpy(threads)), 1),
            Peer("rbf_kernel", lambda threads: timed(peer_sums.blocked_rbf_kernel(threads)), 1),
        ]
        gemm = Peer("GEMM rate", self._gemm, 0.75)
        return [*peers, gemm] if self.is_headline else peers

    def _gemm(self, _):
        """A square product, the shape BLAS likes best, of as many flops as 2·d for each pair."""
        side = round((len(self.X) * self.Y.size) ** (1 / 3))
        A, B, out = np.random.default_rng(0).standard_normal((3, side, side), self.dtype)

        def multiply():
            np.matmul(A, B, out=out)

        return multiply


class MMDGradient(Case):
    """10,000 + 10,000 rows, projected from 64 features to 32."""

    def __init__(self, dtype="float32"):
        self.dtype, self.name = dtype, f"mmd-gradient/{dtype}"
        self.tolerance = _TOLERANCES[dtype]

    def setup(self, small):
        n = 300 if small else 10_000
        task = make_shifted(n, n, 64, dtype=self.dtype, random_state=0)
        self.X, self.Y = task.X_source, task.X_target
        self.A = np.linalg.qr(np.random.default_rng(0).standard_normal((64, 32), self.dtype))[0]
        self.gamma = median_gamma(self.X @ self.A, self.Y @ self.A)

    def run(self):
        return shiftmatch.mmd2_gradient(self.X, self.Y, self.A, gamma=self.gamma)[1]

    def peers(self):
        def keops(_):
            return partial(self._gradient, peer_sums.keops(32, 33, self.dtype))

        def numpy(threads):
            return partial(self._gradient, peer_sums.blocked_numpy(threads))

        target = 15 if self.dtype == "float32" else None
        return [Peer("KeOps", keops, target, needs="pykeops"), Peer("NumPy", numpy, target)]

    def _gradient(self, total):
        """The closed form in one pass, as ours has it; automatic differentiation needs more."""
        sizes = len(self.X), len(self.Y)
        rows = np.concatenate([self.X, self.Y])
        s = np.repeat([1 / sizes[0], -1 / sizes[1]], sizes).astype(self.dtype)[:, None]
        Z = rows @ self.A
        sums = s * total(Z, Z, np.hstack([s * Z, s]), self.gamma)
        return rows.T @ (-4 * self.gamma * (sums[:, -1:] * Z - sums[:, :-1]))


class MatchWeights(Case):
    """4,000 rows of 32 features, at the default ridge."""

    name = "weights/4000"
    measure, tolerance = "largest difference of a weight", 1e-3

    def setup(self, small):
        n = 150 if small else 4000
        task = make_shifted(n, n, 32, random_state=0)
        self.solve = partial(shiftmatch.match_weights, task.X_source, task.X_target)

    def run(self):
        return self.solve()

    def peers(self):
        return [Peer("OSQP on dense K", lambda _: partial(self.solve, solver="osqp"), 100)]

    def difference(self, ours, theirs):
        return float(np.abs(ours - theirs).max())


_DTYPES = ("float32", "float64")
CASES = [
    *(GaussianSum(dtype) for dtype in _DTYPES),
    *(
        GaussianSum(dtype, features, columns, (4800, 4800))
        for dtype in _DTYPES
        for features in (4, 16, 64, 256)
        for columns in (1, 32)
    ),
    *(
        GaussianSum(dtype, shape=shape)
        for dtype in _DTYPES
        for shape in [(16, 500_000), (500_000, 16)]
    ),
    *(MMDGradient(dtype) for dtype in _DTYPES),
    MatchWeights(),
]
