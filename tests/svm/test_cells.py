"""WeightedSVC(approximate=True), and the tasks that its cells run as."""

import _thread
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from shiftmatch import WeightedSVC, load, save
from shiftmatch.kernels import engine
from shiftmatch.kernels.tasks import TASKS_PER_THREAD, map_tasks
from shiftmatch.kernels.threads import thread_count
from shiftmatch.svm import kernel_cells
from shiftmatch.svm.relevance import pilot_gradients, stretch_for

N = 15_000


def problem(n_classes=2):
    X, y = make_classification(
        N + 3000, 16, n_informative=6, n_classes=n_classes, flip_y=0.03, random_state=0
    )
    return np.float32(X[:N]), y[:N], np.float32(X[N:]), y[N:]


def in_cells(**settings):
    return WeightedSVC(approximate=True, random_state=0, **settings)


@pytest.mark.parametrize(
    ("n_classes", "container"), [(2, np.asarray), (4, np.asarray), (2, sparse.csr_matrix)]
)
def test_cells_predict_nearly_as_the_exact_machine(n_classes, container):
    X, y, X_new, y_new = problem(n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, N) * np.where(y == 0, 3, 1)
    exact, cells = WeightedSVC().fit(X, y, weights), in_cells().fit(container(X), y, weights)
    assert (exact.n_cells_, cells.n_cells_) == (1, 5)
    assert np.mean(cells.predict(container(X_new)) == exact.predict(X_new)) > 0.95
    assert cells.score(container(X_new), y_new) > exact.score(X_new, y_new) - 0.01
    assert cells.gamma_ == pytest.approx(exact.gamma_)
    assert_allclose(cells.objective_, exact.objective_, rtol=0.15)
    assert np.all(np.abs(cells.dual_coef_) <= weights[cells.support_] + 1e-12)
    assert cells.kkt_violation_.max() <= 0.1


def test_few_rows_are_solved_exactly():
    X, y, X_new, _ = problem()
    fits = (svm.fit(X[:2000], y[:2000]) for svm in (in_cells(), WeightedSVC()))
    assert_array_equal(*(svm.decision_function(X_new) for svm in fits))


def test_the_bits_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    X, y, X_new, _ = problem()
    scores = []
    for threads in (1, 3):
        with threadpool_limits(threads, "openmp"):
            scores.append(in_cells().fit(X, y).decision_function(X_new))
    assert_array_equal(*scores)


def test_scores_do_not_jump_between_cells_or_depend_on_the_batch():
    X, y, X_new, _ = problem()
    svm = in_cells().fit(X, y)
    path = np.linspace(X_new[:20], X_new[20:40], 2000, axis=1).reshape(-1, 16)
    nearest = svm.cells_.partition.nearest(path, np.arange(len(path)), 1)[0].reshape(20, -1)
    assert np.count_nonzero(np.diff(nearest)) > 10
    scores = svm.decision_function(path)
    assert np.abs(np.diff(scores.reshape(20, -1))).max() < 0.03
    assert_allclose(svm.decision_function(path[7:8]), scores[7], atol=1e-3)
    assert np.isfinite(svm.decision_function(np.float32([[3e38] * 16, [-1e30] * 16]))).all()


def test_rows_without_weight_have_no_effect_and_their_class_never_wins():
    X, y, X_new, _ = problem()
    rows, weights = np.vstack([X, X_new]), np.arange(N + len(X_new)) < N
    svm = in_cells(gamma=0.03).fit(rows, np.r_[y, np.zeros(len(X_new), int)], weights)
    without = in_cells(gamma=0.03).fit(X, y)
    assert_array_equal(svm.decision_function(X_new), without.decision_function(X_new))
    svm.fit(rows, np.r_[y, np.full(len(X_new), 2)], weights)
    assert 2 not in svm.predict(X_new * 5)


