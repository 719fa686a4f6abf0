import numpy as np
import pytest
from dense_reference import gaussian
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from shiftmatch import WeightedSVC, match_weights, mmd2

X, y = make_classification(2000, 8, n_informative=5, n_classes=3, flip_y=0.03, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 2, len(y))


@pytest.mark.parametrize("convert", [np.asarray, np.float32, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_predictions_are_near_the_exact_machines(convert, kernel):
    exact = WeightedSVC(kernel=kernel).fit(X, y, WEIGHTS)
    model = WeightedSVC(kernel=kernel, n_landmarks=300, random_state=0).fit(convert(X), y, WEIGHTS)
    assert len(model.support_) == 300
    assert np.mean(model.predict(convert(X)) == exact.predict(X)) > 0.97


def test_the_objective_and_its_gap_are_those_of_the_stated_problem():
    model = WeightedSVC(tol=1e-8, n_landmarks=40, random_state=0).fit(X, y == 1, WEIGHTS)
    beta, centres = model.dual_coef_[0], model.support_vectors_
    slack = 1 - np.where(y == 1, 1, -1) * model.decision_function(X)
    loss = np.where(slack > 0.25, slack, np.maximum(slack + 0.25, 0) ** 2)
    norm = beta @ gaussian(centres, centres, model.gamma_) @ beta + model.intercept_[0] ** 2
    assert_allclose(model.objective_, norm / 2 + WEIGHTS @ loss, rtol=1e-9)
    assert model.duality_gap_[0] < 1e-6 * model.objective_[0]


def test_a_class_without_weight_is_never_predicted_and_gives_no_landmarks():
    model = WeightedSVC(n_landmarks=50, random_state=0).fit(X, y, y > 0)
    assert set(model.predict(X)) == set(y[model.support_]) == {1, 2}


def test_reaching_the_limit_warns():
    with pytest.warns(ConvergenceWarning, match="limit of 2 iterations"):
        WeightedSVC(n_landmarks=50, max_iter=2).fit(X, y)


def test_mmd_and_weights_approach_the_exact_ones():
    source, target = X[:1000], X[1000:] + 0.4
    coarse, fine, exact = (mmd2(source, target, n_landmarks=m) for m in (10, 300, None))
    assert coarse < 0.99 * exact < fine <= exact
    approximate = match_weights(source, target, n_landmarks=300)
    assert_allclose(approximate, match_weights(source, target), atol=0.05)
    with pytest.raises(ValueError, match="exact kernel"):
        mmd2(source, target, unbiased=True, n_landmarks=10)
    with pytest.raises(ValueError, match="exact kernel"):
        match_weights(source, target, solver="osqp", n_landmarks=10)
