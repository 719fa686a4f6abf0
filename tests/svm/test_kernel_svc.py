import numpy as np
import pytest
from dense_reference import dense, gaussian
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftmatch import WeightedSVC
from shiftmatch.base.dataset import Dataset
from shiftmatch.learners.svm import SVMLearner
from shiftmatch.svm import kernel_dual

LINE = np.arange(6.0)[:, None]


def problem(n, d=10, n_classes=2):
    X, y = make_classification(n, d, n_informative=5, n_classes=n_classes, random_state=0)
    return X, y, np.random.default_rng(0).uniform(0.2, 2, n)


def assert_certified(model, X, y, weights, tol):
    """Recomputes feasibility, the KKT violation and the duality gap from a dense kernel matrix."""
    X = dense(X)
    K = X @ X.T if model.gamma_ is None else gaussian(X, X, model.gamma_)
    for m, positive in enumerate(model.classes_[-len(model.dual_coef_) :]):
        signs, beta = np.where(y == positive, 1, -1), np.zeros(len(y))
        beta[model.support_] = model.dual_coef_[m]
        assert abs(beta.sum()) < 1e-8
        assert np.all((signs * beta >= 0) & (signs * beta <= weights))
        gradient = signs - K @ beta
        rising, falling = beta < (signs > 0) * weights, beta > (signs < 0) * -weights
        assert gradient[rising].max() - gradient[falling].min() <= tol
        dual = signs @ beta - beta @ K @ beta / 2
        hinge = np.maximum(0, signs * (gradient - model.intercept_[m]))
        assert model.objective_[m] == pytest.approx(dual, rel=1e-4)
        gap = beta @ K @ beta / 2 + weights @ hinge - dual
        assert model.duality_gap_[m] == pytest.approx(gap, abs=1e-4 * dual)
        assert gap < 1e-3 * dual


@parametrize_with_checks([WeightedSVC(), WeightedSVC(kernel="linear")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_certificate_holds(instruction_set, kernel, dtype):
    X, y, weights = problem(1100)
    model = WeightedSVC(kernel=kernel).fit(X.astype(dtype), y, weights)
    assert_certified(model, X.astype(dtype), y, weights, 1.3e-3 if dtype == np.float32 else 1e-3)


@pytest.mark.parametrize("cache_size", [0, 1, 256])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_any_cache_size_solves_every_class(container, cache_size):
    X, y, weights = problem(900, 130, n_classes=3)
    model = WeightedSVC(cache_size=cache_size).fit(container(X), y, weights)
    assert_certified(model, X, y, weights, 1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_decisions_match_scikit_learn(kernel):
    X, y, _ = problem(500)
    ours, theirs = (svc(kernel=kernel, tol=1e-6).fit(X + 3, y) for svc in (WeightedSVC, SVC))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)


def test_warm_start_saves_steps_and_reaches_the_same_optimum():
    X, y, weights = problem(1000)
    model = WeightedSVC(gamma=0.05, warm_start=True).fit(X, y, weights)
    cold_steps = model.n_iter_[0]
    assert model.fit(X, y, weights).n_iter_[0] < cold_steps / 10
    changed = np.where(np.arange(1000) % 50, weights, 0)
    assert_certified(model.fit(X, y, changed), X, y, changed, 1e-3)


def test_support_indexes_the_callers_rows():
    model = WeightedSVC(C=1e4, kernel="linear").fit(LINE, [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1])
    assert_array_equal(model.support_, [2, 3])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_class_without_weight_is_never_predicted(container, kernel):
    model = WeightedSVC(C=100, kernel=kernel).fit(
        container(LINE), [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1]
    )
    assert_array_equal(model.predict(container(LINE[2:])), [1, 1, 2, 2])
    assert 0 not in model.predict(np.linspace(-50, 50, 99)[:, None])


@pytest.mark.parametrize("labels", [[-1, 1], ["no", "yes"], [False, True]])
def test_labels_come_back_as_given(labels):
    X, y, _ = problem(100)
    labels = np.array(labels)
    expected = labels[WeightedSVC().fit(X, y).predict(X)]
    assert_array_equal(WeightedSVC().fit(X, labels[y]).predict(X), expected)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_float32_offset_by_100(kernel):
    X, y, _ = problem(300)
    X = (X + 100).astype(np.float32)
    low, high = (WeightedSVC(kernel=kernel, tol=1e-5).fit(M, y) for M in (X, X.astype(float)))
    assert_allclose(low.decision_function(X), high.decision_function(X), atol=2e-3)


def test_identical_rows_with_both_labels():
    model = WeightedSVC().fit(np.zeros((100, 2)), np.arange(100) % 3 == 0)
    assert not model.predict([[0, 0]])[0]


def test_step_limit_warns():
    X, y, _ = problem(300)
    with pytest.warns(ConvergenceWarning, match="step limit"):
        WeightedSVC(max_iter=5).fit(X, y)


def test_unreachable_tolerance_warns_and_ends():
    X, y, _ = problem(300)
    with pytest.warns(ConvergenceWarning):
        WeightedSVC(tol=1e-300).fit(X.astype(np.float32), y)


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (LINE, [0, 0, 0, 1, 1, 1], np.zeros(6), "are zero"),
        (LINE, [0, 0, 0, 1, 1, 1], [1, 1, -1, 1, 1, 1], "negative at row 2"),
        (LINE, [0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0], "one class among the rows of positive"),
        (LINE, [1] * 6, None, "one class"),
        (LINE, [0, 1], None, "2 labels for 6 rows"),
        (LINE * 1e200, [0, 0, 0, 1, 1, 1], None, "overflow"),
    ],
)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_bad_input_names_the_cause(kernel, X, y, weights, message):
    with pytest.raises(ValueError, match=message):
        WeightedSVC(kernel=kernel).fit(X, y, weights)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("outlier", [0, 1e9])
def test_a_start_in_float32_ends_at_float64s_certificate(n_classes, outlier, monkeypatch):
    X, y, weights = problem(600, n_classes=n_classes)
    X, precisions, solve = X + 1e6, [], kernel_dual.solve_duals
    X[0] += outlier
    monkeypatch.setattr(kernel_dual, "_TWO_STAGE_ROWS", 500)
    monkeypatch.setattr(
        kernel_dual, "solve_duals", lambda X, *rest: precisions.append(X.dtype) or solve(X, *rest)
    )
    model = WeightedSVC(gamma=0.1, tol=1e-8).fit(X, y, weights)
    assert precisions == ["f4"] * (not outlier) + ["f8"]
    assert_certified(model, X, y, weights, 2e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("width", [10, 130])
def test_two_weightings_that_share_a_kernel_are_each_solved(n_classes, width):
    X, y, weights = problem(450, width, n_classes)
    kept, learner = weights * (np.arange(450) % 3 > 0), SVMLearner(WeightedSVC(gamma=1 / width))
    whole, held, scores = learner.fit_with_holdout(Dataset.of(X, y, weights), kept, False)
    assert_certified(whole.svm, X, y, weights, 1.1e-3)
    assert_certified(held.svm, X, y, kept, 1.1e-3)
    assert_allclose(scores, held.scores(Dataset.of(X)), atol=1e-9)
