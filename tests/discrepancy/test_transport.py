import numpy as np
import ot
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from shiftmatch import sinkhorn
from shiftmatch.discrepancy import scaling
from shiftmatch.kernels import engine

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(211, 3)), rng.normal([2, 0, -1], [1, 2, 0.5], size=(157, 3))
A, B = rng.dirichlet(np.full(211, 3)), rng.dirichlet(np.full(157, 3))
COSTS = cdist(X, Y, "sqeuclidean")


def plan_of(result, a=A, b=B, costs=COSTS):
    u, v = result.potentials
    return np.outer(a, b) * np.exp((u[:, None] + v - costs) / result.epsilon)


@pytest.fixture(params=["one pass", "logarithms"])
def either_way(request, monkeypatch):
    if request.param == "logarithms":
        monkeypatch.setattr(scaling, "_CACHE_BYTES", 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_plan_the_cost_and_the_map_are_pots(dtype, either_way, instruction_set):
    tol = 1e-5 if dtype is np.float32 else 1e-10
    result = sinkhorn(dtype(X), dtype(Y), 0.7, tol=tol, weights=5 * A, target_weights=B)
    plan = ot.sinkhorn(A, B, COSTS, 0.7, stopThr=1e-14)
    assert result.converged
    assert np.abs(plan_of(result) - plan).sum() < 10 * tol
    assert result.cost == pytest.approx((plan * COSTS).sum(), rel=10 * tol)
    np.testing.assert_allclose(result.transform(dtype(X)), plan @ Y / A[:, None], atol=100 * tol)


def test_the_marginal_error_is_that_of_the_plan(either_way):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        result = sinkhorn(X, Y, 0.3, max_iter=4, weights=A, target_weights=B)
    plan = plan_of(result)
    assert (result.n_iter, result.converged) == (4, False)
    np.testing.assert_allclose(plan.sum(axis=1), A, rtol=1e-9)
    assert result.marginal_error == pytest.approx(np.abs(plan.sum(axis=0) - B).sum())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_small_epsilon_gives_the_unregularised_cost(dtype, either_way):
    epsilon = 0.01
    assert (np.exp(-COSTS / epsilon).sum(axis=0) == 0).any()  # plain scaling would divide by 0
    result = sinkhorn(dtype(X), dtype(Y), epsilon, 5000, 5e-3, weights=A, target_weights=B)
    assert result.cost == pytest.approx(ot.emd2(A, B, COSTS), rel=0.01)


def test_extrapolating_saves_iterations(monkeypatch):
    quick = sinkhorn(X, Y, 0.1, 9999, 1e-6, weights=A, target_weights=B)
    monkeypatch.setattr(scaling, "_MEMORY", 1)
    plain = sinkhorn(X, Y, 0.1, 9999, 1e-6, weights=A, target_weights=B)
    assert quick.n_iter < plain.n_iter / 3
    assert np.abs(plan_of(quick) - plan_of(plain)).sum() < 1e-3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_rows_in_clusters_start_from_groups_and_meet_the_certificate(dtype, monkeypatch):
    monkeypatch.setattr(scaling, "_COARSE_FROM", 200)
    draw = np.random.default_rng(3)
    clusters = [draw.choice(3, 400, p=shares) for shares in ([0.6, 0.3, 0.1], [0.1, 0.3, 0.6])]
    rows = dtype(np.eye(3)[clusters] + 0.1 * draw.normal(size=(2, 400, 3)))
    a, b = np.r_[np.zeros(40), np.full(360, 1 / 360)], np.full(400, 1 / 400)
    result, costs = sinkhorn(*rows, 0.05, weights=a), cdist(*rows, "sqeuclidean")
    plan = plan_of(result, a, b, costs)
    assert result.converged and np.abs(plan.sum(axis=0) - b).sum() < 1.05e-3
    np.testing.assert_allclose(plan.sum(axis=1), a, rtol=1e-3)
    theirs = ot.sinkhorn(a[40:], b, costs[40:], 0.05, numItermax=9999)
    assert result.cost == pytest.approx((theirs * costs[40:]).sum(), rel=5e-3)


def test_annealing_saves_iterations(monkeypatch):
    monkeypatch.setattr(scaling, "_MEMORY", 1)  # extrapolating would save many on both sides
    cold, annealed = (sinkhorn(X, Y, 0.02, 9999, 0.02, anneal=flag) for flag in (False, True))
    assert annealed.n_iter < cold.n_iter / 2


def test_an_iteration_is_one_pass_unless_its_sums_vanish(monkeypatch):
    passes, real = [], engine.soft_minima
    monkeypatch.setattr(
        "shiftmatch.kernels.engine.soft_minima", lambda *a: passes.append(1) or real(*a)
    )
    sinkhorn(X, Y, 1.0, 30, 0, anneal=False)
    assert len(passes) == 1
    far = np.vstack([X, [[60, 0, 0]]])
    result = sinkhorn(far, Y, 1.0, 30, 0, anneal=False)
    assert 2 < len(passes) < 10
    plan = plan_of(result, np.full(212, 1 / 212), np.full(157, 1 / 157), cdist(far, Y) ** 2)
    np.testing.assert_allclose(plan.sum(axis=1), 1 / 212, rtol=1e-9)


def test_rows_without_mass_change_nothing_and_still_move():
    a, b = np.arange(211) >= 11, np.arange(157) >= 40
    result = sinkhorn(X, Y, 1.0, tol=1e-10, weights=a, target_weights=b)
    without = sinkhorn(X[a], Y[b], 1.0, tol=1e-10)
    assert result.cost == pytest.approx(without.cost)
    np.testing.assert_allclose(result.transform(X), without.transform(X), atol=1e-7)


def test_a_far_origin_and_another_unit_change_nothing():
    moved = sinkhorn(np.float32(100 * X + 1e5), np.float32(100 * Y + 1e5))
    assert moved.cost == pytest.approx(1e4 * sinkhorn(X, Y).cost, rel=1e-3)


def test_moving_a_sample_moves_the_map_and_no_more():
    near, far = (sinkhorn(np.float32(X), np.float32(Y + offset)) for offset in (0, 1e4))
    assert far.epsilon == pytest.approx(near.epsilon, rel=1e-3)
    rows = np.float32(X)
    np.testing.assert_allclose(far.transform(rows) - 1e4, near.transform(rows), atol=0.01)


def test_threads_do_not_change_a_bit(either_way):
    rows = np.random.default_rng(1).standard_normal((2, 2500, 4), np.float32)
    potentials = []
    for threads in (1, 3):
        with threadpool_limits(threads, "openmp"):
            potentials.append(np.r_[sinkhorn(*rows, max_iter=4, tol=0).potentials])
    np.testing.assert_array_equal(*potentials)


@pytest.mark.parametrize(
    ("first", "second", "cost"),
    [([[1.0]], [[4.0]], 9), (np.ones((5, 2)), np.ones((3, 2)), 0), ([[0.0]], [[1.0], [-3]], 5)],
)
def test_degenerate_samples(first, second, cost):
    assert sinkhorn(first, second).cost == pytest.approx(cost)


@pytest.mark.parametrize(
    "bad",
    [
        {"epsilon": 0},
        {"epsilon": 1e-30},
        {"max_iter": 0},
        {"tol": -1},
        {"anneal": "yes"},
        {"weights": np.zeros(211)},
        {"target_weights": A},
        {"Y": np.ones((4, 2))},
        {"Y": np.full((4, 3), np.inf)},
        {"X": 1e200 * X},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        sinkhorn(**{"X": X, "Y": Y} | bad)


def test_sparse_rows_are_refused():
    with pytest.raises(TypeError, match="dense"):
        sinkhorn(sparse.csr_matrix(X), Y)
