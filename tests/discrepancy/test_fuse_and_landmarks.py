import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics.pairwise import rbf_kernel

from shiftmatch import mmd2, mmd_test
from shiftmatch.discrepancy import permutations
from shiftmatch.kernels import engine

CORNERS = np.array([[20, 20], [20, -20], [-20, 20], [-20, -20]])


def four_gaussians(rng, n, first_spread=1):
    which = rng.integers(4, size=n)
    return CORNERS[which] + rng.normal(size=(n, 2)) * np.where(which == 0, first_spread, 1)[:, None]


@pytest.mark.parametrize("storage", [np.float64, np.float32, sparse.csr_matrix])
def test_the_passes_over_many_widths_match_dense_algebra(storage, instruction_set):
    rng = np.random.default_rng(0)
    X, vectors, gammas = rng.normal(size=(1013, 5)), rng.normal(size=(13, 1013)), [0.01, 0.3, 9]
    K = np.array([rbf_kernel(X, gamma=gamma) for gamma in gammas])
    groups = [np.arange(7), np.array([], int), rng.permutation(1013)[:500]]
    tolerance = 1e-4 if storage is np.float32 else 1e-10

    forms = engine.quadratic_forms(storage(X), vectors, np.array(gammas))
    expected = (vectors @ (K - np.eye(1013)) * vectors).sum(axis=2)
    np.testing.assert_allclose(forms, expected, atol=1013 * tolerance)
    sums = engine.group_sums(storage(X[:37]), storage(X), groups, np.array(gammas))
    expected = np.stack([K[:, :37, group].sum(axis=2) for group in groups], axis=1)
    np.testing.assert_allclose(sums, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("n_landmarks", [None, 128])
def test_fusing_finds_a_local_change_that_one_width_misses(n_landmarks):
    found = {None: 0, "fuse": 0}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, Y = four_gaussians(rng, 500), four_gaussians(rng, 500, first_spread=2)
        for gamma in found:
            result = mmd_test(X, Y, 39, seed, gamma=gamma, n_landmarks=n_landmarks)
            found[gamma] += result.pvalue <= 0.05
    assert found["fuse"] >= 15 and found[None] <= 5


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((40, 25), {"gamma": "fuse"}),
        ((43, 29), {"gamma": "fuse", "n_landmarks": 12}),
        ((400, 11), {"n_landmarks": 12}),
        ((40, 25), {"n_landmarks": 12, "weights": np.linspace(0.1, 3, 40)}),
    ],
)
def test_false_alarms_come_at_the_stated_rate(sizes, options, monkeypatch):
    # So that small samples have bins of several rows, and rows left over.
    monkeypatch.setattr(permutations, "_FEWEST_BINS", 8)
    monkeypatch.setattr(permutations, "_MOST_BINS", 50)
    alarms = 0
    for seed in range(500):
        rng = np.random.default_rng(seed)
        X, Y = (four_gaussians(rng, n) for n in sizes)
        alarms += mmd_test(X, Y, 19, seed, **options).pvalue <= 0.1
    low, high = stats.binom.interval(0.995, 500, 0.1)
    assert low <= alarms <= high


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("storage", [np.float64, np.float32, sparse.csr_matrix])
def test_the_landmarks_statistic_is_just_under_the_exact_one(storage, weighted):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(1501, 3)), rng.normal(0.3, size=(777, 3))
    weights = rng.uniform(size=1501) if weighted else np.ones(1501)
    options = {"gamma": 0.2, "weights": weights / weights.mean()}
    result = mmd_test(storage(X), storage(Y), 99, 0, n_landmarks=200, **options)
    assert 0.98 < result.statistic / mmd2(X, Y, **options) < 1 + 1e-5
    assert result.pvalue == 0.01


@pytest.mark.parametrize("n_landmarks", [None, 50])
def test_a_fused_test_does_not_depend_on_the_unit(n_landmarks):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(90, 3)), rng.normal(0.2, size=(70, 3))
    one, other = (
        mmd_test(unit * X, unit * Y, 99, 0, gamma="fuse", n_landmarks=n_landmarks)
        for unit in (1, 1e6)
    )
    assert other.statistic == pytest.approx(one.statistic, rel=1e-4)
    assert other.gamma == pytest.approx(one.gamma / 1e12)
