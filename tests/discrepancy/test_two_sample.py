import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics.pairwise import rbf_kernel

from shiftmatch import mmd2, mmd_test
from shiftmatch.discrepancy import permutations
from shiftmatch.kernels import engine


def samples(seed, shift=0.0, sizes=(30, 20)):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(sizes[0], 2)), rng.normal([shift, 0], size=(sizes[1], 2))


def test_the_statistic_is_mmd2_for_dense_sparse_and_weighted_rows():
    X, Y = samples(0, 1)
    weights = np.arange(30) / 14.5
    result = mmd_test(X, Y, 9, gamma=0.3, weights=7 * weights)
    assert result.statistic == pytest.approx(mmd2(X, Y, gamma=0.3, weights=weights))
    assert mmd_test(sparse.csr_matrix(X), Y, 9).statistic == pytest.approx(mmd2(X, Y))


def test_the_pvalue_is_that_of_scipys_exhaustive_test():
    X, Y = samples(1, 1, (5, 4))
    K = rbf_kernel(np.vstack([X, Y]), gamma=0.5)

    def statistic(a, b):
        return K[np.ix_(a, a)].mean() + K[np.ix_(b, b)].mean() - 2 * K[np.ix_(a, b)].mean()

    exact = stats.permutation_test((range(5), range(5, 9)), statistic, alternative="greater")
    assert mmd_test(X, Y, 20_000, 0, gamma=0.5).pvalue == pytest.approx(exact.pvalue, abs=0.01)


@pytest.mark.parametrize("weighting", ["none", "random", "importance"])
def test_false_alarms_come_at_the_stated_rate(weighting):
    alarms = 0
    for seed in range(600):
        X, Y = samples(seed, 0.5 if weighting == "importance" else 0, (60, 40))
        weights = {
            "none": None,
            "random": np.random.default_rng([seed, 1]).exponential(size=60),
            "importance": np.exp(0.5 * X[:, 0]),
        }[weighting]
        alarms += mmd_test(X, Y, 39, seed, gamma=0.4, weights=weights).pvalue <= 0.05
    low, high = stats.binom.interval(0.99, 600, 0.05)
    assert low <= alarms <= high


def test_a_change_of_mean_or_of_spread_is_found():
    X, Y = samples(2, sizes=(150, 150))
    assert mmd_test(X, Y + 1, random_state=0).pvalue == 0.001
    assert mmd_test(X, Y * 2, random_state=0).pvalue < 0.01


@pytest.mark.parametrize("n_landmarks", [None, 8])
@pytest.mark.parametrize("gamma", [None, "fuse"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ties_never_raise_an_alarm(dtype, gamma, n_landmarks):
    X = samples(3)[0].astype(dtype)
    for first, second in [
        (X, X),
        (X[:1], X[1:2]),
        (np.ones((70, 2), dtype), np.ones((9, 2), dtype)),
    ]:
        result = mmd_test(first, second, 99, 0, gamma=gamma, n_landmarks=n_landmarks)
        assert result.pvalue == 1
        assert result.statistic >= 0 or (gamma == "fuse" and np.isfinite(result.statistic))


def test_all_permutations_share_a_pass_until_memory_forbids(monkeypatch):
    passes, real = [], engine.quadratic_forms
    monkeypatch.setattr(
        engine, "quadratic_forms", lambda *a, **k: passes.append(1) or real(*a, **k)
    )
    whole = mmd_test(*samples(4), 999, 0)
    assert len(passes) == 1
    monkeypatch.setattr(permutations, "_PASS_VALUES", 50 * 300)
    split = mmd_test(*samples(4), 999, 0)
    assert len(passes) == 5
    np.testing.assert_allclose(split.null_distribution, whole.null_distribution, atol=1e-12)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_permutations": 0},
        {"n_permutations": 10**9},
        {"gamma": -1},
        {"gamma": "fused"},
        {"n_landmarks": 0},
        {"n_landmarks": 10**6},
        {"weights": np.zeros(30)},
        {"weights": [1, 2]},
        {"Y": np.ones((4, 3))},
        {"Y": np.full((4, 2), np.nan)},
    ],
)
def test_bad_arguments_are_named(bad):
    X, Y = samples(5)
    with pytest.raises(ValueError, match=next(iter(bad))):
        mmd_test(**{"X": X, "Y": Y} | bad)
