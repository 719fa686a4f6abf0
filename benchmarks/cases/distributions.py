"""Two-sample tests and entropic transport, in float32. benchmarks/power.py has the tests' power."""

import warnings
from functools import partial

import numpy as np

import shiftmatch

from .case import Case, Peer

LANDMARKS = 1024


def compress_then_test(X, Y, gamma, seed, level=4, permutations=39):
    """Return whether Compress Then Test rejects at 5%. It has only float64, and one thread."""
    from goodpoints.ctt import ctt

    seeds = {"null_seed": seed, "statistic_seed": seed + 1}
    pair = np.float64(X), np.float64(Y)
    return bool(ctt(*pair, level, B=permutations, lam=gamma**-0.5, **seeds).rejects)


class _Test(Case):
    """A shift that every test finds, so that equal verdicts can be asked for."""

    measure, tolerance = "verdicts that differ", 0

    def setup(self, small):
        shape = (2, 1024 if small else self.rows, 32)
        self.X, self.Y = np.random.default_rng(0).standard_normal(shape, np.float32)
        self.Y += 0.2

    def _rejects(self, gamma, **options):
        return shiftmatch.mmd_test(self.X, self.Y, 999, 0, gamma=gamma, **options).pvalue <= 0.05

    def difference(self, ours, theirs):
        return float(ours != theirs)


class LandmarkTest(_Test):
    name, rows, gamma = "mmd-test/landmarks", 20_000, 1 / 64

    def run(self):
        return self._rejects(self.gamma, n_landmarks=LANDMARKS)

    def peers(self):
        ctt = partial(compress_then_test, self.X, self.Y, self.gamma, 0)
        return [
            Peer("exact test", lambda _: partial(self._rejects, self.gamma), 20),
            Peer("Compress Then Test", lambda _: ctt, needs="goodpoints"),
        ]


class FusedTest(_Test):
    name, rows = "mmd-test/fuse", 2000

    def run(self):
        return self._rejects("fuse")

    def peers(self):
        def one_by_one():
            return sum(map(self._rejects, np.geomspace(0.001, 0.05, 10))) > 0

        return [Peer("ten tests of one width", lambda _: one_by_one)]


class Sinkhorn(Case):
    """8,000 × 8,000 × 32. POT's time includes its matrix of costs, and ours the plan's cost."""

    measure, tolerance = "relative error of the cost", 1e-3
    epsilon = 3.2  # our default here; a much smaller one would slow POT with subnormal numbers

    def __init__(self, iterations):
        self.iterations, self.name = iterations, f"sinkhorn/{iterations}-iterations"

    def setup(self, small):
        shape = (2, 300 if small else 8000, 32)
        self.X, self.Y = np.random.default_rng(0).standard_normal(shape, np.float32)

    def run(self):
        return shiftmatch.sinkhorn(self.X, self.Y, self.epsilon, self.iterations, 0, anneal=False)

    def peers(self):
        def prepare(method, _):
            import ot

            def solve():
                warnings.filterwarnings("ignore", "Sinkhorn did not converge")
                masses = np.full(len(self.X), 1 / len(self.X), np.float32)
                costs = ot.dist(self.X, self.Y)
                options = {"method": method, "numItermax": self.iterations, "stopThr": 0}
                return ot.sinkhorn(masses, masses, costs, self.epsilon, **options), costs

            return solve

        dense = Peer("POT, dense", partial(prepare, "sinkhorn"), 2, needs="ot")
        in_logarithms = Peer("POT, log domain", partial(prepare, "sinkhorn_log"), 20, needs="ot")
        return [dense, in_logarithms] if self.iterations <= 20 else [dense]

    def difference(self, ours, theirs):
        return abs(_cost(ours) / _cost(theirs) - 1)


class SinkhornToTolerance(Case):
    """Eight clusters, whose shares differ between the sides, so that mass must cross the gaps.

    POT is told beforehand how many iterations reach our marginal error, and checks nothing.
    """

    name, measure, tolerance = "sinkhorn/clusters", "relative error of the cost", 5e-3
    epsilon, tol = 0.1, 1e-3

    def setup(self, small):
        rng, n = np.random.default_rng(0), 300 if small else 8000
        means = rng.standard_normal((8, 32))
        clusters = [rng.choice(8, n, p=rng.dirichlet(np.full(8, 2))) for _ in range(2)]
        rows = means[clusters] + 0.5 * rng.standard_normal((2, n, 32))
        self.X, self.Y = np.float32(rows / np.sqrt(32))

    def run(self):
        return shiftmatch.sinkhorn(self.X, self.Y, self.epsilon, tol=self.tol)

    def peers(self):
        def prepare(_):
            import ot

            masses = np.full(len(self.X), 1 / len(self.X), np.float32)
            kernel = np.exp(ot.dist(self.X, self.Y) / np.float32(-self.epsilon))
            count, u, v = 0, masses, 0
            while np.abs(v * (sums := u @ kernel) - masses).sum() > self.tol:
                v = masses / sums
                count, u = count + 1, masses / (kernel @ v)

            def solve():
                costs, options = ot.dist(self.X, self.Y), {"stopThr": 0, "warn": False}
                return ot.sinkhorn(
                    masses, masses, costs, self.epsilon, numItermax=count, **options
                ), costs

            return solve

        return [Peer("POT, dense", prepare, 4, needs="ot")]

    def difference(self, ours, theirs):
        return abs(_cost(ours) / _cost(theirs) - 1)


def _cost(result):
    """POT gives the plan, which comes here with its matrix of costs."""
    is_pots = isinstance(result, tuple)
    return np.einsum("ij,ij->", *result, dtype=np.float64) if is_pots else result.cost


CASES = [LandmarkTest(), FusedTest(), Sinkhorn(20), Sinkhorn(100), SinkhornToTolerance()]