def test_a_class_that_most_cells_lack_wins_at_home():
    X, y, _, _ = problem()
    X[:40], y[:40] = X[:40] / 10 + 6, 2
    assert np.all(in_cells().fit(X, y).predict(X[:40]) == 2)


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_equal_rows_make_no_giant_cell(distinct, monkeypatch, small_cells):
    sizes, solve = [], kernel_cells.solve_duals
    monkeypatch.setattr(
        kernel_cells, "solve_duals", lambda X, *rest: sizes.append(len(X)) or solve(X, *rest)
    )
    rng = np.random.default_rng(0)
    kinds = rng.integers(distinct, size=7000)
    y = (kinds % 2) ^ (rng.random(7000) < 0.1)
    svm = in_cells().fit(np.float32(np.eye(5)[kinds]), y)
    assert max(sizes) <= kernel_cells.largest_cell()
    assert_array_equal(svm.predict(np.eye(5)[:distinct]), np.arange(distinct) % 2)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e15, 0), (1, 1e3)])
def test_units_change_little(scale, offset):
    X, y, X_new, y_new = problem()
    svm = in_cells(gamma=0.03 / scale**2).fit(X * scale + offset, y)
    plain = in_cells(gamma=0.03).fit(X, y).score(X_new, y_new)
    assert svm.score(X_new * scale + offset, y_new) == pytest.approx(plain, abs=0.005)


def test_cells_start_an_exact_fit():
    X, y, _, _ = problem()
    svm = in_cells(warm_start=True).fit(X, y).set_params(approximate=False).fit(X, y)
    assert svm.n_cells_ == 1
    assert_allclose(svm.objective_, WeightedSVC().fit(X, y).objective_, rtol=1e-5)


def test_the_stretch_finds_the_columns_that_matter():
    X = np.random.default_rng(0).normal(size=(2000, 10))
    signs = np.int8([np.sign(X[:, 3] * X[:, 7])])
    stretch = stretch_for(pilot_gradients(X, signs, np.ones(2000), 0.1, 10))
    assert np.sum(stretch[[3, 7], :2] ** 2) > 0.95 * np.sum(stretch[:, :2] ** 2)
    assert np.linalg.norm(stretch[:, 2]) < 0.6


@pytest.mark.parametrize(
    "bad", [{"kernel": "linear"}, {"n_landmarks": 10}, {"approximate": "yes"}], ids=str
)
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match="approximate"):
        in_cells().set_params(**bad).fit([[0], [1]], [0, 1])


def test_a_file_holds_the_cells_and_refuses_broken_ones(tmp_path):
    X, y, X_new, _ = problem()
    svm, path = in_cells().fit(X, y), tmp_path / "cells.model"
    save(svm, path)
    assert_array_equal(load(path).decision_function(X_new), svm.decision_function(X_new))
    svm.cells_.support[0] = len(svm.support_)
    with pytest.raises(ValueError, match="support vectors and columns"):
        save(svm, path)


def test_progress_counts_the_cells(capsys):
    in_cells(verbose=True).fit(*problem()[:2])
    assert "5/5" in capsys.readouterr().err


def test_ctrl_c_stops_the_cells_in_the_middle(monkeypatch):
    ends, first = [], threading.Semaphore()

    def endless(X, gamma, signs, caps, start, tol, limit, cache):
        if first.acquire(blocking=False):
            threading.Timer(0.1, _thread.interrupt_main).start()
        try:
            noise = np.random.default_rng(0).choice(np.int8([-1, 1]), signs.shape)
            engine.solve_duals(X, 1e-3, noise, 1e9 * caps, start, tol, 10**8, cache)
            ends.append("finished")
        except CancelledError:
            ends.append("stopped")
            raise

    monkeypatch.setattr(kernel_cells, "solve_duals", endless)
    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        in_cells().fit(*problem()[:2])
    assert 0 < len(ends) <= thread_count()
    assert set(ends) == {"stopped"}
    assert threading.active_count() <= before + 1  # the timer may still be leaving


def test_tasks_are_drawn_lazily_run_on_one_thread_and_pass_errors_on():
    drawn = []
    tasks = ((drawn.append(k) or k,) for k in range(1000))
    results = map_tasks(lambda k: (1 / (3 - k), thread_count()), tasks)
    assert [next(results) for _ in range(3)] == [(1 / 3, 1), (1 / 2, 1), (1, 1)]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert len(drawn) <= 3 + TASKS_PER_THREAD * thread_count()
