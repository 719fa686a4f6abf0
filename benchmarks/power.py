"""How often the two-sample tests reject at the 5% level, with and without a shift."""

import argparse
from functools import partial
from importlib.util import find_spec
from time import perf_counter

import numpy as np

import shiftmatch

from .cases.distributions import LANDMARKS, compress_then_test
from .tables import print_header, print_row, seconds

_PERMUTATIONS = 99
_GAMMA = 1 / 64  # the median width of 32 standard normal columns


def four_gaussians(rng, n_rows, size):
    """Unit Gaussians at (±20, ±20). In the second sample, one is twice as wide."""
    centres, noise = rng.choice([-20, 20], (2, n_rows, 2)), rng.normal(size=(2, n_rows, 2))
    noise[1, (centres[1] > 0).all(axis=1)] *= 1 + size
    return centres + noise


def moved_mean(rng, n_rows, size):
    """32 standard normal columns in float32, moved by so little that the exact test can miss it."""
    pair = rng.standard_normal((2, n_rows, 32), np.float32)
    pair[1] += size * np.sqrt(1.2 / n_rows)
    return pair


def changed_spread(rng, n_rows, size):
    """The same columns, with the first four a little wider."""
    pair = rng.standard_normal((2, n_rows, 32), np.float32)
    pair[1, :, :4] *= 1 + size * np.sqrt(55 / n_rows)
    return pair


def _ours(X, Y, seed, **options):
    return shiftmatch.mmd_test(X, Y, _PERMUTATIONS, seed, **options).pvalue <= 0.05


_SMALL_TESTS = {
    "median width": _ours,
    "fuse": partial(_ours, gamma="fuse"),
    "fuse, 128 landmarks": partial(_ours, gamma="fuse", n_landmarks=128),
}
_LARGE_TESTS = {
    "exact": partial(_ours, gamma=_GAMMA),
    f"{LANDMARKS} landmarks": partial(_ours, gamma=_GAMMA, n_landmarks=LANDMARKS),
}
if find_spec("goodpoints"):
    _LARGE_TESTS["Compress Then Test"] = partial(compress_then_test, gamma=_GAMMA)
# The draw, the rows of a sample, and the tests.
PROBLEMS = {
    "four-gaussians": (four_gaussians, 500, _SMALL_TESTS),
    "mean": (moved_mean, 20_000, _LARGE_TESTS),
    "spread": (changed_spread, 20_000, _LARGE_TESTS),
}


def rejections(test, draw, n_rows, size, trials):
    """Return the share of trials that reject, and a test's time. All tests get the same draws."""
    count, spent = 0, 0.0
    for seed in range(trials):
        X, Y = draw(np.random.default_rng([seed, size]), n_rows, size)
        start = perf_counter()
        count += test(X, Y, seed=seed)
        spent += perf_counter() - start
    return count / trials, spent / trials


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--tests", nargs="+", default=[""], help="how their names begin")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--rows", type=int, help="in place of each problem's own")
    parser.add_argument("--no-shift", action="store_true", help="count false alarms")
    options = parser.parse_args(arguments)
    print_header("problem", "test", "false alarms" if options.no_shift else "power", "time")
    for problem in options.problems:
        draw, n_rows, tests = PROBLEMS[problem]
        for name in (name for name in tests if name.startswith(tuple(options.tests))):
            sizes = options.rows or n_rows, int(not options.no_shift), options.trials
            share, spent = rejections(tests[name], draw, *sizes)
            print_row(problem, name, f"{share:.3f}", seconds(spent))


if __name__ == "__main__":
    main()
