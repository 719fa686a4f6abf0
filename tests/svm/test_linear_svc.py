import pickle
import signal
import subprocess
import sys
import time
import tracemalloc
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from shiftmatch import WeightedLinearSVC
from shiftmatch.svm.linear_interior import solve_interior
from shiftmatch.svm.linear_problem import LinearProblem, LinearRows
from shiftmatch.svm.linear_solver import descend


def text(n_rows=1500, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random(n_rows, 800, density=0.03, format="csr", random_state=rng) / 3
    scores = X @ rng.standard_normal((800, n_classes))
    y = (scores + 0.3 * rng.standard_normal(scores.shape)).argmax(axis=1)
    return X, y, rng.uniform(0.2, 2, n_rows)


def objective(model, X, y, weights):
    losses = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    offset = np.ravel(model.intercept_)[0] / model.intercept_scaling
    return (np.square(model.coef_).sum() + offset**2) / 2 + model.C * weights @ losses


def test_follows_scikit_learn():
    check_estimator(WeightedLinearSVC(), on_skip=None)


@pytest.mark.parametrize(
    "options", [{}, {"C": 10}, {"fit_intercept": False}, {"intercept_scaling": 3}]
)
def test_reaches_liblinears_objective(options):
    X, y, weights = text()
    ours = WeightedLinearSVC(tol=1e-7, **options).fit(X, y, weights)
    peer = LinearSVC(loss="hinge", tol=1e-7, max_iter=10**6, random_state=0, **options)
    peer.fit(X, y, weights)
    assert objective(ours, X, y, weights) == pytest.approx(objective(peer, X, y, weights), rel=1e-6)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)


def test_duality_gap_is_a_true_certificate():
    X, y, weights = text()
    model = WeightedLinearSVC().fit(X, y, weights)
    signed = model.dual_coef_[0]
    duals = signed * (2 * y - 1)
    assert np.all((duals >= 0) & (duals <= weights))
    np.testing.assert_allclose(signed @ X, model.coef_[0], atol=1e-10)
    primal = objective(model, X, y, weights)
    dual = duals.sum() - (np.square(signed @ X).sum() + signed.sum() ** 2) / 2
    assert model.objective_[0] == pytest.approx(primal)
    assert model.duality_gap_[0] == pytest.approx(1 - dual / primal)
    assert model.duality_gap_[0] <= 1e-4


@given(st.integers(2, 40), st.integers(1, 40), st.sampled_from([0.0, 1.0]), st.integers(0, 999))
def test_the_two_solvers_agree(n_rows, n_features, bias, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features)) * (rng.random((n_rows, 1)) < 0.9)
    bounds = rng.uniform(0, 2, n_rows) * (np.arange(n_rows) % 5 < 4)
    problem = LinearProblem(LinearRows(X, bias), rng.choice([-1.0, 1.0], n_rows), bounds)
    swept, exact = descend(problem, None, 1e-7, 1e5, 0, Event()), solve_interior(problem, Event())
    assert swept.gap <= 1e-7
    assert exact.gap <= 1e-9
    assert swept.objective == pytest.approx(exact.objective, rel=2e-7)


def in_layout(X, dtype, layout):
    X = X.astype(dtype)
    if layout in ("C", "F"):
        X = X.toarray(order=layout)
        X.flags.writeable = False
    else:
        X.indices, X.indptr = X.indices.astype(layout), X.indptr.astype(layout)
        X.data.flags.writeable = X.indices.flags.writeable = False
    return X


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", ["int32", "int64", "C", "F"])
def test_every_layout_gives_one_answer(dtype, layout):
    X, y, weights = text(600)
    expected = WeightedLinearSVC(tol=1e-9).fit(X, y, weights)
    found = WeightedLinearSVC(tol=1e-9).fit(in_layout(X, dtype, layout), y, weights)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", ["int32", "int64", "C"])
def test_rows_are_not_copied(dtype, layout):
    rng = np.random.default_rng(0)
    X = in_layout(sparse.csr_matrix(rng.standard_normal((400, 2000)) / 45), dtype, layout)
    tracemalloc.start()
    WeightedLinearSVC().fit(X, np.arange(400) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 2000 * 4 / 2


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e3, 0), (1, 100)])
def test_converges_on_unscaled_tables(load, scale, offset):
    X, y = load(return_X_y=True)
    X = X * scale + offset
    model = WeightedLinearSVC().fit(X, y)
    assert model.duality_gap_.max() <= 1e-4
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(("scale", "offset"), [(1e4, 0), (1, 100)])
def test_float32_gives_the_float64_answer(scale, offset):
    X, y = make_classification(200, 5, n_redundant=0, class_sep=0.5, random_state=0)
    X = X * scale + offset
    single, double = (WeightedLinearSVC().fit(X.astype(kind), y) for kind in ("f4", "f8"))
    np.testing.assert_allclose(single.decision_function(X), double.decision_function(X), atol=1e-3)


