import numpy as np
import pytest
from dense_reference import gaussian
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from shiftmatch import match_weights, mmd2
from shiftmatch.discrepancy import weight_qp

solvers = pytest.mark.parametrize("solver", ["matrix-free", "osqp"])


def shifted(d=4, n=250, dtype=np.float64):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)).astype(dtype), rng.normal(1, 0.7, size=(200, d)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [1, 4, 32])
def test_the_solvers_agree_in_every_weight(d, dtype):
    X, Y = shifted(d, dtype=dtype)
    free, reference = (match_weights(X, Y, solver=s) for s in ("matrix-free", "osqp"))
    assert np.abs(free - reference).max() < 1e-3
    assert mmd2(X, Y, weights=free) < mmd2(X, Y)


@solvers
@pytest.mark.parametrize("max_weight", [1, 1.0005, 2, 1e12])
def test_weights_are_feasible_and_optimal(solver, max_weight):
    X, Y = shifted()
    weights = match_weights(X, Y, 0.2, max_weight, solver=solver)
    assert 0 <= weights.min() <= weights.max() <= max_weight
    assert weights.sum() == pytest.approx(250, abs=1e-8)
    slope = gaussian(X, X, 0.2) @ weights / 250 - gaussian(X, Y, 0.2).mean(axis=1) + 0.01 * weights
    can_rise, can_fall = weights < max_weight - 1e-4, weights > 1e-4
    assert slope[can_fall].max() - slope[can_rise].min(initial=np.inf) < 1e-5


def test_without_a_ridge_both_reach_the_same_discrepancy():
    X, Y = shifted()
    auto, free = (match_weights(X, Y, 0.2, ridge=0, solver=s) for s in ("auto", "matrix-free"))
    assert mmd2(X, Y, 0.2, free) == pytest.approx(mmd2(X, Y, 0.2, auto), abs=1e-5)


@solvers
def test_equal_samples_and_single_rows_keep_weight_one(solver):
    X, Y = shifted()
    assert_allclose(match_weights(X, X, solver=solver), 1, atol=1e-3)
    assert_allclose(match_weights(X[:1], Y, solver=solver), 1)


def test_an_unfinished_solve_warns_and_stays_feasible(monkeypatch):
    monkeypatch.setattr(weight_qp, "_MAX_PRODUCTS", 2)
    with pytest.warns(ConvergenceWarning, match="weight solver"):
        assert match_weights(*shifted()).sum() == pytest.approx(250)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_weight": 0.5}, "mean 1"),
        ({"max_weight": 0.9995}, "mean 1"),
        ({"ridge": -1}, "ridge must be"),
        ({"solver": "lu"}, "solver must be"),
        ({"solver": "osqp"}, "at most 5,000 rows"),
    ],
)
def test_bad_options_are_refused_before_solving(options, message):
    with pytest.raises(ValueError, match=message):
        match_weights(*shifted(n=5001), **options)