def test_a_nearly_free_intercept_converges():
    X, y, weights = text()
    model = WeightedLinearSVC(intercept_scaling=100, max_iter=200).fit(X, y, weights)
    assert model.duality_gap_[0] <= 1e-4
    assert model.objective_[0] == pytest.approx(objective(model, X, y, weights))


def test_whole_weights_repeat_or_remove_rows():
    X, y, _ = text(600)
    counts = np.arange(600) % 3
    repeated = np.repeat(np.arange(600), counts)
    weighted = WeightedLinearSVC(tol=1e-10).fit(X, y, counts)
    expected = WeightedLinearSVC(tol=1e-10).fit(X[repeated], y[repeated])
    np.testing.assert_allclose(weighted.coef_, expected.coef_, atol=1e-4)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_a_class_without_weight_is_never_predicted(container):
    X = container(np.arange(6.0)[:, None])
    model = WeightedLinearSVC(C=1000).fit(X, [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict(X).tolist() == [1, 1, 1, 1, 2, 2]


@pytest.mark.parametrize("names", [[-1, 1], ["no", "yes"], [False, True]])
def test_labels_of_any_kind(names):
    X, y, _ = text(300)
    expected = np.array(names)[WeightedLinearSVC().fit(X, y).predict(X)]
    model = pickle.loads(pickle.dumps(WeightedLinearSVC().fit(X, np.array(names)[y])))
    np.testing.assert_array_equal(model.predict(X), expected)


def test_rows_that_are_all_zero_give_the_larger_class():
    X = sparse.csr_matrix((400, 5000))
    assert WeightedLinearSVC().fit(X, np.arange(400) > 100).predict(X).all()


def test_warm_start_saves_passes_and_ends_in_the_same_place():
    X, y, weights = text()
    warm = WeightedLinearSVC(warm_start=True).fit(X, y, weights)
    assert warm.fit(X, y, weights).n_iter_ == 0
    weights[:100] *= 1.05
    cold = WeightedLinearSVC().fit(X, y, weights)
    assert warm.fit(X, y, weights).n_iter_ < cold.n_iter_
    assert warm.objective_ == pytest.approx(cold.objective_, rel=1e-4)
    for other in (text(seed=1), text(300), text(n_classes=3)):
        expected = WeightedLinearSVC().fit(*other).objective_
        assert warm.fit(*other).objective_ == pytest.approx(expected, rel=1e-4)


def test_threads_do_not_change_the_bits(monkeypatch):
    X, y, weights = text(n_classes=4)
    fits = []
    for threads in (1, 3):
        monkeypatch.setattr("shiftmatch.svm.linear_solver.thread_count", lambda n=threads: n)
        fits.append(WeightedLinearSVC().fit(X, y, weights))
    np.testing.assert_array_equal(fits[0].coef_, fits[1].coef_)


def test_warns_at_its_limit():
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        WeightedLinearSVC(max_iter=1).fit(*text())


ENDLESS_FIT = """
import numpy as np
from shiftmatch import WeightedLinearSVC
rng = np.random.default_rng(0)
X, y = 1e3 + rng.random((3100, 3100), dtype="f4"), rng.integers(3, size=3100)
print(flush=True)
WeightedLinearSVC(tol=1e-12, max_iter=10**9).fit(X, y)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_all_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", ENDLESS_FIT], **pipes) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"C": 0}, {}, "C must be"),
        ({"C": 1e300}, {}, "C times"),
        ({"tol": -1}, {}, "tol must be"),
        ({"max_iter": 0}, {}, "max_iter must be"),
        ({"fit_intercept": "yes"}, {}, "fit_intercept must be"),
        ({}, {"sample_weight": [0, 0, 0, 0]}, "are zero"),
        ({}, {"sample_weight": [1, -1, 1, 1]}, "negative at row 1"),
        ({}, {"y": [1, 1, 1, 1]}, "one class"),
        ({}, {"X": np.full((4, 4), np.nan)}, "NaN"),
        ({}, {"X": 1e200 * np.eye(4)}, "too large"),
    ],
)
def test_bad_input_is_named(options, change, message):
    with pytest.raises(ValueError, match=message):
        WeightedLinearSVC(**options).fit(**{"X": np.eye(4), "y": [0, 0, 1, 1]} | change)
